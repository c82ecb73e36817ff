//! Decides which clusters are admitted, and gives a first answer to where their pods go.

mod cycle;
mod pending;
mod queues;
mod reserving;
mod search;
mod step;

pub use cycle::{Cycle, InFlight};
pub use pending::Pending;
pub use search::AdmissionSearch;
pub use step::Decision;
