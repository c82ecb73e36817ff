//! Conversions that several views share.

use crate::model::contract::Reason;

/// From millionths of the currency's unit.
pub(crate) fn money(millionths: u64) -> f64 {
    millionths as f64 / 1e6
}

pub(crate) fn split(reason: Option<Reason>) -> (Option<String>, Option<String>) {
    reason.map(|reason| (reason.message, reason.code)).unzip()
}
