//! A cluster as files, the command line and the HTTP API describe it, and its conversion to the WIT.

mod autoscale;
mod group;
mod liveness;
mod placement;
mod probe;

pub use autoscale::AutoscaleSpec;
pub use group::{DrainSpec, GroupSpec, ScratchSpec};
pub use liveness::LivenessSpec;
pub use placement::{Arch, PlacementSpec, Selectors};
pub use probe::ProbeSpec;
