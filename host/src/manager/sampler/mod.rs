//! Measures the groups that the component watches. What to make of a sample is the component's business.

mod groups;
mod instances;
mod sample;
mod usage;

pub use groups::{check, push, run};
pub use instances::watch_usage;
