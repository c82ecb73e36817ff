//! From a reservation to a running container.

use super::{Choice, Container, ContainerState, Leader, PortNumbers, variables};
use crate::clusters::{self, Template};
use crate::config::describe_duration;
use crate::contract::{
    ContainerRequest, Devices, Extension, ExtensionValue, InstanceRef, Probe, Properties, Property, ScratchVolume,
    to_properties,
};
use crate::ids::{ContainerId, Name};
use crate::manager::Manager;
use crate::operations::Task;
use crate::outbox::Request;
use crate::work::Work;

/// Ports come free without any sign, and running out of them is rare, so a timer will do.
const PORT_RETRY_MS: u64 = 1000;
/// Each `place` carries a copy of the template, which the host holds until the answer. A group's come to this at most.
const MOST_BYTES_BEING_PLACED: usize = 16 << 20;

impl Manager {
    /// Only for containers that are not leaving: the others may be of an older template.
    pub(super) fn template_of(&self, container: &Container) -> &Template {
        &self.records.clusters[&container.cluster].groups[&container.group].template
    }

    /// If not, its cluster is about to dismiss it.
    fn is_wanted(&self, container: &Container) -> bool {
        self.records.clusters[&container.cluster].is_active()
    }

    pub(super) fn try_to_place(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        if !self.is_wanted(container) || container.pod.is_some_and(|main| main != id) {
            return;
        }
        let want = self.want_of(container);
        let Some(are_devices_free) = self.assign_devices(id, &want) else { return };
        let container = &self.records.containers[&id];
        if self.now < container.since {
            return self.agenda.push_at(Work::Container(id), container.since);
        }
        let instance = &self.records.instances[&container.instance];
        if want
            .rule
            .placement
            .max_per_instance
            .is_some_and(|most| want.rule.tally(self.ledger.left_on(container.instance).1) > most)
        {
            // The predecessor that it counted on is stuck.
            return self.evict(id);
        }
        let Some(address) =
            instance.address.clone().filter(|_| are_devices_free && self.ledger.can_start(container.instance, &want))
        else {
            // An outside scheduler has chosen its instance.
            if container.choice != Choice::Assigned {
                self.planner.unsettle(id, want);
                self.ledger.gains.ready = true;
            }
            return;
        };
        let leader = self.template_of(container).after.as_ref().map(|group| self.leader_of(&container.cluster, group));
        self.planner.settle(id);
        if matches!(leader, Some(None)) {
            return;
        }
        if instance.is_unchecked {
            return self.operations.ensure(Task::Inspect(container.instance), self.now);
        }
        if self.is_quota_being_freed(&container.cluster, &want.size) {
            return self.wait_for_quota(id);
        }
        let (instance, cluster, group) = (container.instance, container.cluster.clone(), container.group.clone());
        if self.is_placing_enough(container) {
            return self.roster_mut(&cluster).await_turn(&group, id);
        }
        if self.rank_task(id) {
            return;
        }
        let Some(pod) = self.allocate_ports(id, &address) else {
            return self.agenda.push_at(Work::Container(id), self.now + PORT_RETRY_MS);
        };
        let mut leader = leader.flatten().map(Box::new);
        for (member, ports) in pod {
            let task = self.begin_attempt(member);
            self.edit_container(member, |container| {
                (container.state, container.task) = (ContainerState::Placing, task);
                (container.ports, container.leader) = (ports, leader.take());
            });
        }
        self.note_run_started(id);
        self.study_placement(id);
        if want.size.memory > 0 {
            self.reclaim_spare_room(instance);
            self.reclaim_quota(&cluster, &want.size);
        }
    }

    pub(super) fn is_placing_enough(&self, container: &Container) -> bool {
        let placing = self.rosters[&container.cluster].members(&container.group).placing;
        let groups = &self.records.clusters[&container.cluster].groups;
        placing > 0 && {
            let bytes: usize = groups[&container.group].pod(groups).map(|member| member.template.bytes()).sum();
            placing.saturating_mul(bytes) >= MOST_BYTES_BEING_PLACED
        }
    }

