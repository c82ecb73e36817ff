//! Who waits for the scheduler. None of it is stored: after a restart, whoever lacks capacity joins again.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::reservation::{Reservation, ReservationBackoff};
use crate::base::{ContainerId, IdMap, IdSet, InstanceId, Millis, Name};
use crate::model::{Ask, Obstacle};

#[derive(Default)]
pub struct SchedulingQueue {
    /// Clusters for the next cycle.
    pending: BTreeSet<Name>,
    /// Clusters that found no capacity. They cost nothing until the ledger gains some.
    blocked: BTreeMap<Name, Obstacle>,
    /// The clusters of the plans under way, each with the revision that is being planned for.
    in_plan: BTreeMap<Name, u64>,
    /// Blocked clusters that a cycle has left out, because they were in a plan.
    passed_over: BTreeSet<Name>,
    /// Something other than capacity has changed for the blocked clusters.
    is_outdated: bool,
    reservations: Vec<Reservation>,
    pub backoff: ReservationBackoff,
    /// Pods that are bound to capacity which is not ready, and would rather have some that is.
    movable: BTreeMap<Rc<Ask>, IdSet<ContainerId>>,
    asks_of_movable: IdMap<ContainerId, Rc<Ask>>,
    /// Clusters whose best-effort groups may lack containers.
    pub best_effort: BTreeSet<Name>,
    /// When spare capacity may next be looked for.
    pub next_spare_search: Millis,
    /// What was launched for moves that have lately been given up.
    pub given_back: Vec<InstanceId>,
}

impl SchedulingQueue {
    pub fn push(&mut self, cluster: &Name) {
        if !self.blocked.contains_key(cluster) {
            self.pending.insert(cluster.clone());
        }
    }

    /// Drops what was concluded about a cluster whose needs have changed.
    pub fn forget(&mut self, cluster: &Name) {
        self.blocked.remove(cluster);
        if let Some(index) = self.reservations.iter().position(|reservation| reservation.cluster == *cluster) {
            self.reservations.remove(index);
            self.retry_blocked();
        }
    }

    pub fn retry_blocked(&mut self) {
        self.is_outdated = true;
    }

    /// Whether a cycle would find anything to do.
    pub fn has_news(&self, has_gained: bool) -> bool {
        !self.pending.is_empty() || (has_gained || self.is_outdated) && !self.blocked.is_empty()
    }

    /// New capacity waits for a blocked cluster that is in a plan, or others would get its share.
    pub fn should_wait_for_a_plan(&self) -> bool {
        self.pending.is_empty() && self.in_plan.keys().any(|name| self.blocked.contains_key(name))
    }

    /// The clusters for a cycle, and whether the blocked ones are among them.
    pub fn take_pending(&mut self, has_gained: bool) -> (BTreeSet<Name>, bool) {
        let mut names = std::mem::take(&mut self.pending);
        let retries_blocked = std::mem::take(&mut self.is_outdated) || has_gained;
        names.extend(self.blocked.keys().filter(|_| retries_blocked).cloned());
        (names, retries_blocked)
    }

    /// Returns whether the cluster is in a plan at this revision, so that a cycle must leave it out.
    pub fn pass_over(&mut self, cluster: &Name, revision: u64) -> bool {
        let is_in_plan = self.in_plan.get(cluster) == Some(&revision);
        self.passed_over.extend(is_in_plan.then(|| cluster.clone()));
        is_in_plan
    }

    pub fn set_obstacle(&mut self, cluster: &Name, obstacle: Option<Obstacle>) {
        match obstacle {
            Some(obstacle) => self.blocked.insert(cluster.clone(), obstacle),
            None => self.blocked.remove(cluster),
        };
    }

    pub fn obstacle(&self, cluster: &Name) -> Option<Obstacle> {
        self.blocked.get(cluster).copied()
    }

    pub fn blocked(&self) -> impl Iterator<Item = (&Name, Obstacle)> {
        self.blocked.iter().map(|(name, obstacle)| (name, *obstacle))
    }

    pub fn anyone_waits_on(&self, obstacle: Obstacle) -> bool {
        self.blocked.values().any(|waited_on| *waited_on == obstacle)
    }

    pub fn is_in_plan(&self, cluster: &Name) -> bool {
        self.in_plan.contains_key(cluster)
    }

    pub fn enter_plan(&mut self, cluster: Name, revision: u64) {
        self.in_plan.insert(cluster, revision);
    }

    pub fn leave_plan(&mut self, cluster: &Name, revision: u64) {
        if self.in_plan.get(cluster) == Some(&revision) {
            self.in_plan.remove(cluster);
        }
        if self.passed_over.remove(cluster) {
            // Its reservation stays. Ending that would retry everybody, and the next plan would be passed over in turn.
            self.blocked.remove(cluster);
        }
    }

    pub fn reservations(&self) -> &[Reservation] {
        &self.reservations
    }

    /// Returns those that there were.
    pub fn replace_reservations(&mut self, reservations: Vec<Reservation>) -> Vec<Reservation> {
        std::mem::replace(&mut self.reservations, reservations)
    }

    pub fn movable(&self) -> &BTreeMap<Rc<Ask>, IdSet<ContainerId>> {
        &self.movable
    }

    pub fn add_movable(&mut self, id: ContainerId, ask: &Ask) {
        self.remove_movable(id);
        let ask = self.movable.get_key_value(ask).map_or_else(|| ask.clone().into(), |(shared, _)| shared.clone());
        self.movable.entry(ask.clone()).or_default().insert(id);
        self.asks_of_movable.insert(id, ask);
    }

    pub fn remove_movable(&mut self, id: ContainerId) {
        if let Some(ask) = self.asks_of_movable.remove(&id)
            && let Some(waiting) = self.movable.get_mut(&ask)
        {
            waiting.remove(&id);
            if waiting.is_empty() {
                self.movable.remove(&ask);
            }
        }
    }
}
