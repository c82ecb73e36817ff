//! What has been observed and is safe to forget. None of it is stored, so downtime never counts against anything.

mod cluster;
mod container;
mod failures;
mod fleet;

pub use cluster::{ClusterTransient, Peak, Samples};
pub use container::{ContainerTransient, FailedCheck, Health, Usage};
pub use failures::{FailureTracker, STRIKES, Subject, Trial};
pub use fleet::{
    Availability, InstanceTransient, LaunchTransient, Listings, PartialListing, PoolListings, Releases, Review,
};
