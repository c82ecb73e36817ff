//! Improves on a simulation with the packing search.

mod packer;
mod spread;

pub use packer::Repacking;
