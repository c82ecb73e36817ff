//! Changes to containers.

use std::collections::BTreeMap;

use crate::base::{ContainerId, InstanceId, Name};
use crate::state::ledger::ClaimState;
use crate::state::queues::{Operation, Work};
use crate::state::records::{Choice, Container, ContainerState, Inheritance, Leader, PortNumbers, TaskAttempt};
use crate::state::store::State;
use crate::state::transient::ContainerTransient;

pub enum ContainerChange {
    /// It is about to be placed.
    Started {
        ports: PortNumbers,
        leader: Option<Box<Leader>>,
        task: Option<TaskAttempt>,
    },
    Entered(ContainerState),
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
}

impl State {
    /// Creates a pod of the group, and binds it to the instance.
    pub fn bind(&mut self, cluster: &Name, group: &Name, instance: InstanceId, choice: Choice) {
        let mut inherited = self.index_mut(cluster).inheritances.get_mut(group).and_then(Vec::pop).unwrap_or_default();
        let sidecars = self.records.clusters[cluster].groups[group].sidecars.clone();
        let mut pod = None;
        for name in [group].into_iter().chain(&sidecars) {
            let id = ContainerId(self.records.next_serial(|serials| &mut serials.container));
            let spec = &self.records.clusters[cluster].groups[name];
            let (size, limits) = spec.template.request_and_limits();
            let container = Container {
                name: self.nonce.container_name(cluster, name, id),
                cluster: cluster.clone(),
                group: name.clone(),
                role: spec.role.clone(),
                instance,
                size,
                limits: limits.map(Box::new),
                state: ContainerState::Waiting,
                since: self.now.max(inherited.not_before),
                failures: inherited.failures,
                ports: std::mem::take(&mut inherited.ports),
                leader: None,
                devices: BTreeMap::new(),
                pod: (!sidecars.is_empty()).then(|| *pod.get_or_insert(id)),
                is_tallied: spec.placement.is_tallied(),
                choice,
                task: None,
                is_preempted: false,
                transient: ContainerTransient::default(),
            };
            self.records.containers.insert(id, container);
            self.index_container(id);
        }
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
                self.reindex_container(id, |container| (container.instance, container.choice) = (instance, choice));
            }
            ContainerChange::Excused => {
                self.reindex_container(id, |container| (container.failures, container.since) = (0, now));
            }
            ContainerChange::GotDevices(devices) => self.records.containers.edit(&id).devices = devices,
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
        if let Some(address) = self.address_of(&container) {
            self.ports.release(&address, container.instance, &container.ports);
            self.instance_transient(container.instance).last_unplace = self.operations.last_serial();
        }
        self.ledger.release(container.instance, id);
        self.wake(Work::Instance(container.instance));
        self.requeue(&container.cluster);
        self.wake_after_quota_gain(&container.cluster);
        self.unannounced.insert(container.cluster);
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

    fn reindex_container(&mut self, id: ContainerId, change: impl FnOnce(&mut Container)) {
        self.unindex_container(id);
        let container = self.records.containers.edit(&id);
        let (state, instance) = (container.state, container.instance);
        change(container);
        if container.state != state {
            container.since = self.now;
        }
        if container.instance != instance {
            container.devices.clear();
            self.ledger.release(instance, id);
            self.wake(Work::Instance(instance));
        }
        self.index_container(id);
    }

    pub(in crate::state) fn index_container(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        self.ledger.claim(container.instance, id, container.claim(container.claim_state()));
        self.tenants.add_container(&self.records.clusters[&container.cluster], id, container);
        self.fleet.closely_watched.extend(container.needs_close_watch().then_some(container.instance));
        let instance = &self.records.instances[&container.instance];
        self.indexes.entry(container.cluster.clone()).or_default().add(id, container, instance.key.zone.as_ref());
        if instance.idle_since.is_some() && !container.is_best_effort() {
            self.records.instances.edit(&container.instance).idle_since = None;
        }
        self.unannounced.insert(container.cluster.clone());
        let is_watched = container.leader.is_some() || container.task.is_some() || self.liveness_of(id).is_some();
        if container.state != ContainerState::Running || is_watched {
            self.wake(Work::Container(id));
        }
    }

    fn unindex_container(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        self.tenants.remove_container(&self.records.clusters[&container.cluster], id, container);
        if let Some(index) = self.indexes.get_mut(&container.cluster) {
            index.remove(id, container, self.records.instances[&container.instance].key.zone.as_ref());
            if container.state == ContainerState::Placing {
                index
                    .next_to_place(&container.group)
                    .into_iter()
                    .for_each(|next| self.work.push(Work::Container(next)));
            }
        }
        if container.state == ContainerState::Waiting {
            self.queue.remove_movable(id);
        }
        if !container.devices.is_empty() || !container.ports.is_empty() && container.state != ContainerState::Waiting {
            self.ledger.unstrand(container.instance);
        }
        self.work.cancel_deadline(&Work::Container(id));
        container.role.run().into_iter().for_each(|run| self.work.push(Work::Run(run.clone())));
    }
}
