//! Containers, from their reservation to their confirmed unplace.

mod death;
mod devices;
mod drain;
mod inspect;
mod liveness;
mod pod;
mod ports;
mod probation;
mod start;
mod status;
pub mod variables;

use std::collections::BTreeMap;

pub use death::{Blame, Death, Legacy, NO_EXIT};
pub use devices::Fit;
pub use liveness::ANSWER_SLACK;
pub use ports::Ports;
pub use probation::Probation;
use serde::{Deserialize, Serialize};

use crate::constraints::tag;
use crate::contract::Millis;
use crate::ids::{ContainerId, InstanceId, Name};
use crate::jobs::{Attempt, Ending};
use crate::journal::is_default;
use crate::ledger::{Claim, Hold};
use crate::manager::Manager;
use crate::operations::Task;
use crate::resources::Resources;
use crate::runs::{Outcome, run_of};
use crate::usage::Usage;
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
    /// It is no longer wanted, and is handing over its work.
    Draining,
    /// It is being unplaced because it is no longer wanted.
    Stopping,
    /// It is being unplaced because it failed, or because its run is over.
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
}

/// How a container came by its instance.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    #[default]
    Launch,
    Existing,
    Ordered,
    Moved,
    Inherited,
    Preempting,
    Spare,
    Ranked,
    Assigned,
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
    /// What it requests: nothing, if it is best-effort.
    pub size: Resources,
    /// `None` if they are the same as that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Box<Resources>>,
    pub state: ContainerState,
    /// When it entered that state. While it waits: the end of its back-off.
    pub since: Millis,
    /// How many of its predecessors in a row died young.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
    /// While it waits: the ports that it would like to take over.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ports: PortNumbers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader: Option<Box<Leader>>,
    /// By resource. They can change while it waits.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub devices: BTreeMap<String, Vec<u32>>,
    /// The main container of its pod, which may be itself. `None` if it is alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<ContainerId>,
    /// Whether the ledger counts its group's containers on each instance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_tallied: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub choice: Choice,
    /// For a job's: from when it is placed, until it leaves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Attempt>,
    /// While it drains: its room has been promised to another already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_preempted: bool,
    #[serde(skip)]
    pub usage: Option<Box<Usage>>,
    /// From its first liveness check on.
    #[serde(skip)]
    pub health: Option<Box<liveness::Health>>,
    /// The last call made before the runtime confirmed it.
    #[serde(skip)]
    pub confirmed: u64,
    /// While it drains. After a restart it is signalled again.
    #[serde(skip)]
    pub is_signalled: bool,
}

impl Container {
    pub fn is_best_effort(&self) -> bool {
        self.size.memory == 0
    }

    /// Whether moving it would lose its work.
    pub fn runs_to_completion(&self) -> bool {
        self.task.is_some() || run_of(&self.group).is_some()
    }

    pub fn limits(&self) -> &Resources {
        self.limits.as_deref().unwrap_or(&self.size)
    }

    pub fn hold(&self) -> Hold {
        match self.state {
            ContainerState::Waiting => Hold::Reserved,
            ContainerState::Stopping | ContainerState::Dead => Hold::Freeing,
            ContainerState::Draining if self.is_preempted => Hold::Freeing,
            _ => Hold::Taken,
        }
    }

    fn claim(&self, hold: Hold) -> Claim {
        Claim { size: self.size.clone(), tag: self.is_tallied.then(|| tag(&self.cluster, &self.group)), hold }
    }
}

/// The calls that end as soon as the container leaves.
fn watches(id: ContainerId) -> [Task; 4] {
    [Task::AwaitReady(id), Task::CheckLiveness(id), Task::Signal(id), Task::AwaitDrained(id)]
}

impl Manager {
    pub fn resume_containers(&mut self) {
        for id in self.records.containers.keys() {
            self.track_container(id);
            let container = &self.records.containers[&id];
            if let Some(address) = self.address_of(container) {
                self.ports.mark_used(&address, container.instance, &container.ports);
            }
        }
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
            container.devices.clear();
            self.ledger.release(instance, id);
            self.agenda.push(Work::Instance(instance));
        }
        self.track_container(id);
    }

    /// Forgets a container that is known not to run, or whose instance is being terminated.
    pub fn remove_container(&mut self, id: ContainerId) {
        if self.records.containers[&id].task.is_some() {
            self.end_attempt(id, Ending::InstanceLost, Outcome::failed("instance-lost", "its instance was lost"));
        }
        self.untrack_container(id);
        let container = self.records.containers.remove(&id);
        for task in watches(id).into_iter().chain([Task::Place(id), Task::Unplace(id)]) {
            self.operations.finish(&task);
        }
        if let Some(address) = self.address_of(&container) {
            self.ports.release(&address, container.instance, &container.ports);
            self.records.instances.edit_unstored(&container.instance).last_unplace = self.operations.last_serial();
        }
        self.ledger.release(container.instance, id);
        self.agenda.push(Work::Instance(container.instance));
        self.note_shortfall(&container.cluster);
        self.note_quota_freed(&container.cluster);
        self.unannounced.insert(container.cluster);
    }

    pub fn tend_container(&mut self, id: ContainerId) {
        match self.records.containers.get(&id).map(|container| container.state) {
            Some(ContainerState::Waiting) => self.try_to_place(id),
            Some(state) if state.is_leaving() => self.tend_leaving(id),
            Some(ContainerState::Draining) => self.tend_draining(id),
            Some(_) => self.tend_active(id),
            None => {}
        }
    }

    fn tend_leaving(&mut self, id: ContainerId) {
        for task in watches(id) {
            self.operations.finish(&task);
        }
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
            self.ledger.claim(container.instance, id, container.claim(Hold::Taken));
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
        self.ledger.claim(container.instance, id, container.claim(container.hold()));
        let tenant = &self.records.clusters[&container.cluster].terms.tenant;
        self.tenancy.count(tenant, id, container, Resources::add);
        self.exchange.count(tenant, container, Resources::add);
        self.metering.note(container);
        let instance = &self.records.instances[&container.instance];
        self.rosters.entry(container.cluster.clone()).or_default().add(id, container, instance.key.zone.as_ref());
        if instance.idle_since.is_some() && !container.is_best_effort() {
            self.records.instances.edit(&container.instance).idle_since = None;
        }
        self.unannounced.insert(container.cluster.clone());
        let is_watched = container.leader.is_some() || container.task.is_some() || self.liveness_of(id).is_some();
        if container.state != ContainerState::Running || is_watched {
            self.agenda.push(Work::Container(id));
        }
    }

    fn untrack_container(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        let tenant = &self.records.clusters[&container.cluster].terms.tenant;
        self.tenancy.count(tenant, id, container, Resources::subtract);
        self.exchange.count(tenant, container, Resources::subtract);
        if let Some(roster) = self.rosters.get_mut(&container.cluster) {
            roster.remove(id, container, self.records.instances[&container.instance].key.zone.as_ref());
        }
        if container.state == ContainerState::Waiting {
            self.planner.settle(id);
        }
        if !container.devices.is_empty() || !container.ports.is_empty() && container.state != ContainerState::Waiting {
            self.ledger.unstrand(container.instance);
        }
        if container.state == ContainerState::Placing
            && let Some(roster) = self.rosters.get_mut(&container.cluster)
        {
            roster.next_to_place(&container.group).into_iter().for_each(|next| self.agenda.push(Work::Container(next)));
        }
        self.agenda.cancel_deadline(&Work::Container(id));
        run_of(&container.group).into_iter().for_each(|run| self.agenda.push(Work::Run(run.into())));
    }
}
