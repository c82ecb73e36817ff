//! Berth, a resource manager for Spark clusters, as a library.
//!
//! [`Berth`] runs a manager within another program, on a [`cloud`] of that program's own. Requests are a
//! [`ClusterSpec`] or a [`JobSpec`], and answers are [`view`]s. Most people want the `berth` program instead.

// The layers, from the lowest: util, model, engine, backends, config, spark, manager, server, admin, cli.
mod admin;
mod backends;
mod cli;
mod config;
mod engine;
#[doc(hidden)]
pub mod internals;
mod manager;
mod model;
mod server;
mod spark;
mod util;

pub use manager::Manager;
pub use manager::clusters::spec::ClusterSpec;
pub use manager::jobs::JobSpec;
pub use model::contract::Refusal;
pub use model::error::{Error, Unanswered};
pub use model::units::Size;
pub use server::embedded::Berth;

/// What it takes to supply instances, and to run containers on them.
pub mod cloud {
    pub use async_trait::async_trait;

    pub use crate::backends::logs::{LogChunk, LogStart};
    pub use crate::backends::provider::Provider;
    pub use crate::backends::providers::sim::Sim;
    pub use crate::backends::runtime::{Runtime, Usage};
    pub use crate::model::contract::{
        Amount, CallError, CallResult, CheckResult, ContainerRequest, Devices, ErrorKind, Exit, Extension,
        ExtensionValue, InstanceRef, LaunchRequest, ListedContainer, ListedInstance, Port, Probe, Property,
        ScratchVolume,
    };
}

/// What a manager answers. Each has the keys that the HTTP API gives it.
pub mod view {
    pub use crate::manager::clusters::view::Cluster;
    pub use crate::manager::jobs::{Job, Task};
    pub use crate::model::units::Resources;
    pub use crate::model::views::{Death, Endpoint, Group, Instance, Launch, Plan, Scaling};
    pub use crate::spark::SparkView;
}
