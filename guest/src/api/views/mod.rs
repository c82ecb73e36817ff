//! The state as users see it.

pub mod census;
pub mod clusters;
pub mod consolidation;
pub mod containers;
pub mod fleet;
pub mod groups;
pub mod history;
pub mod jobs;
pub mod outside;
pub mod plans;
pub mod runs;
pub mod tenants;
