//! How long containers are expected to stay.

use crate::base::Millis;

/// A service is taken to be this much older than it is, since it is meant to outlast runs and tasks.
pub const SERVICE_HEAD_START: Millis = 12 * 3_600_000;

/// Of one container, or of the one that stays longest among several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenure {
    /// The earliest start of those whose end is unknown. Each is expected to run for as long again as it has.
    since: i64,
    /// The latest end of the others.
    until: i64,
}

impl Tenure {
    pub const NONE: Self = Self { since: i64::MAX, until: 0 };

    pub fn since(start: Millis, is_service: bool) -> Self {
        Self { since: start as i64 - if is_service { SERVICE_HEAD_START as i64 } else { 0 }, ..Self::NONE }
    }

    pub fn until(end: Millis) -> Self {
        Self { until: end as i64, ..Self::NONE }
    }

    pub fn and(self, other: Self) -> Self {
        Self { since: self.since.min(other.since), until: self.until.max(other.until) }
    }

    pub fn left(self, now: Millis) -> Millis {
        (now as i64).saturating_sub(self.since).max(self.until.saturating_sub(now as i64)).max(0) as Millis
    }
}
