//! Changes to containers.

use std::collections::BTreeMap;

use crate::base::{ContainerId, InstanceId, Millis, Name};
use crate::state::ledger::ClaimState;
use crate::state::queues::{Operation, Work};
use crate::state::records::{
    Choice, Container, ContainerState, Inheritance, Leader, PortNumbers, Relocation, TaskAttempt,
};
use crate::state::store::State;

pub enum ContainerChange {
    /// It is about to be placed.
    Started {
        ports: PortNumbers,
        leader: Option<Box<Leader>>,
        task: Option<TaskAttempt>,
    },
    Entered(ContainerState),
    GotAddress(Name),
    /// It is draining, and its capacity is promised to another.
    Preempted,
    /// Only while it waits.
    Moved(InstanceId, Choice),
    /// Only while it waits.
    GotDevices(BTreeMap<String, Vec<u32>>),
    /// It has run for long enough that the deaths of its predecessors no longer count.
    Settled,
    /// It waits, and those deaths were the instance's fault, so its back-off ends.
    Excused,
    /// Its unplace takes too long, so whoever counted on its capacity must look elsewhere.
    Stuck,
    /// With when its original started, if it is a replacement.
    Relocated(Relocation, Option<Millis>),
    /// It was a replacement, and now counts as one of its group.
    TookOver,
}

/// A container that runs, and that the journal has lacked.
pub struct Adoptee {
    pub id: ContainerId,
    pub name: String,
    pub cluster: Name,
    pub group: Name,
    pub ports: PortNumbers,
    pub devices: BTreeMap<String, Vec<u32>>,
    pub leader: Option<Leader>,
    pub address: Option<Name>,
}

impl State {
    /// Creates so many pods of the group, and binds them to the instance.
    pub fn bind(&mut self, cluster: &Name, group: &Name, instance: InstanceId, choice: Choice, pods: u32) {
        let groups = &self.records.clusters[cluster].groups;
        let members: Vec<_> =
            [group].into_iter().chain(&groups[group].sidecars).map(|name| (name, &groups[name])).collect();
        let mut inheritances = self.indexes.get_mut(cluster).and_then(|index| index.inheritances.get_mut(group));
        // What a dead container has left is for its own successor.
        inheritances.take_if(|_| choice == Choice::Consolidated);
        let (serials, mut ids) = (self.records.serials.edit_or_default(), Vec::new());
        for _ in 0..pods {
            let mut inherited = inheritances.as_mut().and_then(|left| left.pop()).unwrap_or_default();
            let pod = (members.len() > 1).then_some(ContainerId(serials.container + 1));
            for (name, spec) in &members {
                serials.container += 1;
                let id = ContainerId(serials.container);
                let container = Container {
                    since: self.now.max(inherited.not_before),
                    failures: inherited.failures,
                    ports: std::mem::take(&mut inherited.ports),
                    pod,
                    choice,
                    ..Container::waiting(self.nonce.container_name(cluster, name, id), cluster, name, spec, instance)
                };
                self.records.containers.insert(id, container);
                ids.push(id);
            }
        }
        self.note_change(instance, true);
        self.index_containers(instance, &ids);
    }

    /// Records a container that runs already.
    pub fn adopt(&mut self, adoptee: Adoptee, instance: InstanceId) {
        let Adoptee { id, name, cluster, group, ports, devices, leader, address } = adoptee;
        let new = Container::waiting(name, &cluster, &group, &self.records.clusters[&cluster].groups[&group], instance);
        let (state, leader, choice) = (ContainerState::Running, leader.map(Box::new), Choice::Existing);
        let mut container = Container { state, since: self.now, ports, devices, leader, address, choice, ..new };
        container.transient.confirmed = self.operations.last_serial();
        if let Some(address) = self.instance_address_of(&container) {
            self.ports.mark_used(&address, instance, &container.ports);
        }
        let serials = self.records.serials.edit_or_default();
        serials.container = serials.container.max(id.0);
        self.records.containers.insert(id, container);
        self.note_change(instance, true);
        self.index_containers(instance, &[id]);
        self.wake(Work::Cluster(cluster));
    }

    /// Removes a pod that waits. Its count of failures goes to the next, or moving would end any crash loop.
    pub fn unbind(&mut self, id: ContainerId) {
        let pod = self.pod_of(id);
        let Some(main) = pod.first() else { return };
        let Container { cluster, group, failures, since, .. } = &self.records.containers[main];
        if *failures > 0 {
            let inheritance = Inheritance { failures: *failures, not_before: *since, ports: PortNumbers::new() };
            self.pass_on(&cluster.clone(), &group.clone(), inheritance);
        }
        pod.into_iter().for_each(|member| self.remove_container(member));
    }

    /// Leaves something to the group's next container, wherever that will be.
    pub fn pass_on(&mut self, cluster: &Name, group: &Name, inheritance: Inheritance) {
        self.index_mut(cluster).inheritances.entry(group.clone()).or_default().push(inheritance);
    }

