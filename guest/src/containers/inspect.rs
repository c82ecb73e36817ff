//! Lists the containers of each instance in turn: the backstop for exits that no runtime reported.

use std::collections::BTreeSet;
use std::ops::Bound;

use super::ContainerState;
use crate::contract::{ErrorKind, ListedContainer, Millis};
use crate::ids::{ContainerId, InstanceId, Name};
use crate::manager::Manager;
use crate::operations::{Attempt, Task};
use crate::work::Work;

/// At most 100 listings a second, however large the fleet.
const SHORTEST_GAP: Millis = 10;

/// Listings go out in bunches, so that a large idle fleet wakes the host only this often.
const SHORTEST_PAUSE: Millis = 250;

impl Manager {
    pub fn inspect_next(&mut self) {
        let ready = &self.fleet.ready;
        let gap = (self.config.reconcile_every / ready.len().max(1) as u64).max(SHORTEST_GAP);
        let bunch = (SHORTEST_PAUSE.div_ceil(gap) as usize).min(ready.len());
        let after = self.fleet.inspected_last.map_or(Bound::Unbounded, Bound::Excluded);
        let turn: Vec<_> = ready.range((after, Bound::Unbounded)).chain(ready).take(bunch).copied().collect();

        self.fleet.inspected_last = turn.last().copied();
        turn.into_iter().for_each(|id| self.operations.ensure(Task::Inspect(id), self.now));
        self.agenda.push_at(Work::InspectNext, self.now + gap * bunch.max(1) as u64);
    }

    pub fn inspect_failed(&mut self, instance: InstanceId, attempt: &Attempt, kind: ErrorKind, message: String) {
        // The instance's turn comes again, and retries would escape the rate cap.
        self.operations.finish(&Task::Inspect(instance));
        self.excuse_containers_on(instance);
        if attempt.at < self.awake_since {
            return;
        }
        if self.fleet.inspect_errors.is_empty() {
            let label = self.records.instances[&instance].label(instance);
            self.log_event(
                "listing-failed",
                None,
                format!("cannot list the containers of instance {label}: {message}"),
            );
        }
        self.fleet.inspect_errors.insert(instance, message);
        if self.records.instances[&instance].is_unchecked {
            self.set_responsive(instance, false);
        }
        if kind == ErrorKind::Unknown {
            self.note_silence(instance, attempt);
        }
    }

    /// A place or an unplace got no clear answer.
    pub fn change_unanswered(&mut self, id: ContainerId) {
        let instance = self.records.containers[&id].instance;
        self.set_responsive(instance, !self.fleet.inspect_errors.contains_key(&instance));
    }

    pub fn set_responsive(&mut self, id: InstanceId, is_responsive: bool) {
        if self.records.instances[&id].is_unresponsive == is_responsive {
            self.edit_instance(id, |instance| instance.is_unresponsive = !is_responsive);
        }
    }

    pub fn inspected(&mut self, instance: InstanceId, attempt: &Attempt, listing: Vec<ListedContainer>) {
        self.fleet.inspect_errors.remove(&instance);
        self.note_answer(instance);
        self.set_responsive(instance, true);
        let mut unlisted: BTreeSet<_> = self.ledger.claims_on(instance).map(|(id, _)| id).collect();
        let mut strays = Vec::new();
        for listed in listing {
            match self.find_container(&listed.id).filter(|id| self.records.containers[id].instance == instance) {
                Some(id) => {
                    unlisted.remove(&id);
                    match listed.exit {
                        Some(exit) => self.exit_found(id, exit),
                        // One that hangs is listed as running too, so only passing its checks lets it settle.
                        None if self.liveness_of(id).is_some() => self.confirm_doubt(id, attempt),
                        None => self.seen_running(id),
                    }
                }
                None => strays.push(listed),
            }
        }
        for id in unlisted {
            // An exit may have ended its cluster's runs, and taken their reservations back.
            let Some(container) = self.records.containers.get(&id) else { continue };
            let started = matches!(
                container.state,
                ContainerState::Starting | ContainerState::Running | ContainerState::Draining
            );
            if !started || attempt.serial <= container.confirmed {
                continue;
            }
            if self.records.instances[&instance].is_unchecked {
                // It may have ended in any way, so it does not count as a failure of its group or its task.
                self.expel(id, "restored", "gone by the time that a backup was restored, so its outcome is unknown");
            } else {
                self.container_failed(id, "disappeared from its instance".to_owned());
            }
        }
        // An older listing may still show a container that has been unplaced since.
        if attempt.serial > self.records.instances[&instance].last_unplace {
            self.note_strays(instance, strays);
            self.vouch_for(instance);
        }
    }

    /// A stray that runs is somebody's work and is left alone. One that has exited only takes up room.
    fn note_strays(&mut self, id: InstanceId, listed: Vec<ListedContainer>) {
        let instance = &self.records.instances[&id];
        let (known, label) = (instance.strays.clone(), instance.label(id));
        let strays: BTreeSet<Name> = listed.iter().map(|stray| stray.id.as_str().into()).collect();
        for new in strays.difference(&known) {
            let message = format!("instance {label} has container {new}, which is not in the journal");
            self.log_event("stray-container", None, message);
        }
        for gone in known.difference(&strays) {
            self.operations.finish(&Task::RemoveStray(id, gone.clone()));
        }
        for exited in listed.into_iter().filter(|stray| stray.exit.is_some()) {
            self.operations.ensure(Task::RemoveStray(id, exited.id.into()), self.now);
        }
        if strays != known {
            self.edit_instance(id, |instance| instance.strays = strays);
        }
    }

    pub fn stray_removed(&mut self, id: InstanceId, name: &Name) {
        let last_serial = self.operations.last_serial();
        self.edit_instance(id, |instance| {
            instance.strays.remove(name);
            instance.last_unplace = last_serial;
        });
    }
}
