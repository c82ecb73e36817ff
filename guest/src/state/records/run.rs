//! A run: one container that runs to completion. While it is under way it is a group of one in its cluster.

use serde::{Deserialize, Serialize};

use super::cost::CostAccount;
use crate::base::{Millis, Name};
use crate::model::{Outcome, Properties, Tenant};

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub cluster: Name,
    #[serde(default, skip_serializing_if = "Tenant::is_default")]
    pub tenant: Tenant,
    pub is_ephemeral: bool,
    pub timeout: Option<Millis>,
    pub annotations: Properties,
    pub created_at: Millis,
    /// Without them, it starts at most once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<Box<Retries>>,
    /// When it first had an instance, which may have been booting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bound_at: Option<Millis>,
    /// `None` if it has used an instance with no price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<CostAccount>,
    /// Its present attempt's container, and when that was placed.
    pub started: Option<(String, Millis)>,
    pub ended: Option<(Outcome, Millis)>,
    /// Its container is gone too, so the runtime has saved what it could.
    pub is_over: bool,
    /// An outside scheduler has placed it.
    #[serde(skip)]
    pub is_placement: bool,
    /// The state that the last event told of.
    #[serde(skip)]
    pub announced: &'static str,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Retries {
    pub allowed: u32,
    pub failures: u32,
    /// Attempts that ended through no fault of their own.
    pub interruptions: u32,
    /// The containers of the earlier attempts, and when they were placed.
    pub earlier: Vec<(String, Millis)>,
}
