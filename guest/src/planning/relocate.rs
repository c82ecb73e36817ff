//! Moves pods that wait for a boot, or for room to be freed, to ready room as it appears.

use super::Planner;
use crate::constraints::Want;
use crate::containers::{Choice, Fit};
use crate::ids::ContainerId;
use crate::ledger::Search;
use crate::manager::Manager;
use crate::work::Budget;

impl Planner {
    pub fn unsettle(&mut self, id: ContainerId, want: Want) {
        self.settle(id);
        self.unsettled.entry(want.clone()).or_default().insert(id);
        self.unsettled_wants.insert(id, want);
    }

    pub fn settle(&mut self, id: ContainerId) {
        if let Some(want) = self.unsettled_wants.remove(&id)
            && let Some(waiting) = self.unsettled.get_mut(&want)
            && waiting.remove(&id)
            && waiting.is_empty()
        {
            self.unsettled.remove(&want);
        }
    }
}

impl Manager {
    /// Returns whether there was anything to do.
    pub fn relocate(&mut self, budget: &mut Budget) -> bool {
        if !self.ledger.gains.ready {
            return false;
        }
        let market = self.market();
        // Largest first, as in a plan.
        let mut unsettled = self.planner.unsettled.iter().rev();
        let chosen = unsettled.find_map(|(want, waiting)| {
            Some((
                want,
                *waiting.first()?,
                self.ledger.find(Search::READY, &self.outside_holds(want.clone()), &market)?,
            ))
        });
        let Some((filed, id, instance)) = chosen else {
            self.ledger.gains.ready = false;
            return false;
        };
        budget.spend(self.planner.unsettled.len());
        let want = self.want_of(&self.records.containers[&id]);
        if want != *filed {
            // Its cluster has found a zone since.
            self.planner.unsettle(id, want);
            return true;
        }
        if let Fit::Never(resource, amount) = self.fit_on(instance, id, &want) {
            self.ledger.strand(instance, &resource, amount);
            return true;
        }
        for member in self.pod_of(id) {
            self.edit_container(member, |container| (container.instance, container.choice) = (instance, Choice::Moved));
        }
        true
    }
}
