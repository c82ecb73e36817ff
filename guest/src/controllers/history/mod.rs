//! What runs and jobs have taken and used: the history that right-sizing learns from.

pub mod entries;
pub mod lifetimes;
pub mod observations;
