//! What the search chooses among, and how much it may lose by it.

use crate::algorithms::packing::prices::{MARGIN, Prices};
use crate::algorithms::packing::problem::Contents;

/// Contents for a bin, to which nothing can be added. In use they are clipped to what is left.
pub struct Candidate {
    pub(super) kind: usize,
    pub(super) contents: Contents,
}

/// How much the bins of a packing may lose in all, if it is to weigh at most `target` with `spent` already gone.
pub fn slack(prices: &Prices, spent: u128, target: u128) -> f64 {
    target.checked_sub(spent).map_or(-1.0, |left| (left as f64 + 1.0) * (1.0 + 10.0 * MARGIN) - 1.0 - prices.bound)
}
