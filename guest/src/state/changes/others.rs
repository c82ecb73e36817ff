//! Changes to the records that only one controller writes: frameworks, costs, savings, the history and restores.

use crate::base::{EntryId, InstanceId, Name};
use crate::state::records::{CostAccount, Entry, Framework, Observation, Restore, Saving};
use crate::state::store::State;

impl State {
    pub fn put_framework(&mut self, name: Name, framework: Framework) {
        self.records.frameworks.insert(name, framework);
    }

    pub fn remove_framework(&mut self, name: &Name) {
        self.records.frameworks.remove(name);
    }

    pub fn put_account(&mut self, name: Name, account: CostAccount) {
        self.records.accounts.insert(name, account);
    }

    pub fn remove_account(&mut self, name: &Name) -> CostAccount {
        self.records.accounts.remove(name)
    }

    pub fn add_saving(&mut self, instance: InstanceId, saving: Saving) {
        self.change_saved(|rate| rate + saving.rate);
        self.records.savings.insert(instance, saving);
    }

    pub fn end_saving(&mut self, instance: InstanceId) {
        let saving = self.records.savings.remove(&instance);
        self.change_saved(|rate| rate.saturating_sub(saving.rate));
    }

    fn change_saved(&mut self, rate: impl FnOnce(u64) -> u64) {
        let saved = self.records.saved.edit_or_default();
        *saved = CostAccount { accrued: saved.accrued_by(self.now), rate: rate(saved.rate), since: self.now };
    }

    pub fn add_history(&mut self, entry: Entry) {
        let id = EntryId(self.history_index.last + 1);
        self.history_index.add(id, &entry);
        self.records.history.insert(id, entry);
    }

    pub fn remove_history(&mut self, id: EntryId) {
        self.history_index.remove(id, &self.records.history.remove(&id));
    }

    /// It is stored only if more than the time of its survey has changed.
    pub fn put_observation(&mut self, key: &Name, mut observation: Observation) {
        let known = self.records.observations.get(key);
        let surveyed = std::mem::replace(&mut observation.surveyed, known.map_or((0, 0), |known| known.surveyed));
        if known != Some(&observation) {
            self.records.observations.insert(key.clone(), observation);
        }
        self.records.observations.edit_unstored(key).surveyed = surveyed;
    }

    pub fn remove_observation(&mut self, key: &Name) -> Observation {
        self.records.observations.remove(key)
    }

    pub fn put_restore(&mut self, restore: Restore) {
        self.records.restore.insert((), restore);
    }
}
