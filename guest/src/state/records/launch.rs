//! A launch. Its token and parameters stay recorded until its outcome is known, so a repeat is exact.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::base::{InstanceId, Name};
use crate::model::{OfferingKey, Properties};
use crate::state::transient::LaunchTransient;

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub token: Name,
    pub owner: String,
    pub key: OfferingKey,
    pub count: u32,
    pub parameters: Properties,
    /// Provider ids that a listing showed under the token, which the reply must not assign a second time.
    #[serde(default)]
    pub adopted: BTreeSet<String>,
    /// Why it is no longer repeated. It stays until listings show what it launched, or have missed it.
    #[serde(default)]
    pub given_up: Option<String>,
    /// Its instances that have no provider id yet.
    #[serde(skip)]
    pub slots: VecDeque<InstanceId>,
    #[serde(skip)]
    pub transient: LaunchTransient,
}