    pub fn change_container(&mut self, id: ContainerId, change: ContainerChange) {
        let now = self.now;
        match change {
            ContainerChange::Started { ports, leader, task } => self.reindex_container(id, |container| {
                (container.state, container.task) = (ContainerState::Placing, task);
                (container.ports, container.leader) = (ports, leader);
            }),
            ContainerChange::Entered(state) => self.reindex_container(id, |container| container.state = state),
            ContainerChange::Preempted => self.reindex_container(id, |container| container.is_preempted = true),
            ContainerChange::Moved(instance, choice) => {
                self.note_change(instance, true);
                self.reindex_container(id, |container| (container.instance, container.choice) = (instance, choice));
            }
            ContainerChange::Excused => {
                self.reindex_container(id, |container| (container.failures, container.since) = (0, now));
            }
            ContainerChange::Relocated(relocation, first_started) => self.reindex_container(id, |container| {
                container.relocation = Some(relocation.into());
                container.first_started = first_started.or(container.first_started);
            }),
            ContainerChange::TookOver => self.reindex_container(id, |container| container.relocation = None),
            ContainerChange::GotDevices(devices) => self.records.containers.edit(&id).devices = devices,
            ContainerChange::GotAddress(address) => self.records.containers.edit(&id).address = Some(address),
            ContainerChange::Settled => self.records.containers.edit(&id).failures = 0,
            ContainerChange::Stuck => {
                let container = &self.records.containers[&id];
                self.ledger.claim(container.instance, id, container.claim(ClaimState::InUse));
                self.wake(Work::Instance(container.instance));
            }
        }
    }

    /// For a container that is known not to run, or whose instance is being terminated. It must have no task.
    pub fn remove_container(&mut self, id: ContainerId) {
        self.unindex_container(id);
        let container = self.records.containers.remove(&id);
        self.end_probes(id);
        self.end_call(&Operation::Place(id));
        self.end_call(&Operation::Unplace(id));
        if let Some(address) = self.instance_address_of(&container) {
            self.ports.release(&address, container.instance, &container.ports);
            self.instance_transient(container.instance).last_unplace = self.operations.last_serial();
        }
        self.ledger.release(container.instance, id);
        self.note_change(container.instance, false);
        self.wake(Work::Instance(container.instance));
        self.requeue(&container.cluster);
        self.wake_after_quota_gain(&container.cluster);
    }

    /// Ends the calls that are of no use once the container leaves.
    pub fn end_probes(&mut self, id: ContainerId) {
        for probe in [Operation::AwaitReady, Operation::CheckLiveness, Operation::Signal, Operation::AwaitDrained] {
            self.end_call(&probe(id));
        }
    }

    /// For each container of the pod, or `None` with nothing taken. It must start at once.
    pub fn allocate_ports(&mut self, id: ContainerId, address: &Name) -> Option<Vec<(ContainerId, PortNumbers)>> {
        let mut allocated = Vec::new();
        for member in self.pod_of(id) {
            let container = &self.records.containers[&member];
            let names = &self.records.clusters[&container.cluster].groups[&container.group].template.ports;
            let Some(ports) = self.ports.allocate(address, container.instance, names, &container.ports) else {
                allocated.iter().for_each(|(_, ports)| self.ports.release(address, container.instance, ports));
                return None;
            };
            allocated.push((member, ports));
        }
        Some(allocated)
    }

    /// Has a waiting container woken once another of its group has been placed.
    pub fn wait_for_placing(&mut self, id: ContainerId) {
        let Container { cluster, group, .. } = &self.records.containers[&id];
        self.indexes.entry(cluster.clone()).or_default().await_turn(group, id);
    }

    /// Has a waiting container woken once another of its tenant is gone.
    pub fn wait_for_quota(&mut self, id: ContainerId) {
        let tenant = &self.records.clusters[&self.records.containers[&id].cluster].settings.tenant;
        self.tenants.usage_mut(tenant).awaiting_quota.insert(id);
    }

    fn note_change(&mut self, instance: InstanceId, has_grown: bool) {
        let (now, review) = (self.now, &mut self.instance_transient(instance).review);
        review.changed_at = now;
        review.grown_at = if has_grown { now } else { review.grown_at };
        (review.misses, review.next_look) = (0, 0);
    }

    /// The container's instance may be closed, so the ledger need not have gained.
    fn wake_after_quota_gain(&mut self, cluster: &Name) {
        let tenant = &self.records.clusters[cluster].settings.tenant;
        let policy = self.config.tenants.of(tenant);
        if !policy.quota.is_empty() || !policy.guarantee.is_empty() {
            self.queue.retry_blocked();
            let waiting = std::mem::take(&mut self.tenants.usage_mut(tenant).awaiting_quota);
            waiting.into_iter().for_each(|id| self.wake(Work::Container(id)));
        }
    }
}
