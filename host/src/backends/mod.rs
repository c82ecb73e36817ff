//! Providers, which supply instances, and runtimes, which run containers on them.

pub mod capabilities;
pub mod client;
pub mod files;
pub mod inbox;
mod label;
pub mod logs;
pub mod pair;
mod probe;
mod probe_slots;
pub mod provider;
pub mod providers;
pub mod runtime;
pub mod runtimes;
pub mod vault;
