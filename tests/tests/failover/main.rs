//! Servers that share a real PostgreSQL, judged by the books of a cloud that outlives them.
//!
//! Needs Linux, bash, `openssl`, and PostgreSQL's programs in `BERTH_TEST_POSTGRES`.

mod campaign;
mod database;
mod rig;
mod stores;
mod takeover;
mod wire;
