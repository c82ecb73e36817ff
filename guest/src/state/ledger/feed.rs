//! The order in which instances last changed, for whoever follows the ledger. It is kept only once somebody does.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use crate::base::InstanceId;

/// How many instances that are gone it remembers.
const MOST_REMOVED: usize = 100_000;

#[derive(Default)]
pub struct Feed {
    pub version: u64,
    /// Whoever has seen less than this may have missed a removal.
    pub horizon: u64,
    by_version: BTreeMap<u64, InstanceId>,
    versions: FxHashMap<InstanceId, u64>,
    removed: VecDeque<InstanceId>,
}

impl Feed {
    pub fn touch(&mut self, instance: InstanceId) {
        self.version += 1;
        self.versions.insert(instance, self.version).into_iter().for_each(|old| _ = self.by_version.remove(&old));
        self.by_version.insert(self.version, instance);
    }

    pub fn note_removal(&mut self, instance: InstanceId) {
        self.removed.push_back(instance);
        if self.removed.len() > MOST_REMOVED
            && let Some(version) = self.removed.pop_front().and_then(|oldest| self.versions.remove(&oldest))
        {
            self.by_version.remove(&version);
            self.horizon = version;
        }
    }

    /// Each instance once, with the version of its latest change.
    pub fn after(&self, version: u64) -> impl Iterator<Item = (u64, InstanceId)> {
        self.by_version.range(version.saturating_add(1)..).map(|(version, instance)| (*version, *instance))
    }
}
