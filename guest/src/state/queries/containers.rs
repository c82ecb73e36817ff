//! Questions about containers and pods. A pod is a container with its sidecars, which are bound, moved and ended as one.

use crate::base::{ContainerId, InstanceId, Name};
use crate::model::{Ask, DeviceLoads, Liveness, Template};
use crate::state::ledger::ClaimState;
use crate::state::records::{Container, ContainerState, Leader};
use crate::state::store::State;

/// Each `place` carries a copy of the template, which the host holds until the answer. A group's come to this at most.
const MOST_BYTES_BEING_PLACED: usize = 16 << 20;

impl State {
    pub fn find_container(&self, name: &str) -> Option<ContainerId> {
        let id = ContainerId::parse(name)?;
        self.records.containers.get(&id).is_some_and(|container| container.name == name).then_some(id)
    }

    /// `None` while the container waits, since it may still move.
    pub fn address_of(&self, container: &Container) -> Option<Name> {
        container.address.clone().or_else(|| self.instance_address_of(container))
    }

    /// What its ports are booked under.
    pub fn instance_address_of(&self, container: &Container) -> Option<Name> {
        let placed = container.state != ContainerState::Waiting;
        placed.then(|| self.records.instances[&container.instance].address.clone())?
    }

    /// Only for containers that are not leaving: the others may be of an older template.
    pub fn template_of(&self, container: &Container) -> &Template {
        &self.records.clusters[&container.cluster].groups[&container.group].template
    }

    /// `None` unless the container runs.
    pub fn liveness_of(&self, id: ContainerId) -> Option<&Liveness> {
        let container = self.records.containers.get(&id).filter(|known| known.state == ContainerState::Running)?;
        self.records.clusters[&container.cluster].groups.get(&container.group)?.template.liveness.as_deref()
    }

    /// What is left of the container's pod, the main container first. Empty if the container is gone.
    pub fn pod_of(&self, id: ContainerId) -> Vec<ContainerId> {
        match self.records.containers.get(&id).map(|container| container.pod) {
            None => Vec::new(),
            Some(None) => vec![id],
            Some(Some(main)) => {
                // They were numbered in a row.
                let from_main = self.records.containers.after(Some(ContainerId(main.0 - 1)));
                from_main.take_while(|(_, container)| container.pod == Some(main)).map(|(id, _)| id).collect()
            }
        }
    }

    /// The container that this one is a sidecar of, or else itself.
    pub fn main_of<'a>(&'a self, container: &'a Container) -> &'a Container {
        container.pod.and_then(|main| self.records.containers.get(&main)).unwrap_or(container)
    }

    /// What a pod of the group asks for at present.
    pub fn ask_of_group(&self, cluster: &Name, group: &Name) -> Ask {
        let groups = &self.records.clusters[cluster].groups;
        groups[group].ask(groups, cluster, group, self.scope_of(cluster))
    }

    /// Only for the main container of a pod that is not leaving.
    pub fn ask_of(&self, container: &Container) -> Ask {
        let ask = self.ask_of_group(&container.cluster, &container.group);
        if container.is_best_effort() { Ask { size: container.size.clone(), ..ask } } else { ask }
    }

    /// Those that are not leaving.
    pub fn containers_at(&self, instance: InstanceId) -> impl Iterator<Item = (ContainerId, &Container)> {
        let containers = self.ledger.claims_on(instance).map(|(id, _)| (id, &self.records.containers[&id]));
        containers.filter(|(_, container)| !container.state.is_leaving())
    }

    /// The container that a group's followers are told about, once enough of the group runs.
    pub fn leader_of(&self, cluster: &Name, group: &Name) -> Option<Leader> {
        let running = &self.indexes[cluster].members(group).running;
        let enough = running.len() >= self.records.clusters[cluster].groups.get(group)?.min_count() as usize;
        let id = running.first().filter(|_| enough)?;
        let container = &self.records.containers[&id];
        Some(Leader { id, address: self.address_of(container)?, ports: container.ports.clone() })
    }

    pub fn is_placing_enough(&self, container: &Container) -> bool {
        let placing = self.indexes[&container.cluster].members(&container.group).placing;
        let groups = &self.records.clusters[&container.cluster].groups;
        placing > 0 && {
            let bytes: usize = groups[&container.group].pod(groups).map(|member| member.template.bytes()).sum();
            placing.saturating_mul(bytes) >= MOST_BYTES_BEING_PLACED
        }
    }

    /// Of the containers whose claims `counts` accepts.
    pub fn device_loads(&self, instance: InstanceId, counts: impl Fn(ContainerId, ClaimState) -> bool) -> DeviceLoads {
        let capacity = self.ledger.info(instance).map(|info| info.capacity.clone());
        let mut loads = DeviceLoads::new(capacity.unwrap_or_default());
        for (id, _) in self.ledger.claims_on(instance).filter(|(id, claim)| counts(*id, claim.state)) {
            loads.add(&self.records.containers[&id].device_grants());
        }
        loads
    }
}
