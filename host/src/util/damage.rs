//! The error for a stored file that is damaged.

/// The context of every error that shows damage.
#[derive(Debug, thiserror::Error)]
#[error("it is damaged")]
pub struct Damaged;
