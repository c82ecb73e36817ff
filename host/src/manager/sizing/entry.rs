//! A server's history, as the HTTP API has it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::PastRun;
use crate::model::contract::HistoryEntry;
use crate::model::units::{Resources, timestamp};

/// A past run, as the history has it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HistoryEntry")]
pub struct Entry {
    pub number: u64,
    pub tenant: String,
    #[serde(flatten)]
    pub run: PastRun,
    pub at: String,
    /// The run or job. `None` if it was imported.
    pub source: Option<String>,
    /// Of one container.
    pub requested: Resources,
    /// The most that one was measured to use.
    pub peak: Resources,
    /// The most containers of other work on its instances.
    pub neighbours: u32,
    /// Up to ten of the tenant's own clusters among that work.
    pub shared_with: Vec<String>,
    /// Why it is not used to predict.
    pub unused_because: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HistoryImport")]
pub struct Import {
    pub tenant: Option<String>,
    pub runs: Vec<PastRun>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    pub added: u32,
    /// Imported before.
    pub skipped: u32,
}

impl From<HistoryEntry> for Entry {
    fn from(entry: HistoryEntry) -> Self {
        Self {
            number: entry.number,
            tenant: entry.tenant,
            run: entry.trial.into(),
            at: timestamp(entry.at),
            source: entry.source,
            requested: entry.requested.into(),
            peak: entry.peak.into(),
            neighbours: entry.neighbours,
            shared_with: entry.shared_with,
            unused_because: entry.unused_because,
        }
    }
}
