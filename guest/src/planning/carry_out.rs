//! Turns bins into reservations and launches. The world may have moved on since they were drawn up,
//! so every step is checked again.

use std::collections::VecDeque;

use super::Demand;
use crate::containers::Choice;
use crate::ids::InstanceId;
use crate::ledger::{Bin, Origin};
use crate::manager::Manager;
use crate::work::Budget;

impl Manager {
    /// Leaves in `bins` what the budget does not reach.
    pub(super) fn carry_out(&mut self, demands: &mut [Demand], bins: &mut VecDeque<Bin>, budget: &mut Budget) {
        let mut rechecked = false;
        while let Some(bin) = bins.front_mut() {
            if !rechecked && bin.offering().is_some() {
                self.use_room_that_appeared(demands, budget);
                rechecked = true;
            }
            if !budget.remains() {
                return;
            }
            budget.spend(1);
            let is_launch = bin.offering().is_some();
            let wanting =
                bin.contents.iter().map(|(index, _)| &demands[*index]).filter(|demand| self.still_wanted(demand) > 0);
            let mut causes = wanting.filter(|demand| !is_launch || self.launch_allowance(&demand.cluster) != Some(0));
            let is_needed = bin.copies > 0 && causes.next().is_some();
            let Some(instance) = is_needed.then(|| self.instance_for(bin)).flatten() else {
                bins.pop_front();
                continue;
            };
            bin.copies -= 1;
            let mut clusters = bin.contents.iter().map(|(index, _)| &demands[*index].cluster).filter(|_| is_launch);
            if let Some(job) = clusters.find(|cluster| self.launch_allowance(cluster).is_some_and(|left| left > 0)) {
                self.charge_launch(job, instance);
            }
            let choice = if is_launch { Choice::Launch } else { self.choice_of(instance) };
            for (index, each) in &bin.contents {
                let demand = &mut demands[*index];
                (0..self.still_wanted(demand).min(*each)).for_each(|_| self.meet(demand, instance, choice, budget));
            }
        }
    }

    /// Taking containers out of the plan this way trims its last, emptiest bins.
    fn use_room_that_appeared(&mut self, demands: &mut [Demand], budget: &mut Budget) {
        for demand in demands {
            while budget.remains()
                && self.still_wanted(demand) > 0
                && let Some(instance) = self.ledger.find_any(&demand.want, &self.market())
            {
                self.meet(demand, instance, self.choice_of(instance), budget);
            }
        }
    }

    fn instance_for(&mut self, bin: &Bin) -> Option<InstanceId> {
        match bin.origin {
            Origin::Existing(ref site) => self.ledger.member_like(&site.class),
            Origin::New(offering) => {
                let market = self.market();
                let allowed = market.launchable(offering) > 0;
                (allowed && market.offerings[offering].room.fits(&bin.load)).then(|| self.request_instance(offering))
            }
        }
    }

    fn choice_of(&self, instance: InstanceId) -> Choice {
        if self.records.instances[&instance].is_ready() { Choice::Existing } else { Choice::Ordered }
    }

    fn still_wanted(&self, demand: &Demand) -> u32 {
        if demand.count == 0 || !self.is_current(&demand.cluster, demand.revision) || self.is_memory_full() {
            return 0;
        }
        let lacking = self.shortfall(&demand.cluster, &demand.group);
        demand.count.min(lacking).min(self.quota_room(&demand.cluster, &demand.want.size))
    }

    fn meet(&mut self, demand: &mut Demand, instance: InstanceId, choice: Choice, budget: &mut Budget) {
        self.reserve(&demand.cluster, &demand.group, instance, choice);
        demand.count -= 1;
        budget.spend(1);
    }
}
