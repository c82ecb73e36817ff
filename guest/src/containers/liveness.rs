//! Replaces a container that runs and no longer works.
//!
//! Silence is not absence. A failed check is only a doubt, until a later listing shows that the instance can be reached;
//! the next check waits for that. Nothing here is stored, so the manager's own downtime counts for nothing.

use super::ContainerState;
use crate::clusters::{Group, Groups, Liveness};
use crate::contract::{CheckResult, Millis};
use crate::ids::{ContainerId, InstanceId, Name, scramble};
use crate::manager::{Manager, counted};
use crate::operations::{Attempt, LONGEST_MESSAGE, Task};
use crate::outbox::Request;
use crate::work::Work;

/// An answer that comes this long after its check's timeout shows a host that was too busy to judge.
pub const ANSWER_SLACK: Millis = 5000;

#[derive(Default)]
pub struct Health {
    /// When its latest check ended.
    checked_at: Millis,
    /// The latest call that nothing answered, unless a check has passed since.
    last_silence: Option<u64>,
    /// In a row, and each confirmed.
    failures: u32,
    doubt: Option<Doubt>,
}

struct Doubt {
    /// The last call made before the check failed.
    serial: u64,
    cause: String,
}

impl Manager {
    /// `None` unless the container runs.
    pub(super) fn liveness_of(&self, id: ContainerId) -> Option<&Liveness> {
        let container = self.records.containers.get(&id).filter(|known| known.state == ContainerState::Running)?;
        self.records.clusters[&container.cluster].groups.get(&container.group)?.template.liveness.as_deref()
    }

    pub(super) fn watch_liveness(&mut self, id: ContainerId) {
        let Some(liveness) = self.liveness_of(id) else { return };
        let container = &self.records.containers[&id];
        let (task, at) = match container.health.as_deref() {
            Some(Health { doubt: Some(_), .. }) => (Task::Inspect(container.instance), self.now),
            Some(health) => (Task::CheckLiveness(id), health.checked_at + liveness.period),
            // Spread out, since thousands start together, and all do when the manager does.
            None => {
                let first = self.now.max(container.since + liveness.grace);
                (Task::CheckLiveness(id), first + scramble(id.0) % liveness.period)
            }
        };
        self.operations.ensure(task, at);
    }

    pub fn liveness_request(&self, id: ContainerId) -> Option<Request> {
        let (liveness, container) = (self.liveness_of(id)?, &self.records.containers[&id]);
        let (instance, probe) = self.aim_probe(container, &liveness.probe)?;
        Some(Request::CheckLiveness(instance, container.name.clone(), probe, liveness.timeout))
    }

    /// `None` if the host could not try it. What says nothing about the container neither counts nor ends a row.
    pub fn checked(&mut self, id: ContainerId, attempt: &Attempt, result: Option<CheckResult>) {
        let Some(timeout) = self.liveness_of(id).map(|liveness| liveness.timeout) else { return };
        let is_prompt = self.now <= attempt.at + timeout + ANSWER_SLACK;
        let health = self.records.containers.edit_unstored(&id).health.get_or_insert_default();
        health.checked_at = self.now;
        self.agenda.push(Work::Container(id));
        let mut cause = match result {
            Some(CheckResult::Passed) => {
                (health.failures, health.last_silence) = (0, None);
                self.fleet.last_passed_check = self.fleet.last_passed_check.max(attempt.serial);
                self.note_answer(self.records.containers[&id].instance);
                return self.seen_running(id);
            }
            Some(CheckResult::Failed(cause)) if is_prompt => cause,
            // A check that has passed between two silences shows that the way to the fleet is open.
            Some(CheckResult::Silent(cause)) if is_prompt => match health.last_silence.replace(attempt.serial) {
                Some(earlier) if self.fleet.last_passed_check > earlier => cause,
                _ => return,
            },
            _ => return,
        };
        cause.truncate(cause.floor_char_boundary(LONGEST_MESSAGE));
        health.doubt = Some(Doubt { serial: self.operations.last_serial(), cause });
    }

    /// A listing shows the container as running.
    pub(super) fn confirm_doubt(&mut self, id: ContainerId, listing: &Attempt) {
        let Some(most) = self.liveness_of(id).map(|liveness| liveness.failures) else { return };
        let Some(health) = &mut self.records.containers.edit_unstored(&id).health else { return };
        if health.doubt.is_some() {
            // For its next check, or for a listing that is late enough.
            self.agenda.push(Work::Container(id));
        }
        if let Some(Doubt { cause, .. }) = health.doubt.take_if(|doubt| listing.serial > doubt.serial) {
            health.failures += 1;
            if health.failures >= most {
                let checks = counted(health.failures as usize, "liveness check");
                self.container_failed(id, format!("failed {checks} in a row ({cause})"));
            }
        }
    }

    /// The instance cannot be listed, so its containers' failures may be the network's.
    pub(super) fn excuse_containers_on(&mut self, instance: InstanceId) {
        for id in self.ledger.claims_on(instance).map(|(id, _)| id).collect::<Vec<_>>() {
            if let Some(health) = &mut self.records.containers.edit_unstored(&id).health {
                (health.failures, health.doubt) = (0, None);
                self.agenda.push(Work::Container(id));
            }
        }
    }

    /// The cluster is about to get these groups.
    pub fn restart_changed_checks(&mut self, cluster: &Name, groups: &Groups) {
        let is_changed = |(name, old): &(&Name, &Group)| {
            groups.get(*name).is_some_and(|new| new.template.liveness != old.template.liveness)
        };
        let changed = self.records.clusters[cluster].groups.iter().filter(is_changed);
        for id in changed.flat_map(|(group, _)| &self.rosters[cluster].members(group).running) {
            self.records.containers.edit_unstored(id).health = None;
            self.operations.finish(&Task::CheckLiveness(*id));
            self.agenda.push(Work::Container(*id));
        }
    }
}
