//! Containers, from their reservation to their confirmed unplace.

mod death;
mod inspect;
mod ports;
mod start;
mod status;
pub mod variables;

use std::collections::BTreeMap;

pub use death::Death;
pub use ports::Ports;
use serde::{Deserialize, Serialize};

use crate::contract::Millis;
use crate::ids::{ContainerId, InstanceId, Name};
use crate::ledger::Hold;
use crate::manager::Manager;
use crate::operations::Task;
use crate::resources::Resources;
use crate::work::Work;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContainerState {
    /// It has a reservation, and the runtime has not heard of it.
    Waiting,
    Placing,
    /// It has started, and its probe has not passed.
    Starting,
    Running,
    /// It is being unplaced because it is no longer wanted.
    Stopping,
    /// It is being unplaced because it failed.
    Dead,
}

impl ContainerState {
    pub fn is_leaving(self) -> bool {
        matches!(self, Self::Stopping | Self::Dead)
    }

    /// Whether it has been, or is being, placed and is still wanted.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Placing | Self::Starting | Self::Running)
    }

    fn hold(self) -> Hold {
        match self {
            Self::Waiting => Hold::Reserved,
            Self::Placing | Self::Starting | Self::Running => Hold::Taken,
            Self::Stopping | Self::Dead => Hold::Freeing,
        }
    }
}

pub type PortNumbers = BTreeMap<String, u16>;

/// The container of another group that this one was told about, as it was then.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leader {
    pub id: ContainerId,
    pub address: Name,
    pub ports: PortNumbers,
}

#[derive(Serialize, Deserialize)]
pub struct Container {
    /// The id that the outside sees.
    pub name: String,
    pub cluster: Name,
    pub group: Name,
    pub instance: InstanceId,
    pub size: Resources,
    pub state: ContainerState,
    /// When it entered that state. While it waits: the end of its back-off.
    pub since: Millis,
    /// How many of its predecessors in a row died young.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub failures: u32,
    /// While it waits: the ports that it would like to take over.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ports: PortNumbers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader: Option<Box<Leader>>,
    /// The last call made before the runtime confirmed it.
    #[serde(skip)]
    pub confirmed: u64,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Manager {
    pub fn resume_containers(&mut self) {
        for id in self.records.containers.keys() {
            self.track_container(id);
            let container = &self.records.containers[&id];
            if let Some(address) = self.address_of(container) {
                self.ports.mark_used(&address, &container.ports);
            }
            if container.state != ContainerState::Running || container.leader.is_some() {
                self.agenda.push(Work::Container(id));
            }
        }
    }

    /// Creates a container, with a reservation on the instance.
    pub fn reserve(&mut self, cluster: &Name, group: &Name, instance: InstanceId) -> ContainerId {
        let id = ContainerId(self.records.next_serial(|serials| &mut serials.container));
        let container = Container {
            name: self.nonce.container_name(cluster, group, id),
            cluster: cluster.clone(),
            group: group.clone(),
            instance,
            size: self.records.clusters[cluster].groups[group].template.resources.clone(),
            state: ContainerState::Waiting,
            since: self.now,
            failures: 0,
            ports: PortNumbers::new(),
            leader: None,
            confirmed: 0,
        };
        self.records.containers.insert(id, container);
        self.track_container(id);
        self.agenda.push(Work::Container(id));
        id
    }

    /// Changes a container, and brings everything that is derived from it up to date.
    pub fn edit_container(&mut self, id: ContainerId, change: impl FnOnce(&mut Container)) {
        self.untrack_container(id);
        let container = self.records.containers.edit(&id);
        let (state, instance) = (container.state, container.instance);
        change(container);
        if container.state != state {
            container.since = self.now;
        }
        if container.instance != instance {
            self.ledger.release(instance, id);
            self.agenda.push(Work::Instance(instance));
        }
        self.track_container(id);
        self.agenda.push(Work::Container(id));
    }

    /// Forgets a container that is known not to run, or whose instance is being terminated.
    pub fn remove_container(&mut self, id: ContainerId) {
        self.untrack_container(id);
        let container = self.records.containers.remove(&id);
        for task in [Task::Place(id), Task::AwaitReady(id), Task::Unplace(id)] {
            self.operations.finish(&task);
        }
        if let Some(address) = self.address_of(&container) {
            self.ports.release(&address, &container.ports);
            self.records.instances.edit_unstored(&container.instance).last_unplace = self.operations.last_serial();
        }
        self.ledger.release(container.instance, id);
        self.agenda.push(Work::Instance(container.instance));
        self.note_shortfall(&container.cluster);
    }

    /// Ends a container that is no longer wanted.
    pub fn dismiss(&mut self, id: ContainerId) {
        match self.records.containers[&id].state {
            ContainerState::Waiting => self.remove_container(id),
            state if state.is_active() => {
                self.edit_container(id, |container| container.state = ContainerState::Stopping)
            }
            _ => {}
        }
    }

    pub fn tend_container(&mut self, id: ContainerId) {
        match self.records.containers.get(&id).map(|container| container.state) {
            Some(ContainerState::Waiting) => self.try_to_place(id),
            Some(state) if state.is_leaving() => self.tend_leaving(id),
            Some(_) => self.tend_active(id),
            None => {}
        }
    }

    fn tend_leaving(&mut self, id: ContainerId) {
        self.operations.finish(&Task::AwaitReady(id));
        if !self.operations.is_in_flight(&Task::Place(id)) {
            self.operations.finish(&Task::Place(id));
            self.operations.ensure(Task::Unplace(id), self.now);
        }
        let container = &self.records.containers[&id];
        let deadline = self.deadline(container.since, self.config.call_timeout);
        if self.now < deadline {
            self.agenda.push_at(Work::Container(id), deadline);
        } else {
            // Stuck: whoever counted on its room must look elsewhere.
            self.ledger.claim(container.instance, id, &container.size, Hold::Taken);
            self.agenda.push(Work::Instance(container.instance));
        }
    }

    pub fn find_container(&self, name: &str) -> Option<ContainerId> {
        let id = ContainerId::parse(name)?;
        self.records.containers.get(&id).is_some_and(|container| container.name == name).then_some(id)
    }

    /// `None` while the container waits, since it may still move.
    pub fn address_of(&self, container: &Container) -> Option<Name> {
        let placed = container.state != ContainerState::Waiting;
        placed.then(|| self.records.instances[&container.instance].address.clone())?
    }

    fn track_container(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        self.ledger.claim(container.instance, id, &container.size, container.state.hold());
        if self.records.instances[&container.instance].idle_since.is_some() {
            self.records.instances.edit(&container.instance).idle_since = None;
        }
        self.rosters.entry(container.cluster.clone()).or_default().add(id, container);
        self.unannounced.insert(container.cluster.clone());
    }

    fn untrack_container(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        if let Some(roster) = self.rosters.get_mut(&container.cluster) {
            roster.remove(id, container);
        }
        self.planner.settle(id, &container.size);
        self.agenda.cancel_deadline(&Work::Container(id));
        self.unannounced.insert(container.cluster.clone());
    }
}
