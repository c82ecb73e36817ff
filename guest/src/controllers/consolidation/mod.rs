//! Empties instances that cost more than they need to, by replacing their containers elsewhere.

pub mod moves;
pub mod pins;
mod reviews;
pub mod yielding;

pub use reviews::{Reviews, hold};
