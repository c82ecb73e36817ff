//! The only ways to change the state.

mod clusters;
mod containers;
mod filing;
mod instances;
mod jobs;
mod launches;
mod others;
mod pauses;
mod runs;
mod signals;
mod transient;

pub use clusters::ClusterChange;
pub use containers::{Adoptee, ContainerChange};
pub use instances::InstanceChange;
pub use jobs::JobChange;
pub use launches::LaunchChange;
pub use runs::RunChange;
