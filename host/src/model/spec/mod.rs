//! The parts of a spec, as files, the command line and the HTTP API give them, and their conversion to the WIT.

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
