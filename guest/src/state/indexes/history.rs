//! The history by tenant and configuration.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::EntryId;
use crate::model::Tenant;
use crate::state::records::{Cell, Entry, Table};

#[derive(Default)]
pub struct TenantHistory {
    pub by_age: BTreeSet<EntryId>,
    /// Oldest first.
    pub by_cell: BTreeMap<Cell, Vec<EntryId>>,
}

/// The index of the entries.
#[derive(Default)]
pub struct HistoryIndex {
    pub by_tenant: BTreeMap<Tenant, TenantHistory>,
    pub last: u64,
}

impl HistoryIndex {
    pub fn of(entries: &Table<EntryId, Entry>) -> Self {
        let mut index = Self::default();
        entries.iter().for_each(|(id, entry)| index.add(*id, entry));
        index
    }

    pub fn add(&mut self, id: EntryId, entry: &Entry) {
        let own = self.by_tenant.entry(entry.tenant.clone()).or_default();
        own.by_age.insert(id);
        own.by_cell.entry(entry.cell()).or_default().push(id);
        self.last = id.0;
    }

    pub fn remove(&mut self, id: EntryId, entry: &Entry) {
        let Some(own) = self.by_tenant.get_mut(&entry.tenant) else { return };
        own.by_age.remove(&id);
        let mut alike = own.by_cell.remove(&entry.cell()).unwrap_or_default();
        alike.retain(|other| *other != id);
        own.by_cell.extend((!alike.is_empty()).then(|| (entry.cell(), alike)));
        if own.by_age.is_empty() {
            self.by_tenant.remove(&entry.tenant);
        }
    }

    pub fn alike(&self, entry: &Entry) -> &[EntryId] {
        self.by_tenant.get(&entry.tenant).and_then(|own| own.by_cell.get(&entry.cell())).map_or(&[], Vec::as_slice)
    }
}
