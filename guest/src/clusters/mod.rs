//! Clusters: what was asked for, and keeping each group at its count.

mod checks;
mod commands;
mod group;
pub mod internal;
mod roster;
mod spec;
mod status;
mod template;
mod upkeep;
mod victims;

pub use checks::{Liveness, Probe};
pub use commands::Proposal;
pub use group::{Group, Groups, align_sidecars, align_with_runs, want_of_group};
pub use roster::Roster;
use serde::{Deserialize, Serialize};
pub use spec::check_name;
pub use template::{MAX_PORTS, Template, lone_template, template};

use crate::containers::Death;
use crate::contract::{Millis, Properties, Refusal, bytes_of_texts};
use crate::ids::Name;
use crate::journal::is_default;
use crate::refusal;
use crate::runs::run_of;
use crate::sharing::Tenant;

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

/// What a spec says of the cluster as a whole.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    #[serde(skip_serializing_if = "Tenant::is_default")]
    pub tenant: Tenant,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    pub multi_zone: bool,
    pub stop_after_idle: Option<Millis>,
    annotations: Properties,
    /// Stands for the request that the spec was made from, counts aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
}

impl Terms {
    pub fn bytes(&self) -> usize {
        bytes_of_texts(self.annotations.values().chain(&self.origin))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Cluster {
    /// Those of its spec, and one for each run that is under way.
    pub groups: Groups,
    pub terms: Terms,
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
        self.groups.iter().filter(|(name, _)| run_of(name).is_none())
    }

    /// The names of its runs that are under way.
    pub fn runs(&self) -> Vec<Name> {
        self.groups.keys().filter_map(|group| run_of(group)).map(Name::from).collect()
    }

    fn groups_in_order(&self) -> Vec<(&Name, &Group)> {
        let mut groups: Vec<_> = self.own_groups().collect();
        groups.sort_by_key(|(_, group)| group.position);
        groups
    }
}

pub fn unknown(name: &str) -> Refusal {
    refusal::not_found(format!("there is no cluster named {name:?}"))
}
