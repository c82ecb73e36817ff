//! A cluster's containers by group and state.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{ContainerId, IdSet, Millis, Name};
use crate::model::Zone;
use crate::state::records::{ContainerState, Inheritance};
use crate::state::transient::ClusterTransient;

/// What a group has a container under.
#[derive(Clone, Copy)]
pub struct Slot {
    pub state: ContainerState,
    pub is_moving: bool,
}

#[derive(Default)]
pub struct Members {
    pub waiting: IdSet<ContainerId>,
    pub starting: IdSet<ContainerId>,
    pub running: IdSet<ContainerId>,
    /// These no longer count towards the group's count.
    pub draining: IdSet<ContainerId>,
    /// Those that have a [`Relocation`](crate::state::Relocation), in any of those states. They do not count either.
    pub moving: IdSet<ContainerId>,
    /// How many of `starting` the runtime has yet to confirm.
    pub placing: usize,
    /// Those of `waiting` that wait only for that number to fall.
    next_in_line: IdSet<ContainerId>,
}

impl Members {
    pub fn count(&self) -> u32 {
        (self.waiting.len() + self.starting.len() + self.running.len()) as u32
    }

    /// Those that would be missed least come first: the least advanced, and among them the newest.
    pub fn by_dispensability(&self) -> impl Iterator<Item = ContainerId> {
        [&self.waiting, &self.starting, &self.running].into_iter().flat_map(|members| members.iter().rev())
    }

    /// All that are not leaving.
    pub fn all(&self) -> impl Iterator<Item = ContainerId> {
        self.by_dispensability().chain(self.draining.iter()).chain(self.moving.iter())
    }

    fn refile(&mut self, id: ContainerId, before: Option<Slot>, after: Option<Slot>) -> IdSet<ContainerId> {
        let is_placing = |slot: Option<Slot>| slot.is_some_and(|slot| slot.state == ContainerState::Placing);
        let mut woken = IdSet::new();
        if let Some(slot) = before {
            self.set_for(slot).remove(&id);
            self.next_in_line.remove(&id);
        }
        if is_placing(before) {
            self.placing -= 1;
            // After the last place it is everybody, since one that is woken may not start.
            match self.placing {
                0 => woken = std::mem::take(&mut self.next_in_line),
                _ => woken.extend(self.next_in_line.pop_first()),
            }
        }
        self.placing += usize::from(is_placing(after));
        after.into_iter().for_each(|slot| self.set_for(slot).insert(id));
        woken
    }

    fn set_for(&mut self, slot: Slot) -> &mut IdSet<ContainerId> {
        match slot.state {
            _ if slot.is_moving => &mut self.moving,
            ContainerState::Waiting => &mut self.waiting,
            ContainerState::Running => &mut self.running,
            ContainerState::Draining => &mut self.draining,
            _ => &mut self.starting,
        }
    }
}

static NO_MEMBERS: Members = Members {
    waiting: IdSet::new(),
    starting: IdSet::new(),
    running: IdSet::new(),
    draining: IdSet::new(),
    moving: IdSet::new(),
    placing: 0,
    next_in_line: IdSet::new(),
};

#[derive(Default)]
pub struct ClusterIndex {
    pub all: IdSet<ContainerId>,
    /// No longer wanted, and perhaps still running.
    pub stopping: IdSet<ContainerId>,
    groups: BTreeMap<Name, Members>,
    /// Groups whose running containers have changed since their followers last looked.
    pub changed_leaders: BTreeSet<Name>,
    /// By group: what dead containers have left to successors that are not bound yet.
    pub inheritances: BTreeMap<Name, Vec<Inheritance>>,
    /// How many of its containers that are neither leaving nor moving are in each zone.
    pub zones: BTreeMap<Zone, u32>,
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

    /// Moves a container from one state to another. `None` is for one that comes or goes. Returns whom that wakes.
    pub fn refile(
        &mut self,
        id: ContainerId,
        group: &Name,
        before: Option<Slot>,
        after: Option<Slot>,
    ) -> IdSet<ContainerId> {
        match (before, after) {
            (None, _) => self.all.insert(id),
            (_, None) => self.all.remove(&id),
            _ => {}
        }
        let is_stopping = |slot: Option<Slot>| slot.is_some_and(|slot| slot.state == ContainerState::Stopping);
        if is_stopping(before) {
            self.stopping.remove(&id);
        }
        self.stopping.extend(is_stopping(after).then_some(id));
        let [before, after] = [before, after].map(|slot| slot.filter(|slot| !slot.state.is_leaving()));
        if before.or(after).is_none() {
            return IdSet::new();
        }
        self.groups.entry(group.clone()).or_default().refile(id, before, after)
    }

    /// For a container that stays, and so holds the cluster to its zone.
    pub fn change_zone(&mut self, before: Option<&Zone>, after: Option<&Zone>) {
        if let Some(zone) = before.filter(|_| before != after)
            && let Some(count) = self.zones.remove(zone).filter(|count| *count > 1)
        {
            self.zones.insert(zone.clone(), count - 1);
        }
        if let Some(zone) = after.filter(|_| before != after) {
            *self.zones.entry(zone.clone()).or_default() += 1;
        }
    }

    pub fn await_turn(&mut self, group: &Name, id: ContainerId) {
        self.groups.entry(group.clone()).or_default().next_in_line.insert(id);
    }

    pub fn forget_empty_groups(&mut self) {
        self.groups.retain(|_, members| members.all().next().is_some());
    }
}
