//! Outside schedulers. They choose instances, and the filter and the tenants' quotas still decide.

pub mod frameworks;
mod offers;
pub mod transactions;

pub use offers::{Offers, OpenOffer};
