//! The files and folders in the data directory that a backup holds. Their users and `backup` share these names.

pub const FORMAT: &str = "format";
pub const DATABASE: &str = "berth.db";
pub const ADMIN_TOKEN: &str = "token";

/// Only 1.0.0 reads it. Its backups have it, and going back to it needs it.
pub const SPARK_KEY: &str = "spark.key";
pub const SECRETS: &str = "secrets";
pub const MACHINES: &str = "machines.json";
pub const SSH_HOST_KEYS: &str = "ssh/host-keys";
/// It is in no backup.
pub const SSH_SOCKETS: &str = "ssh/sockets";
pub const LOCAL_INSTANCES: &str = "local.jsonl";
pub const SIM_INSTANCES: &str = "sim.jsonl";
pub const SIM_CONTAINERS: &str = "sim-containers.jsonl";
pub const SAVED_LOGS: &str = "logs.db";
pub const TASK_LOGS: &str = "task-logs.db";
pub const DATABASES: [&str; 3] = [DATABASE, SAVED_LOGS, TASK_LOGS];

pub const UPLOADS: &str = "uploads";

/// Each pool but `default` keeps its provider's and its runtime's files in a folder here.
pub const POOLS: &str = "pools";
