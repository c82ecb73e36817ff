//! Runs the scheduler for whatever lacks capacity, and hands its proposals to the applier.
//!
//! All of it goes in bounded steps, and none of it is stored. After a crash, what had not been applied is simply
//! scheduled again.

pub mod lending;
mod plans;
mod preemptors;
mod provisioner;
pub mod rebinding;
pub mod reservations;
mod searches;

pub use provisioner::Provisioner;
