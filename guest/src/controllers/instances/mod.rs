//! The instances: launching them, watching over them, and letting them go.

mod adoption;
pub mod disruptions;
mod failing;
pub mod inspection;
pub mod launches;
pub mod lifecycle;
pub mod listing;
pub mod reconciler;
pub mod releases;
