//! The exports of right-sizing.

use super::guest::{Guest, Refusable, Trap};
use super::program::Program;
use super::session::Session;
use crate::model::contract::{Goal, HistoryEntry, Offering, Recommendation, SizingEvidence, Trial};

impl Program {
    /// In an instance of its own, so that placement never waits for it.
    pub fn recommend(&self, history: &[Trial], catalog: &[Offering], goal: &Goal) -> Refusable<Recommendation> {
        Guest::new(self)?
            .call(|exports, store| exports.berth_manager_sizing().call_recommend(store, history, catalog, goal))
    }
}

impl Session<'_> {
    pub fn program(&self) -> Program {
        self.guest.program.clone()
    }

    pub fn import_trials(&mut self, tenant: Option<&str>, trials: &[Trial]) -> Refusable<u32> {
        self.guest
            .call(|exports, store| exports.berth_manager_history().call_import_trials(store, self.now, tenant, trials))
    }

    pub fn forget_workload(&mut self, tenant: Option<&str>, workload: &str) -> Refusable<u32> {
        self.guest.call(|exports, store| {
            exports.berth_manager_history().call_forget_workload(store, self.now, tenant, workload)
        })
    }

    pub fn list_history(
        &mut self,
        tenant: Option<&str>,
        workload: Option<&str>,
        after: u64,
        limit: u32,
    ) -> Result<Vec<HistoryEntry>, Trap> {
        self.guest.call(|exports, store| {
            exports.berth_manager_history().call_list_history(store, tenant, workload, after, limit)
        })
    }

    pub fn get_evidence(&mut self, tenant: Option<&str>) -> Refusable<SizingEvidence> {
        self.guest.call(|exports, store| exports.berth_manager_history().call_get_evidence(store, tenant))
    }
}
