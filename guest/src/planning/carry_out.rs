//! Turns a draft into reservations and launches. The world may have moved on since it was drawn up,
//! so every step is checked again.

use std::collections::VecDeque;

use super::Demand;
use crate::ids::{InstanceId, Name};
use crate::ledger::{Bin, Origin};
use crate::manager::Manager;
use crate::work::Budget;

pub struct CarryingOut {
    clusters: Vec<Name>,
    /// With the counts that the bins still hold.
    demands: Vec<Demand>,
    bins: VecDeque<Bin>,
}

impl CarryingOut {
    pub(super) fn new(clusters: Vec<Name>, mut demands: Vec<Demand>, bins: Vec<Bin>) -> Self {
        demands.iter_mut().for_each(|demand| demand.count = 0);
        for bin in &bins {
            bin.contents.iter().for_each(|(index, each)| demands[*index].count += each * bin.copies);
        }
        Self { clusters, demands, bins: bins.into() }
    }
}

impl Manager {
    /// Returns what is left when the budget runs out.
    pub(super) fn carry_out(&mut self, mut plan: CarryingOut, budget: &mut Budget) -> Option<CarryingOut> {
        let mut rechecked = false;
        while let Some(bin) = plan.bins.front_mut() {
            if !rechecked && matches!(bin.origin, Origin::New(_)) {
                self.use_room_that_appeared(&mut plan.demands, budget);
                rechecked = true;
            }
            if !budget.remains() {
                return Some(plan);
            }
            budget.spend(1);
            let is_needed = bin.contents.iter().any(|(index, _)| self.still_wanted(&plan.demands[*index]) > 0);
            let instance = if is_needed && bin.copies > 0 { self.instance_for(&bin.origin) } else { None };
            let Some(instance) = instance else {
                plan.bins.pop_front();
                continue;
            };
            bin.copies -= 1;
            for (index, each) in &bin.contents {
                let demand = &mut plan.demands[*index];
                (0..self.still_wanted(demand).min(*each)).for_each(|_| self.meet(demand, instance, budget));
            }
        }
        // Whatever the checks dropped goes into the next plan.
        for cluster in &plan.clusters {
            if self.lacks_room(cluster) {
                self.planner.consider(cluster);
            }
        }
        None
    }

    /// Taking containers out of the plan this way trims its last, emptiest bins.
    fn use_room_that_appeared(&mut self, demands: &mut [Demand], budget: &mut Budget) {
        for demand in demands {
            while budget.remains()
                && self.still_wanted(demand) > 0
                && let Some(instance) = self.ledger.find_any(&demand.size)
            {
                self.meet(demand, instance, budget);
            }
        }
    }

    fn instance_for(&mut self, origin: &Origin) -> Option<InstanceId> {
        match *origin {
            Origin::Existing(ref class) => self.ledger.member_of(class),
            Origin::New(offering) => {
                let allowed = self.available(offering) > 0 && self.config.headroom(self.records.instances.len()) > 0;
                allowed.then(|| self.request_instance(offering))
            }
        }
    }

    fn still_wanted(&self, demand: &Demand) -> u32 {
        if demand.count == 0 || !self.is_current(&demand.cluster, demand.revision) {
            return 0;
        }
        demand.count.min(self.shortfall(&demand.cluster, &demand.group))
    }

    fn meet(&mut self, demand: &mut Demand, instance: InstanceId, budget: &mut Budget) {
        self.reserve(&demand.cluster, &demand.group, instance);
        demand.count -= 1;
        budget.spend(1);
    }
}
