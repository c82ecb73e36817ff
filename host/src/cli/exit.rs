//! How a command ends.

pub const EXIT_USAGE: u8 = 2;

/// The request stands, but we stopped waiting for it.
pub const EXIT_UNFINISHED: u8 = 3;

/// A mistake in the arguments that the grammar cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);
