//! The error for a plugin that goes past what it is granted.

use wasmtime::Result;

/// Completes "the plugin was stopped: ".
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Violation(String);

pub fn stop<T>(cause: String) -> Result<T> {
    Err(Violation(cause).into())
}
