//! A cluster: what was asked for, and how far it has come.

use serde::{Deserialize, Serialize};

use crate::base::{Millis, Name, is_default};
use crate::model::{Group, Groups, Settings, WorkloadKind};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub code: String,
    pub message: String,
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Death {
    pub container: String,
    pub at: Millis,
    /// Completes a sentence that begins with the container.
    pub cause: String,
    pub exit_code: Option<i32>,
    pub log_tail: String,
}

#[derive(Serialize, Deserialize)]
pub struct Cluster {
    #[serde(skip)]
    pub kind: WorkloadKind,
    /// Those of its spec, and one for each run that is under way.
    pub groups: Groups,
    #[serde(rename = "terms")]
    pub settings: Settings,
    pub phase: Phase,
    /// Its place in the queue.
    pub arrival: u64,
    pub created_at: Millis,
    /// When it last lost containers to other work, unless it has been complete since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preempted_at: Option<Millis>,
    #[serde(default)]
    pub last_death: Option<Death>,
    /// Since a restore, it gets no new containers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_paused: bool,
}

impl Cluster {
    /// Whether it has been admitted and should have containers.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Ran)
    }

    /// Whether it is queued or active.
    pub fn is_live(&self) -> bool {
        self.phase == Phase::Queued || self.is_active()
    }

    /// Those of its spec.
    pub fn own_groups(&self) -> impl Iterator<Item = (&Name, &Group)> {
        self.groups.iter().filter(|(_, group)| !group.role.is_run())
    }

    /// The names of its runs that are under way.
    pub fn runs(&self) -> Vec<Name> {
        self.groups.values().filter_map(|group| group.role.run().cloned()).collect()
    }

    pub fn groups_in_order(&self) -> Vec<(&Name, &Group)> {
        let mut groups: Vec<_> = self.own_groups().collect();
        groups.sort_by_key(|(_, group)| group.position);
        groups
    }
}
