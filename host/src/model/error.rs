//! Why a request has failed.

use super::contract::Refusal;

/// Why a request got no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unanswered {
    /// This request made the component trap. It changed nothing.
    #[error("{0}")]
    Trapped(String),
    /// The kernel cannot take it now.
    #[error("{0}")]
    Unavailable(String),
}

impl Unanswered {
    pub(crate) fn paused(cause: &str) -> Self {
        Self::Unavailable(format!("changes are refused for now, because {cause}"))
    }
}

/// Why a request has failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is at fault, and changed nothing.
    #[error("{}", .0.message)]
    Refused(Refusal),
    #[error(transparent)]
    Unanswered(#[from] Unanswered),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(crate) fn refused(code: &str, message: String) -> Error {
    Error::Refused(Refusal::new(code, message))
}

pub(crate) fn invalid(message: String) -> Error {
    refused("invalid", message)
}
