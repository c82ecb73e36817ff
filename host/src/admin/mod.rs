//! What works on the settings and the data directory, without a running server.

pub mod backup;
pub mod destroy;
pub mod dry_run;
pub mod shared;
pub mod simulate;
