//! A run: one container that runs to completion. While it is under way it is a group of one in its cluster.

use serde::{Deserialize, Serialize};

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
    /// Its container's name, and when that was placed.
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
