//! Facts that follow from the state, and that more than one layer asks for.

mod clusters;
mod containers;
mod fleet;
mod memory;
mod moves;
mod sharing;
