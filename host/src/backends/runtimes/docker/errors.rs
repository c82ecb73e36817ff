//! Turns bollard's errors into the contract's.

use std::io;

use bollard::errors::Error;
use http::StatusCode;

use crate::model::contract::{CallError, CallResult};

/// Carries an error of our transport through bollard.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct TransportError(CallError);

pub fn from_transport(error: CallError) -> Error {
    io::Error::other(TransportError(error)).into()
}

/// `None` unless the engine answered with a failure.
pub fn status(error: &Error) -> Option<u16> {
    if let Error::DockerResponseServerError { status_code, .. } = error { Some(*status_code) } else { None }
}

/// A failure that the engine reports comes in its own words.
pub fn convert(error: Error) -> CallError {
    CallError::unknown(match error {
        Error::DockerResponseServerError { status_code, message } if message.is_empty() => {
            format!("HTTP {}", StatusCode::from_u16(status_code).unwrap_or_default())
        }
        Error::DockerResponseServerError { message, .. } => message.trim_end().to_owned(),
        Error::DockerStreamError { error } => error,
        Error::JsonDataError { .. } | Error::JsonSerdeError { .. } => {
            format!("the engine's answer is not what its API describes: {error}")
        }
        Error::IOError { err } => match err.downcast() {
            Ok(TransportError(error)) => return error,
            Err(error) => format!("the engine's answer broke off: {error}"),
        },
        _ => format!("the engine's answer broke off: {error}"),
    })
}

/// `action` completes "the engine could not".
pub fn failed_to(action: &str) -> impl Fn(Error) -> CallError {
    move |error| match status(&error) {
        Some(_) => CallError::unknown(format!("the engine could not {action}: {}", convert(error).message)),
        None => convert(error),
    }
}

/// `None` if the engine answered with one of these statuses.
pub fn allow<T>(statuses: &[u16], result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if status(&error).is_some_and(|status| statuses.contains(&status)) => Ok(None),
        result => result.map(Some),
    }
}

/// For a call whose failure does not matter, as long as the engine was reached.
pub fn any_status<T>(result: Result<T, Error>) -> CallResult<()> {
    result.err().filter(|error| status(error).is_none()).map_or(Ok(()), |error| Err(convert(error)))
}

/// Engines answer 500 both for a user's mistakes and for passing trouble of their own, so only the text tells.
pub fn classify(error: CallError, is_rejected: bool, permanent_errors: &[&str]) -> CallError {
    let text = error.message.to_lowercase();
    let is_permanent = is_rejected || permanent_errors.iter().any(|phrase| text.contains(phrase));
    if is_permanent { CallError::fatal(error.message) } else { error }
}
