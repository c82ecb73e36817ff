//! What runs and jobs have taken and used, which right-sizing learns from.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::{Millis, Name, is_default};
use crate::model::{Resources, Tenant};

/// A workload, an instance type and a count.
pub type Cell = (Name, Name, u32);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub tenant: Tenant,
    pub workload: Name,
    pub instance_type: Name,
    pub instances: u32,
    pub runtime: Millis,
    pub is_complete: bool,
    pub at: Millis,
    /// `None` if it was imported.
    #[serde(skip_serializing_if = "is_default")]
    pub observed: Option<Box<Observed>>,
}

impl Entry {
    pub fn cell(&self) -> Cell {
        (self.workload.clone(), self.instance_type.clone(), self.instances)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    pub source: Name,
    pub requested: Resources,
    pub peak: Resources,
    pub neighbours: u32,
    pub shared_with: BTreeSet<Name>,
    /// The largest part of its instances that it reserved, in millionths.
    pub share: u64,
    pub has_mixed_types: bool,
    /// Another run used the same group meanwhile.
    pub has_rivals: bool,
}

/// An entry in the making. It is stored, so that a restart does not lose what has been seen.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// Its `at` is the start.
    pub entry: Entry,
    pub seen: Observed,
    pub cluster: Name,
    /// The run's or the job's.
    pub own_group: Name,
    /// The one that does the work, such as Spark's Workers.
    pub main_group: Name,
    /// When it was last surveyed, and how many containers the main group had.
    #[serde(skip)]
    pub surveyed: (Millis, usize),
}
