//! What the host does for outside schedulers: it holds them to their tenants' grants, and lets them wait for news.

mod frameworks;
mod snapshot;
mod transaction;

pub use frameworks::{Framework, FrameworkSpec, Offer};
pub use snapshot::Snapshot;
pub use transaction::{Receipt, TransactionSpec};
