//! What was spent when. The component keeps only running totals, so they are read each hour, and the differences kept.

mod amounts;
mod ledger;
mod report;

pub(crate) use ledger::Ledger;
pub use report::{Breakdown, CostHistory, CostItem};
