//! Arguments, and the groups of flags that commands share.

pub mod clusters;
mod container;
mod description;
pub mod fleet;
pub mod names;
mod placement;
pub mod requirements;
mod service;
pub mod spark;

pub use container::Container;
pub use description::Description;
pub use placement::Placement;
pub use service::ServiceFlags;