    /// For each container of the pod, or `None` with nothing taken.
    fn allocate_ports(&mut self, id: ContainerId, address: &Name) -> Option<Vec<(ContainerId, PortNumbers)>> {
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

    /// The container that a group's followers are told about, once enough of the group runs.
    pub(super) fn leader_of(&self, cluster: &Name, group: &Name) -> Option<Leader> {
        let running = &self.rosters[cluster].members(group).running;
        let enough = running.len() >= self.records.clusters[cluster].groups.get(group)?.min_count() as usize;
        let id = *running.first().filter(|_| enough)?;
        let container = &self.records.containers[&id];
        Some(Leader { id, address: self.address_of(container)?, ports: container.ports.clone() })
    }

    pub(super) fn tend_active(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        if self.has_lost_its_leader(container) {
            return self.replace(id, ContainerState::Stopping, 0, false);
        }
        let (task, goal) = match container.state {
            ContainerState::Placing => (Task::Place(id), "start"),
            ContainerState::Starting => (Task::AwaitReady(id), "become ready"),
            _ => {
                self.watch_liveness(id);
                return self.watch_attempt(id);
            }
        };
        let deadline = self.deadline(container.since, self.config.boot_timeout);
        if self.now < deadline {
            self.operations.ensure(task, self.now);
            return self.agenda.push_at(Work::Container(id), deadline);
        }
        let limit = describe_duration(self.config.boot_timeout);
        let trouble = self.operations.trouble(&task, self.now).unwrap_or("no reply");
        self.container_failed(id, format!("did not {goal} within boot_timeout = {limit} ({trouble})"));
    }

    /// Only once there is a new leader, so that followers keep working for as long as they can.
    fn has_lost_its_leader(&self, container: &Container) -> bool {
        let Some(told) = &container.leader else { return false };
        let Some(group) = self.template_of(container).after.as_ref() else { return false };
        self.is_wanted(container)
            && !self.rosters[&container.cluster].members(group).running.contains(&told.id)
            && self.leader_of(&container.cluster, group).is_some()
    }

    pub fn place_request(&self, id: ContainerId) -> Option<Request> {
        let container = &self.records.containers[&id];
        if container.state != ContainerState::Placing {
            return None;
        }
        let instance = self.instance_ref(container.instance)?;
        let template = self.template_of(container);
        let own = self.variables_of(container, &instance.address);
        let fill = |text: &String| variables::fill(text, &own);
        let devices = container.devices.clone().into_iter().map(|(name, numbers)| Devices { name, numbers });
        let command = template.command.iter().map(fill).collect();
        let users = template.env.iter().filter(|(name, _)| !own.contains_key(*name));
        let mut env: Vec<_> = users.map(|(name, value)| Property { name: name.clone(), value: fill(value) }).collect();
        env.extend(to_properties(own));
        let main = container.pod.and_then(|main| self.records.containers.get(&main)).unwrap_or(container);
        let request = ContainerRequest {
            scratch: template
                .scratch
                .clone()
                .map(|scratch| ScratchVolume { id: main.name.clone(), path: scratch.path }),
            devices: devices.collect(),
            id: container.name.clone(),
            owner: self.config.owner.clone(),
            cluster: container.cluster.to_string(),
            group: container.group.to_string(),
            tenant: self.tenant_of(&container.cluster).to_string(),
            resources: container.request_amounts(),
            limits: container.limits().to_amounts(),
            command,
            env,
            ports: super::status::to_ports(&container.ports),
            options: to_properties(template.options.clone()),
            extensions: template.scratch.as_ref().and_then(|_| self.scratch_size(main)).into_iter().collect(),
        };
        Some(Request::Place(instance, request.into()))
    }

    /// The `disk` of all that share the pod's volume, if they have requested any.
    fn scratch_size(&self, main: &Container) -> Option<Extension> {
        let groups = &self.records.clusters[&main.cluster].groups;
        let users = groups.get(&main.group)?.pod(groups).filter(|group| group.template.scratch.is_some());
        let size: u64 = users.map(|group| group.template.resources.get("disk")).sum();
        (size > 0).then(|| Extension { name: "scratch-size".to_owned(), value: ExtensionValue::Integer(size as i64) })
    }

    pub fn probe_request(&self, id: ContainerId) -> Option<Request> {
        let container = &self.records.containers[&id];
        if container.state != ContainerState::Starting {
            return None;
        }
        self.await_probe(container, self.template_of(container).ready.as_ref()?)
    }

    pub(super) fn await_probe(&self, container: &Container, probe: &clusters::Probe) -> Option<Request> {
        let (instance, probe) = self.aim_probe(container, probe)?;
        Some(Request::AwaitReady(instance, container.name.clone(), probe))
    }

    pub(super) fn aim_probe(&self, container: &Container, probe: &clusters::Probe) -> Option<(InstanceRef, Probe)> {
        let instance = self.instance_ref(container.instance)?;
        let own = self.variables_of(container, &instance.address);
        let fill = |text: &String| variables::fill(text, &own);
        let probe =
            Probe { url: fill(&probe.url), contains: probe.contains.as_ref().map(fill), extensions: Vec::new() };
        Some((instance, probe))
    }

    fn variables_of(&self, container: &Container, address: &str) -> Properties {
        let main = container.pod.and_then(|main| self.records.containers.get(&main));
        variables::of(container, address, main.filter(|main| main.group != container.group))
    }

    pub fn placed(&mut self, id: ContainerId) {
        let container = self.records.containers.edit_unstored(&id);
        container.confirmed = self.operations.last_serial();
        if container.state != ContainerState::Placing {
            // Its unplace has been waiting for this.
            return self.agenda.push(Work::Container(id));
        }
        if self.template_of(&self.records.containers[&id]).ready.is_some() {
            self.edit_container(id, |container| container.state = ContainerState::Starting);
        } else {
            self.became_ready(id);
        }
    }

    pub fn became_ready(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        if container.state.is_active() {
            let (cluster, group) = (container.cluster.clone(), container.group.clone());
            self.edit_container(id, |container| container.state = ContainerState::Running);
            self.note_task_ready(&cluster);
            self.note_leadership(&cluster, group);
        }
    }
}
