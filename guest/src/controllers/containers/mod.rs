//! Containers, from their bind to their confirmed unplace.

pub mod drain;
pub mod exits;
pub mod liveness;
pub mod metering;
pub mod pressure;
pub mod reconciler;
pub mod requests;
pub mod start;

pub use metering::Metering;
