//! Compares the records with the provider's listing. Silence is not absence: only a successful listing
//! that was asked for after an instance was confirmed can miss it.

use std::collections::{BTreeMap, BTreeSet};

use super::InstanceState;
use crate::config::describe_duration;
use crate::contract::{ListedInstance, Millis};
use crate::manager::Manager;
use crate::operations::{Attempt, Task};
use crate::work::Work;

impl Manager {
    pub fn list_instances(&mut self) {
        self.operations.ensure(Task::ListInstances, self.now);
        self.agenda.push_at(Work::ListInstances, self.now + self.config.reconcile_every);
    }

    pub fn listing_failed(&mut self, message: String) {
        // The next round repeats it, so `reconcile_every` alone sets the pace.
        self.operations.finish(&Task::ListInstances);
        if self.fleet.listing_error.is_none() {
            self.log_event("listing-failed", None, format!("cannot list instances: {message}"));
        }
        self.fleet.listing_error = Some(message);
    }

    pub fn listed(&mut self, attempt: &Attempt, listing: Vec<ListedInstance>) {
        (self.fleet.has_listed, self.fleet.listing_error) = (true, None);
        self.adopt_listed(&listing);
        let listed: BTreeSet<&str> = listing.iter().map(|instance| instance.id.as_str()).collect();
        let reachable = listing.iter().filter(|instance| self.note_reachability(instance));
        let reachable: BTreeSet<&str> = reachable.map(|instance| instance.id.as_str()).collect();
        // Several at once, and most of the fleet: the fault is more likely on the way there.
        let is_outage = listed.len() - reachable.len() > reachable.len().max(1);
        self.miss_instances(attempt, if is_outage { &listed } else { &reachable });
        self.miss_launches(attempt);
        self.report_orphans(attempt, &listed);
    }

    fn adopt_listed(&mut self, listing: &[ListedInstance]) {
        let launches: BTreeMap<_, _> =
            self.records.launches.iter().map(|(id, launch)| (launch.token.clone(), *id)).collect();
        for instance in listing {
            if let Some(launch) = launches.get(instance.token.as_str()) {
                self.adopt(*launch, instance.id.clone());
            }
        }
        for launch in launches.into_values() {
            if self.records.launches[&launch].slots.is_empty() {
                self.close_launch(launch);
            }
        }
    }

    /// Returns whether it can be reached.
    fn note_reachability(&mut self, listed: &ListedInstance) -> bool {
        let cause = listed.unreachable.as_deref();
        if let Some(&id) = self.fleet.by_provider_id.get(&listed.id)
            && self.records.instances[&id].unreachable.is_some() != cause.is_some()
        {
            self.edit_instance(id, |instance| instance.unreachable = cause.map(str::to_owned));
            let label = self.records.instances[&id].label(id);
            match cause {
                Some(cause) => {
                    self.log_event("unreachable", None, format!("instance {label} cannot be reached: {cause}"))
                }
                None => self.log_event("reachable", None, format!("instance {label} can be reached again")),
            }
        }
        cause.is_none()
    }

    fn miss_instances(&mut self, attempt: &Attempt, listed: &BTreeSet<&str>) {
        let (now, grace) = (self.now, self.config.missing_grace);
        let (mut lost, mut changed) = (Vec::new(), Vec::new());
        for (provider_id, id) in &self.fleet.by_provider_id {
            let instance = self.records.instances.edit_unstored(id);
            let seemed_gone = instance.may_be_gone();
            if listed.contains(provider_id.as_str()) {
                instance.missing_since = None;
            } else if attempt.serial > instance.confirmed
                && instance.state != InstanceState::Terminating
                && missed_for(grace, &mut instance.missing_since, attempt, now)
            {
                lost.push(*id);
            }
            changed.extend((instance.may_be_gone() != seemed_gone).then_some(*id));
        }
        changed.into_iter().for_each(|id| self.edit_instance(id, |_| ()));
        let cause = format!("listings have missed it for missing_grace = {}", describe_duration(grace));
        lost.into_iter().for_each(|id| self.lose_instance(id, &cause));
    }

    fn miss_launches(&mut self, attempt: &Attempt) {
        for id in self.records.launches.keys() {
            let launch = self.records.launches.edit_unstored(&id);
            if let Some(cause) = &launch.given_up
                && missed_for(self.config.missing_grace, &mut launch.missing_since, attempt, self.now)
            {
                let cause = format!("{cause}, and listings have missed its token for missing_grace");
                self.launch_fell_short(id, cause);
            }
        }
    }

    fn report_orphans(&mut self, attempt: &Attempt, listed: &BTreeSet<&str>) {
        while self.fleet.terminated.pop_due(attempt.at).is_some() {}
        let unknown = listed.iter().filter(|id| !self.fleet.by_provider_id.contains_key(**id));
        let orphans: BTreeSet<String> =
            unknown.map(|id| (*id).to_owned()).filter(|id| !self.fleet.terminated.contains(id)).collect();
        let reported = std::mem::take(&mut self.fleet.orphans);
        for orphan in orphans.difference(&reported) {
            let message = format!("instance {orphan} carries our owner but is not in the journal; it is left alone");
            self.log_event("orphan", None, message);
        }
        self.fleet.orphans = orphans;
    }
}

/// Counts from the end of the first listing that missed something to the start of this one.
fn missed_for(grace: Millis, since: &mut Option<Millis>, listing: &Attempt, now: Millis) -> bool {
    listing.at >= *since.get_or_insert(now) + grace
}
