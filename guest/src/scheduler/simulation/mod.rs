//! Tries out where pods could go, on top of the ledger's index and without changing it.
//!
//! It works on classes, not on single containers or instances, so a million identical containers cost as much as two.
//! Each ask goes to the best capacity that holds it, and to new instances only after that.

mod bin;
mod fill;
mod overlay;
#[cfg(test)]
mod tests;

pub use bin::{Bin, Origin, new_instances, plan_of, put_in_order};
pub use fill::Placed;
pub use overlay::Simulation;
