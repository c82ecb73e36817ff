//! Where instances come from.

pub mod conformance;
pub mod ec2;
pub mod exec;
pub mod kubernetes;
pub mod machines;
mod notices;
pub mod sim;
pub mod wasm;
