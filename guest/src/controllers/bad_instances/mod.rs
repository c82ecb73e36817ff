//! Tells a bad instance from a bad command.
//!
//! When a group keeps failing on one instance, that is closed, and the next container is tried elsewhere. If it does
//! well there, the instance is unhealthy, and is replaced. If not, the instance is opened again. A cluster has one such
//! trial at a time, so a command that fails everywhere buys one instance at most. Only the verdict is stored.

pub mod trials;
pub mod verdicts;

pub use trials::{Blame, SETTLED_AFTER};
