//! Keeps the ledger and the indexes in step with a container, and wakes whatever has to react.

use crate::base::{ContainerId, InstanceId};
use crate::state::indexes::Slot;
use crate::state::ledger::ClaimState;
use crate::state::queues::Work;
use crate::state::records::{Container, ContainerState};
use crate::state::store::State;

/// What the indexes have a container under.
#[derive(Clone, Copy)]
struct Filing {
    state: ContainerState,
    claim: ClaimState,
    instance: InstanceId,
    is_moving: bool,
    /// The instance that it is to take over from.
    source: Option<InstanceId>,
}

impl Filing {
    fn of(container: &Container) -> Self {
        Self {
            state: container.state,
            claim: container.claim_state(),
            instance: container.instance,
            is_moving: container.relocation.is_some(),
            source: container.replaces().map(|(_, source)| source),
        }
    }
}

impl State {
    /// All of them are on this instance, so that the ledger need work out only once what it has left.
    pub(in crate::state) fn index_containers(&mut self, instance: InstanceId, ids: &[ContainerId]) {
        let containers = ids.iter().map(|id| (*id, &self.records.containers[id]));
        self.ledger
            .claim_all(instance, containers.map(|(id, container)| (id, container.claim(container.claim_state()))));
        ids.iter().for_each(|id| self.file(*id, None));
    }

    pub(super) fn reindex_container(&mut self, id: ContainerId, change: impl FnOnce(&mut Container)) {
        let before = self.leave_state(id);
        let container = self.records.containers.edit(&id);
        change(container);
        if container.state != before.state {
            container.since = self.now;
        }
        if container.instance != before.instance {
            container.devices.clear();
            self.ledger.release(before.instance, id);
            self.work.push(Work::Instance(before.instance));
        }
        // The claim of one that is leaving may have been marked as stuck.
        if (container.instance, container.claim_state()) != (before.instance, before.claim)
            || container.state.is_leaving()
        {
            self.ledger.claim(container.instance, id, container.claim(container.claim_state()));
        }
        self.file(id, Some(before));
    }

    /// Its claim stays.
    pub(super) fn unindex_container(&mut self, id: ContainerId) {
        let before = self.leave_state(id);
        self.refile(id, Some(before), None);
    }

    fn leave_state(&mut self, id: ContainerId) -> Filing {
        let container = &self.records.containers[&id];
        if container.state == ContainerState::Waiting {
            self.queue.remove_movable(id);
        }
        if !container.devices.is_empty() || !container.ports.is_empty() && container.state != ContainerState::Waiting {
            self.ledger.unstrand(container.instance);
        }
        self.work.cancel_deadline(&Work::Container(id));
        container.role.run().into_iter().for_each(|run| self.work.push(Work::Run(run.clone())));
        Filing::of(container)
    }

    fn file(&mut self, id: ContainerId, before: Option<Filing>) {
        if let Some(run) = self.records.containers[&id].role.run() {
            self.work.push(Work::Run(run.clone()));
        }
        self.refile(id, before, Some(Filing::of(&self.records.containers[&id])));
        let container = &self.records.containers[&id];
        self.fleet.closely_watched.extend(container.needs_close_watch().then_some(container.instance));
        let instance = &self.records.instances[&container.instance];
        if instance.consolidation.is_some() {
            self.work.push(Work::Instance(container.instance));
        }
        if instance.idle_since.is_some() && !container.is_best_effort() {
            self.records.instances.edit(&container.instance).idle_since = None;
        }
        let is_watched = || container.leader.is_some() || container.task.is_some() || self.liveness_of(id).is_some();
        if container.state != ContainerState::Running || is_watched() {
            self.wake(Work::Container(id));
        }
    }

    fn refile(&mut self, id: ContainerId, before: Option<Filing>, after: Option<Filing>) {
        let container = &self.records.containers[&id];
        let states = [before, after].map(|filing| filing.map(|filing| filing.state));
        let claims = [before, after].map(|filing| filing.map(|filing| filing.claim));
        let staying = [before, after].map(|filing| filing.filter(|filing| !filing.state.is_leaving()));
        let settled = staying.map(|filing| filing.filter(|filing| !filing.is_moving).map(|filing| filing.instance));
        let zone_of = |instance: InstanceId| self.config.zone_of(&self.records.instances[&instance].key);
        let zones = settled.map(|instance| instance.filter(|_| settled[0] != settled[1]).and_then(zone_of));

        self.counts.refile_container(states[0], states[1]);
        if claims[0] != claims[1] {
            self.tenants.refile(&self.records.clusters[&container.cluster], id, container, claims[0], claims[1]);
        }
        if container.is_best_effort() {
            let tenant = &self.records.clusters[&container.cluster].settings.tenant;
            self.tenants.set_borrowing(tenant, id, container.limits(), staying[1].is_some());
        }
        let index = self.indexes.entry(container.cluster.clone()).or_default();
        index.change_zone(zones[0].as_ref(), zones[1].as_ref());
        let slots =
            [before, after].map(|filing| filing.map(|Filing { state, is_moving, .. }| Slot { state, is_moving }));
        let woken = index.refile(id, &container.group, slots[0], slots[1]);
        woken.iter().for_each(|next| self.work.push(Work::Container(next)));
        self.unannounced.insert(container.cluster.clone());

        let sources = staying.map(|filing| filing?.source);
        sources.into_iter().flatten().for_each(|source| self.work.push(Work::Instance(source)));
        if container.is_main(id) && staying.iter().flatten().any(|filing| filing.is_moving) {
            self.fleet.outgoing.remove(&id);
            self.fleet.outgoing.extend(staying[1].filter(|now| now.is_moving && now.source.is_none()).map(|_| id));
            sources[0].into_iter().for_each(|source| _ = self.fleet.replacements.remove(&(source, id)));
            self.fleet.replacements.extend(sources[1].map(|source| (source, id)));
        }
    }
}
