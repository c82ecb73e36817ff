//! What runs containers on an instance.

pub(super) mod bounds;
pub(super) mod containers;
pub mod docker;
pub(super) mod image;

pub(super) mod locks;
pub(super) mod meter;
pub mod process;
pub mod scratch;
pub(super) mod signals;
