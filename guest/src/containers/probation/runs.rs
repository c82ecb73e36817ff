//! A run has no successor, so the next one in its cluster is tried in its place. Users' own mistakes also fail runs one
//! after another, so it takes more of them, and only a success elsewhere counts against the instance.

use super::{STRIKES, Trial};
use crate::containers::Blame;
use crate::ids::{ContainerId, Name};
use crate::manager::Manager;
use crate::runs::run_of;

/// Stands for the groups of all of a cluster's runs.
pub(super) const RUNS: &str = "run.*";

const RUN_STRIKES: u32 = 5;

/// Groups that are alike share their strikes.
pub(super) fn kind_of(group: &Name) -> Name {
    if run_of(group).is_some() { RUNS.into() } else { group.clone() }
}

impl Manager {
    pub(in crate::containers) fn note_run_failure(&mut self, id: ContainerId, blame: Blame) {
        let container = &self.records.containers[&id];
        let (cluster, key) = (container.cluster.clone(), (container.instance, RUNS.into()));
        if self.trial_of(id).is_some() {
            self.end_trial(&cluster, false, false);
        } else if self.may_blame_instance(id, blame) {
            let strikes = self.roster_mut(&cluster).probation.strikes.entry(key).or_default();
            *strikes += if blame == Blame::Refusal { STRIKES } else { 1 };
        }
    }

    /// When a run is submitted, and no sooner, since the suspect is closed to everybody meanwhile.
    pub fn spare_run_a_bad_instance(&mut self, cluster: &Name) {
        let probation = &self.rosters[cluster].probation;
        let suspect = probation.strikes.iter().find(|((instance, kind), strikes)| {
            **kind == *RUNS && **strikes >= RUN_STRIKES && self.records.instances.contains(instance)
        });
        if let Some(((suspect, _), _)) = suspect.filter(|_| probation.trial.is_none()) {
            let trial = Trial::new(*suspect, RUNS.into(), None, "failed".to_owned());
            self.begin_trial(cluster, trial);
        }
    }
}
