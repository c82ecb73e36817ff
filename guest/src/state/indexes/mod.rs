//! What is derived from the records, so that no question has to scan them.

mod cluster;
mod counts;
mod fleet;
mod history;
mod ports;
mod retention;
mod tenants;

pub use cluster::{ClusterIndex, Members, Slot};
pub use counts::Counts;
pub use fleet::FleetIndex;
pub use history::HistoryIndex;
pub use ports::Ports;
pub use retention::{Retained, Retention};
pub use tenants::TenantIndex;
