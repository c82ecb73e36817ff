//! How a handler's types describe it in the OpenAPI document.

mod operation;
pub mod schemas;

pub use operation::{Describe, DescribeHandler, Operation};
