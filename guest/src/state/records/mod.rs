//! The durable state: clusters, runs, jobs, tasks, launches, instances, containers and so on.

mod batches;
mod cluster;
mod consolidation;
mod container;
mod cost;
mod encoding;
mod framework;
mod history;
mod instance;
mod job;
mod launch;
mod loading;
mod migrations;
mod offering;
mod restore;
mod run;
mod table;
mod tables;

pub use batches::BatchTable;
pub use cluster::{Cluster, Death, Failure, Phase};
pub use consolidation::{Cause, Consolidation, Relocation, Saving, Stage};
pub use container::{Choice, Container, ContainerState, Inheritance, Leader, PortNumbers, TaskAttempt};
pub use cost::CostAccount;
pub use framework::Framework;
pub use history::{Cell, Entry, Observation, Observed};
pub use instance::{Disruption, Instance, InstanceState};
pub use job::{Job, Task, task_key};
pub use launch::Launch;
pub use loading::{check_references, restore_kinds};
pub use offering::{BootFailures, Pause, Undersize};
pub use restore::Restore;
pub use run::{Retries, Run};
pub use table::Table;
pub use tables::Records;
