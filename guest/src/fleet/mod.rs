//! The instances: launching them, watching over them, and letting go of the lost ones.

mod instance;
mod launch;
mod listing;
mod release;
mod silence;
mod sizes;
mod status;
mod supply;
mod warm;

use std::collections::{BTreeMap, BTreeSet};

pub use instance::{Instance, InstanceState};
pub use launch::Launch;
pub use sizes::Undersize;
pub use supply::BootFailures;
use supply::Supply;

use crate::config::Config;
use crate::ids::{InstanceId, LaunchId};
use crate::manager::Manager;
use crate::operations::Task;
use crate::timers::Timers;
use crate::work::Work;

/// What is known of the fleet beyond its records.
#[derive(Default)]
pub struct Fleet {
    by_provider_id: BTreeMap<String, InstanceId>,
    pub ready: BTreeSet<InstanceId>,
    /// The last instance whose containers were listed.
    pub inspected_last: Option<InstanceId>,
    /// The latest call of a liveness check that has passed, on any instance.
    pub last_passed_check: u64,
    /// By offering.
    supply: Vec<Supply>,
    /// The launch, by offering, that this `advance` is still adding instances to.
    unordered: BTreeMap<usize, LaunchId>,
    /// Provider ids that a lagging listing may still show, until when.
    terminated: Timers<String>,
    /// Instances to terminate if no plan finds a use for them first.
    releasable: BTreeSet<InstanceId>,
    /// Instances that are due for release, and that the warm pool keeps.
    spared: BTreeSet<InstanceId>,
    orphans: BTreeSet<String>,
    pub has_listed: bool,
    listing_error: Option<String>,
    /// Why the latest listing of an instance's containers failed.
    pub inspect_errors: BTreeMap<InstanceId, String>,
    silence: silence::Silence,
}

impl Fleet {
    pub fn new(config: &Config) -> Self {
        Self { supply: config.offerings.iter().map(|_| Supply::default()).collect(), ..Self::default() }
    }

    pub fn may_have_orphans(&self) -> bool {
        !self.has_listed || !self.orphans.is_empty()
    }
}

impl Manager {
    pub fn resume_fleet(&mut self) {
        (0..self.config.offerings.len()).for_each(|offering| self.update_room(offering));
        for id in self.records.instances.keys() {
            self.track_instance(id);
            self.agenda.push(Work::Instance(id));
        }
        for id in self.records.launches.keys() {
            // A call may have been on its way when the last run ended.
            self.records.launches.edit_unstored(&id).in_doubt = true;
            if self.records.launches[&id].given_up.is_none() {
                self.operations.ensure(Task::Launch(id), self.now);
            }
        }
        self.agenda.push(Work::ListInstances);
        self.agenda.push(Work::InspectNext);
    }

    /// The manager has been away, so whatever it was timing about the provider starts again.
    pub fn restart_fleet_clocks(&mut self) {
        for id in self.records.instances.keys() {
            let instance = self.records.instances.edit_unstored(&id);
            instance.missing_since = instance.missing_since.map(|_| self.now);
        }
        self.records.launches.keys().iter().for_each(|id| self.records.launches.edit_unstored(id).restart_clocks());
    }

    /// Enters a new or restored record in everything that is derived from it.
    fn track_instance(&mut self, id: InstanceId) {
        let instance = self.records.instances.edit_unstored(&id);
        instance.offering = self.config.offering_of(&instance.key);
        self.ledger.open(id, instance.since, instance.standing(&self.config));
        if let Some(provider_id) = &instance.provider_id {
            self.fleet.by_provider_id.insert(provider_id.clone(), id);
        }
        if let Some(offering) = instance.offering {
            self.fleet.supply[offering].in_use += 1;
        }
        if instance.is_ready() {
            self.fleet.ready.insert(id);
        }
        if let InstanceState::Requested(launch) = instance.state {
            self.records.launches.edit_unstored(&launch).slots.push_back(id);
        }
    }
}
