//! What runs containers on an instance.

mod bounds;
mod containers;
pub mod docker;
mod meter;
pub mod process;
pub mod scratch;
mod signals;
