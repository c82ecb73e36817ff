//! Who is asking, and what they may see and do.

pub mod caller;
mod grants;
pub mod limits;
mod role;

pub use caller::{AuditEntry, Caller, Owned};
pub use limits::RateLimited;
pub use role::Role;
