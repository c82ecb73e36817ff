//! Says why things are where they are, and what they wait for. Reasons are worked out when they are asked for, so
//! they cannot go stale.

pub mod clusters;
pub mod containers;
pub mod instances;
pub mod limits;
pub mod placement;
