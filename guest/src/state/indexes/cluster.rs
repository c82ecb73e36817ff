//! A cluster's containers by group and state.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{ContainerId, Millis, Name};
use crate::state::records::{Container, ContainerState, Inheritance};
use crate::state::transient::ClusterTransient;

#[derive(Default)]
pub struct Members {
    pub waiting: BTreeSet<ContainerId>,
    pub starting: BTreeSet<ContainerId>,
    pub running: BTreeSet<ContainerId>,
    /// These no longer count towards the group's count.
    pub draining: BTreeSet<ContainerId>,
    /// How many of `starting` the runtime has yet to confirm.
    pub placing: usize,
    /// Those of `waiting` that wait only for that number to fall.
    next_in_line: BTreeSet<ContainerId>,
}

impl Members {
    pub fn count(&self) -> u32 {
        (self.waiting.len() + self.starting.len() + self.running.len()) as u32
    }

    /// Those that would be missed least come first: the least advanced, and among them the newest.
    pub fn by_dispensability(&self) -> impl Iterator<Item = ContainerId> {
        [&self.waiting, &self.starting, &self.running].into_iter().flat_map(|members| members.iter().rev().copied())
    }
}

static NO_MEMBERS: Members = Members {
    waiting: BTreeSet::new(),
    starting: BTreeSet::new(),
    running: BTreeSet::new(),
    draining: BTreeSet::new(),
    placing: 0,
    next_in_line: BTreeSet::new(),
};

#[derive(Default)]
pub struct ClusterIndex {
    pub all: BTreeSet<ContainerId>,
    /// No longer wanted, and perhaps still running.
    pub stopping: BTreeSet<ContainerId>,
    groups: BTreeMap<Name, Members>,
    /// Groups whose running containers have changed since their followers last looked.
    pub changed_leaders: BTreeSet<Name>,
    /// By group: what dead containers have left to successors that are not bound yet.
    pub inheritances: BTreeMap<Name, Vec<Inheritance>>,
    /// How many of its containers that are not leaving are in each zone.
    pub zones: BTreeMap<Name, u32>,
    /// Changes with the spec, so that a proposal can be told to be out of date.
    pub revision: u64,
    /// When a request last raised one of its minimums.
    pub raised_at: Millis,
    /// What the index by priority has it under.
    pub filed_priority: Option<i32>,
    pub transient: ClusterTransient,
}

impl ClusterIndex {
    pub fn members(&self, group: &Name) -> &Members {
        self.groups.get(group).unwrap_or(&NO_MEMBERS)
    }

    pub fn add(&mut self, id: ContainerId, container: &Container, zone: Option<&Name>) {
        if let Some(zone) = zone.filter(|_| !container.state.is_leaving()) {
            *self.zones.entry(zone.clone()).or_default() += 1;
        }
        self.all.insert(id);
        if container.state == ContainerState::Placing {
            self.groups.entry(container.group.clone()).or_default().placing += 1;
        }
        if let Some(set) = self.set_for(container) {
            set.insert(id);
        }
    }

    pub fn remove(&mut self, id: ContainerId, container: &Container, zone: Option<&Name>) {
        if let Some(zone) = zone.filter(|_| !container.state.is_leaving())
            && let Some(count) = self.zones.remove(zone).filter(|count| *count > 1)
        {
            self.zones.insert(zone.clone(), count - 1);
        }
        self.all.remove(&id);
        if let Some(members) = self.groups.get_mut(&container.group) {
            members.placing -= usize::from(container.state == ContainerState::Placing);
            members.next_in_line.remove(&id);
        }
        if let Some(set) = self.set_for(container) {
            set.remove(&id);
        }
    }

    pub fn await_turn(&mut self, group: &Name, id: ContainerId) {
        self.groups.entry(group.clone()).or_default().next_in_line.insert(id);
    }

    /// Whom to wake when a place has ended. After the last it is everybody, since one that is woken may not start.
    pub fn next_to_place(&mut self, group: &Name) -> BTreeSet<ContainerId> {
        match self.groups.get_mut(group) {
            Some(members) if members.placing > 0 => members.next_in_line.pop_first().into_iter().collect(),
            Some(members) => std::mem::take(&mut members.next_in_line),
            None => BTreeSet::new(),
        }
    }

    pub fn forget_empty_groups(&mut self) {
        self.groups.retain(|_, members| members.count() > 0 || !members.draining.is_empty());
    }

    fn set_for(&mut self, container: &Container) -> Option<&mut BTreeSet<ContainerId>> {
        if container.state.is_leaving() {
            return (container.state == ContainerState::Stopping).then_some(&mut self.stopping);
        }
        let members = self.groups.entry(container.group.clone()).or_default();
        Some(match container.state {
            ContainerState::Waiting => &mut members.waiting,
            ContainerState::Running => &mut members.running,
            ContainerState::Draining => &mut members.draining,
            _ => &mut members.starting,
        })
    }
}
