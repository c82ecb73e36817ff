//! Takes capacity from others for a cluster that launching cannot help: from lower priorities, and for a tenant within
//! its guarantee, from anyone.
//!
//! Nothing is taken from another tenant that its guarantee covers, so nothing preempts in a cycle. One proposal both
//! evicts the victims and binds to their capacity, so nobody else gets it and a crash cannot part the two.

mod attempt;
pub mod choice;
mod guarantees;
pub mod preemptor;
mod snapshot;

pub use preemptor::Preemptor;
