//! Clusters: what was asked for, and keeping each group at its count.

mod commands;
mod roster;
mod spec;
mod status;
mod upkeep;

use std::collections::BTreeMap;

pub use roster::Roster;
use serde::{Deserialize, Serialize};
pub use spec::{Group, Template};

use crate::containers::Death;
use crate::contract::{Millis, Properties, Refusal};
use crate::ids::Name;
use crate::refusal;

pub type Groups = BTreeMap<Name, Group>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    code: String,
    message: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It holds nothing until every group's minimum fits.
    Queued,
    /// Admitted, and not yet once complete.
    Starting,
    /// It has been complete at least once.
    Ran,
    Stopping(Option<Failure>),
    /// Readable for a while after `at`.
    Ended {
        at: Millis,
        failure: Option<Failure>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Cluster {
    pub groups: Groups,
    #[serde(default)]
    annotations: Properties,
    pub phase: Phase,
    /// Its place in the queue.
    pub arrival: u64,
    created_at: Millis,
    #[serde(default)]
    pub last_death: Option<Death>,
}

impl Cluster {
    /// Whether it has been admitted and should have containers.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Ran)
    }

    fn groups_in_order(&self) -> Vec<(&Name, &Group)> {
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_key(|(_, group)| group.position);
        groups
    }
}

pub fn unknown(name: &str) -> Refusal {
    refusal::not_found(format!("there is no cluster named {name:?}"))
}
