//! The warm pool: empty instances that are kept, so that a cluster starts with no boot.

use crate::ids::InstanceId;
use crate::ledger::{Obstacle, Stock};
use crate::manager::Manager;
use crate::work::Budget;

impl Manager {
    /// The pool must not hold on to places under `max_instances` that a cluster is waiting for.
    fn warm_target(&self) -> usize {
        let wanted = self.config.warm_instances;
        if wanted > 0 && self.planner.waits_on(Obstacle::MaxInstances) { 0 } else { wanted }
    }

    pub(super) fn warm_surplus(&self) -> usize {
        self.ledger.warm_instances().saturating_sub(self.warm_target())
    }

    /// Whether using the instance would have the pool launch another.
    pub fn is_needed_warm(&self, id: InstanceId) -> bool {
        self.ledger.is_warm(id) && self.warm_surplus() == 0
    }

    /// Whether the pool needs this instance. If so, it is looked at again once the pool has too many.
    pub(super) fn spare_for_warm_pool(&mut self, id: InstanceId) -> bool {
        let is_needed = self.is_needed_warm(id);
        self.fleet.spared.extend(is_needed.then_some(id));
        is_needed
    }

    /// Comes after planning, so that clusters have first call on the limit. Returns whether there was anything to do.
    pub fn tend_warm_pool(&mut self, budget: &mut Budget) -> bool {
        if self.config.warm_instances == 0 {
            return false;
        }
        budget.spend(1);
        if self.warm_surplus() > 0 {
            return self.fleet.spared.pop_last().map(|id| self.fleet.releasable.insert(id)).is_some();
        }
        if self.ledger.warm_instances() >= self.warm_target()
            || self.market().headroom == 0
            || self.is_warm_pool_paused()
        {
            return false;
        }
        if self.config.max_instances.is_some() && self.planner.waits_on(Obstacle::Unavailable) {
            // That cluster will need its places under the limit as soon as its type is back.
            return false;
        }
        let suits = |offering: &usize| self.config.offerings[*offering].can_be_warm && self.available(*offering) > 0;
        let offering = (0..self.config.offerings.len()).find(suits);
        offering.map(|offering| self.request_instance(offering)).is_some()
    }
}
