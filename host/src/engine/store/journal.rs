//! What a store must do.

use std::sync::Arc;

use anyhow::Result;

use super::reserve::Reserve;
use crate::model::contract::{Event, Millis, StoredRecord};

/// One batch's journal writes.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// In order. `None` deletes the record.
    pub records: Vec<(String, Option<Vec<u8>>)>,
    pub events: Vec<Event>,
    /// The host's own, which the component never sees. `None` deletes one.
    pub facts: Vec<(String, Option<String>)>,
    /// A command among them ends something, so they may use the last of the disk.
    pub ends_things: bool,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.events.is_empty() && self.facts.is_empty()
    }

    pub fn append(&mut self, later: Self) {
        self.records.extend(later.records);
        self.events.extend(later.events);
        self.facts.extend(later.facts);
        self.ends_things |= later.ends_things;
    }
}

/// Which events to read.
#[derive(Clone, Debug, Default)]
pub struct EventQuery {
    pub tenant: Option<String>,
    pub cluster: Option<String>,
    /// The first events after this number; without it, the latest ones.
    pub after: Option<u64>,
    pub limit: u32,
}

/// Durable storage for one manager.
pub trait Store: Send {
    /// Hands over every record, a chunk at a time.
    fn load(&mut self, take: &mut dyn FnMut(&[StoredRecord]) -> Result<()>) -> Result<()>;

    /// Stores all of the writes or none, and returns only once they would survive a loss of power.
    fn commit(&mut self, now: Millis, writes: &Writes) -> Result<()>;

    fn reserve(&self) -> Option<Arc<Reserve>> {
        None
    }
}
