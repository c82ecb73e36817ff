//! Moves containers that wait for a boot, or for room to be freed, to ready room as it appears.

use super::Planner;
use crate::ids::ContainerId;
use crate::ledger::Search;
use crate::manager::Manager;
use crate::resources::Resources;
use crate::work::Budget;

impl Planner {
    pub fn unsettle(&mut self, id: ContainerId, size: &Resources) {
        self.unsettled.entry(size.clone()).or_default().insert(id);
    }

    pub fn settle(&mut self, id: ContainerId, size: &Resources) {
        if let Some(waiting) = self.unsettled.get_mut(size)
            && waiting.remove(&id)
            && waiting.is_empty()
        {
            self.unsettled.remove(size);
        }
    }
}

impl Manager {
    /// Returns whether it moved anything.
    pub fn relocate(&mut self, budget: &mut Budget) -> bool {
        if !self.ledger.gains.ready {
            return false;
        }
        // Largest first, as in a plan.
        let chosen = self
            .planner
            .unsettled
            .iter()
            .rev()
            .find_map(|(size, waiting)| Some((*waiting.first()?, self.ledger.find(Search::READY, size)?)));
        let Some((id, instance)) = chosen else {
            self.ledger.gains.ready = false;
            return false;
        };
        budget.spend(self.planner.unsettled.len());
        self.edit_container(id, |container| container.instance = instance);
        true
    }
}
