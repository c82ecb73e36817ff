//! What a cluster, or idle capacity, has cost.

use serde::{Deserialize, Serialize};

use crate::base::Millis;
use crate::model::wit;

/// It is written only when its rate changes, and runs on while the server is down, as the cloud's bill does.
#[derive(Default, Serialize, Deserialize)]
pub struct CostAccount {
    /// Rate times milliseconds, up to `since`.
    pub accrued: u128,
    /// Per hour, in millionths.
    pub rate: u64,
    pub since: Millis,
}

const HOUR: u128 = 3_600_000;

impl CostAccount {
    pub fn accrued_by(&self, now: Millis) -> u128 {
        self.accrued + u128::from(self.rate) * u128::from(now.saturating_sub(self.since))
    }

    pub fn at_rate(&self, rate: u64, now: Millis) -> Self {
        Self { accrued: self.accrued_by(now), rate, since: now }
    }

    pub fn spend(&self, now: Millis) -> wit::Spend {
        wit::Spend { amount: (self.accrued_by(now) / HOUR).try_into().unwrap_or(u64::MAX), per_hour: self.rate }
    }
}
