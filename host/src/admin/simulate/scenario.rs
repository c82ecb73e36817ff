//! What is to be simulated.

use serde::Serialize;

use crate::backends::providers::sim::Behaviour;
use crate::model::contract::Config;

/// What one replay runs with.
#[derive(Clone)]
pub struct Scenario {
    pub config: Config,
    pub cloud: Behaviour,
    /// `None` is as configured.
    pub sharing: Option<Sharing>,
    /// Whether consolidation may move the containers.
    pub is_movable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Sharing {
    /// Each tenant has instances of its own, in proportion to its weight
    Static,
    /// All tenants use all instances, by weighted Dominant Resource Fairness
    Fair,
}
