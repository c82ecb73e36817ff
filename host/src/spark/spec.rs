//! A Spark cluster as users describe it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::conf::Conf;
use crate::model::spec::{AutoscaleSpec, PlacementSpec};
use crate::model::units::{Resources, Size, Span};

pub const MASTER: &str = "master";
pub const WORKER: &str = "worker";

/// The metric that counts applications' running and waiting tasks.
pub const BACKLOG: &str = "backlog";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SparkSpec {
    /// With `autoscale`, how many there are at first.
    pub workers: Option<u32>,
    pub min_workers: Option<u32>,
    /// Of each Worker.
    pub resources: Resources,
    /// Headroom: executors are sized by `resources` all the same.
    pub limits: Resources,
    /// Of the Workers. The Master never is.
    pub best_effort: bool,
    /// Spark's own settings. They size the Workers, and applications get them.
    pub conf: Conf,
    /// Of the Workers.
    pub placement: PlacementSpec,
    pub autoscale: Option<AutoscaleSpec>,
    /// Whether Berth may replace Workers elsewhere, to save money. By default it may, where no work is lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub movable: Option<bool>,
    /// Further groups of Workers, by name, for stages that ask for other executors.
    pub profiles: BTreeMap<String, WorkersSpec>,
    /// Whether Workers need memory for `spark.executor.pyspark.memory`.
    pub python: bool,
    /// How long a Worker that is to go may take to finish its tasks and hand over its data.
    pub grace: Option<Span>,
    /// Whether Workers that share an instance go by different host names. By default, those without devices do.
    pub own_host_names: Option<bool>,
    /// The URL of an existing Master to join.
    pub master: Option<String>,
    /// Gives the Master memory of its own.
    pub master_memory: Option<Size>,
    /// Adds a Spark Connect server.
    pub connect: bool,
    /// Spark's RPC authentication. It is on by default.
    pub authenticate: Option<bool>,
    /// The folder or URL where applications write their event logs.
    pub event_log: Option<String>,
    /// Where Spark is installed on the instances.
    pub home: Option<String>,
    /// The Python that applications run with.
    pub python_executable: Option<String>,
    /// Python packages for all of its applications, as the lines of a `requirements.txt`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Like `env`, but hidden in output.
    pub secret_env: BTreeMap<String, String>,
    /// For the runtime, such as `image`.
    pub options: BTreeMap<String, String>,
    /// The server fills it in.
    #[serde(skip)]
    pub site: Site,
}

/// One group of Workers. The fields mean what they do in [`SparkSpec`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkersSpec {
    pub workers: Option<u32>,
    pub min_workers: Option<u32>,
    pub resources: Resources,
    pub limits: Resources,
    pub best_effort: bool,
    pub conf: Conf,
    pub placement: PlacementSpec,
    pub autoscale: Option<AutoscaleSpec>,
}

/// What only the server knows of a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    pub cluster: String,
    pub has_steady_types: bool,
    pub secret: Option<String>,
    /// Whether RPC is encrypted, if there is a secret.
    pub encrypts: bool,
    /// Whether containers are processes of the server's machine.
    pub is_local: bool,
    pub can_guard_pages: bool,
    /// Settings that yield to the cluster's own.
    pub conf: Conf,
    pub metastore: Option<std::path::PathBuf>,
}
