//! What is stored of a schedule, as one of the host's facts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::spec::ScheduleSpec;
use crate::engine::store::SqliteStore;
use crate::model::contract::{Event, Millis};
use crate::util::digest::Digest;

pub const PREFIX: &str = "schedule/";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub spec: ScheduleSpec,
    pub tenant: String,
    /// A tenant's token has stored it, so each slot is held to that tenant's grants.
    pub is_restricted: bool,
    /// What its files are stored under.
    pub uploads: Vec<Digest>,
    pub is_paused: bool,
    /// No slot up to this time is still to run.
    pub settled_until: Millis,
    /// Stored before it is submitted, so that a crash neither loses the slot nor repeats it.
    pub pending: Option<Slot>,
    pub last: Option<String>,
    /// An event has said that `last` holds up a slot.
    pub is_overdue: bool,
    pub error: Option<String>,
    /// The latest restore from a backup that it has seen.
    pub restore: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Slot {
    /// Of its run or job.
    pub name: String,
    pub at: Millis,
}

impl Record {
    pub fn event(&self, code: &str, message: String) -> Event {
        let (cluster, tenant) = (self.spec.run.as_ref().map(|run| run.cluster.clone()), Some(self.tenant.clone()));
        Event { at: 0, code: code.to_owned(), cluster, tenant, message, extensions: Vec::new() }
    }
}

pub fn load_all(store: &SqliteStore) -> Result<BTreeMap<String, Record>> {
    let read = |(name, text): (String, String)| {
        // The parser's error could quote a secret.
        let record = serde_json::from_str(&text).ok();
        record
            .with_context(|| format!("cannot read the schedule {name}; has a newer Berth stored it?"))
            .map(|record| (name, record))
    };
    store.facts_under(PREFIX)?.into_iter().map(read).collect()
}

pub fn uploads_of_all(store: &SqliteStore) -> Result<Vec<Digest>> {
    Ok(load_all(store)?.into_values().flat_map(|record| record.uploads).collect())
}

pub fn forget_all(store: &mut SqliteStore) -> Result<()> {
    store.facts_under(PREFIX)?.iter().try_for_each(|(name, _)| store.forget_fact(&format!("{PREFIX}{name}")))
}
