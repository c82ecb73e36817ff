//! Gives memory back to those who requested it: best-effort containers go first, then burstable ones that are above
//! their request. CPUs need no evictions, since the runtime shares them out by request.

use std::cmp::Reverse;

use crate::containers::{Blame, Container, NO_EXIT};
use crate::ids::{ContainerId, InstanceId};
use crate::manager::Manager;
use crate::work::Work;

/// An instance is under pressure when less than this part of its memory is unused.
const FREE_PART: u64 = 20;

impl Manager {
    /// A container that holds a request is starting here.
    pub fn reclaim_spare_room(&mut self, instance: InstanceId) {
        if self.metering.close.contains(&instance) {
            self.agenda.push(Work::Pressure(instance));
        }
    }

    pub(super) fn evict_started(&mut self, id: ContainerId, cause: &str) {
        let container = &self.records.containers[&id];
        let (message, cluster) = (format!("container {} is {cause}", container.name), container.cluster.clone());
        let is_best_effort = container.is_best_effort();
        self.log_event("container-evicted", Some(&cluster), message);
        if is_best_effort {
            self.expel(id, "evicted", cause);
        } else {
            // It is at fault, so it backs off, and a task uses up a retry.
            self.bury(id, format!("was {cause}"), NO_EXIT, Blame::Pressure);
        }
    }

    pub fn relieve(&mut self, instance: InstanceId) {
        let Some(capacity) = self.ledger.standing(instance).map(|standing| standing.capacity.memory) else { return };
        let now = self.now;
        let used = |container: &Container| container.fresh_usage(now).map_or(0, |usage| usage.latest.memory);
        let needed = |container: &Container| container.allowance(now, |usage| usage.latest.clone()).memory;
        loop {
            let sum =
                |of: &dyn Fn(&Container) -> u64| self.containers_at(instance).map(|(_, each)| of(each)).sum::<u64>();
            let is_pressed = sum(&used) > capacity - capacity / FREE_PART;
            if !is_pressed && sum(&needed) <= capacity {
                return;
            }
            let is_fair_game = |(_, container): &(ContainerId, &Container)| {
                container.is_best_effort()
                    || is_pressed && container.limits.is_some() && used(container) > container.size.memory
            };
            let first = self.containers_at(instance).filter(is_fair_game).min_by_key(|(id, container)| {
                let priority = self.records.clusters[&container.cluster].terms.priority;
                let excess = used(container).saturating_sub(container.size.memory);
                (!container.is_best_effort(), priority, Reverse((excess, *id)))
            });
            let Some((id, container)) = first else { return };
            let is_best_effort = container.is_best_effort();
            let cause = match (is_pressed, is_best_effort) {
                (false, _) => "evicted, because the room that it borrowed is needed",
                (true, true) => "evicted, because its instance is short of memory",
                (true, false) => "evicted, because its instance is short of memory and it uses more than it requested",
            };
            self.evict_started(id, cause);
            if is_pressed {
                self.records.instances.edit_unstored(&instance).pressed_at = Some(now);
            }
        }
    }
}
