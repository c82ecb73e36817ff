//! What can go wrong with a call.

use berth_guest::wit::{CallError, ErrorKind};

use super::Millis;

/// What becomes of one call.
#[derive(Clone, Debug, Default)]
pub struct Fate {
    /// Until it reaches the cloud. It does so even if the manager crashes meanwhile.
    pub there: Millis,
    /// Until its answer is back.
    pub back: Millis,
    /// Answered with this, and without effect.
    pub refusal: Option<CallError>,
    /// It has its effect, and the answer never comes.
    pub loses_answer: bool,
}

impl Fate {
    pub fn taking(time: Millis) -> Self {
        Self { there: time, ..Self::default() }
    }

    pub fn refused(error: CallError) -> Self {
        Self { refusal: Some(error), ..Self::default() }
    }

    pub fn answer_lost() -> Self {
        Self { loses_answer: true, ..Self::default() }
    }

    /// No effect and no answer.
    pub fn hanging() -> Self {
        Self { loses_answer: true, ..Self::refused(unknown("")) }
    }
}

pub fn error(kind: ErrorKind, message: &str) -> CallError {
    CallError { kind, message: message.to_owned(), retry_after: 0 }
}

/// The call may or may not have had its effect.
pub fn unknown(message: &str) -> CallError {
    error(ErrorKind::Unknown, message)
}

pub fn fatal(message: &str) -> CallError {
    error(ErrorKind::Fatal, message)
}

pub fn throttled(message: &str, retry_after: Millis) -> CallError {
    CallError { retry_after, ..error(ErrorKind::Throttled, message) }
}
