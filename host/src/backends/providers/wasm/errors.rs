//! Turns a plugin's failures, and its being stopped, into errors that a person can act on.

use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use super::bindings::types;
use super::grants::Grants;
use super::instance::MOST_HANDLES;
use super::violation::Violation;
use crate::model::contract::{CallError, ErrorKind};

/// How much of a stopped plugin's output goes into the error. The log has more.
const LAST_LINES: usize = 5;

/// For one call.
pub struct Explainer<'a> {
    pub grants: &'a Grants,
    pub looked_for_folders: bool,
}

impl Explainer<'_> {
    pub fn failed(&self, error: &types::CallError) -> CallError {
        let message = self.grants.scrub(&error.message);
        match error.kind {
            types::ErrorKind::Throttled(retry_after) => CallError::throttled(message, retry_after),
            types::ErrorKind::NoCapacity => CallError::new(ErrorKind::NoCapacity, message),
            types::ErrorKind::NotFound => CallError::new(ErrorKind::NotFound, message),
            types::ErrorKind::Fatal => CallError::fatal(self.with_hint(message)),
            types::ErrorKind::Unknown => CallError::unknown(self.with_hint(message)),
        }
    }

    pub fn stopped(&self, function: &str, error: &wasmtime::Error, output: &str) -> CallError {
        let cause = self.grants.scrub(&cause_of(error));
        let cause = if error.is::<Violation>() { cause } else { self.with_hint(cause) };
        let message = format!("the {} plugin was stopped in {function}: {cause}", self.grants.section);
        tracing::warn!("{message}");
        // Whatever stopped it, it may have had its effect by then. After `fatal`, a launch would be forgotten
        // while its instances ran on.
        CallError::unknown(message + &last_words(output))
    }

    fn with_hint(&self, message: String) -> String {
        if !self.looked_for_folders {
            return message;
        }
        format!("{message} (it looked for a folder, and {})", self.grants.describe_folders())
    }
}

fn cause_of(error: &wasmtime::Error) -> String {
    if let Some(violation) = error.downcast_ref::<Violation>() {
        violation.to_string()
    } else if let Some(trap) = error.downcast_ref::<Trap>() {
        format!("it crashed ({trap})")
    } else if let Some(I32Exit(status)) = error.downcast_ref() {
        format!("it exited with status {status}")
    } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
        format!("it held more than {MOST_HANDLES} files, streams and other WASI handles open")
    } else if error.is::<wasmtime::WasmBacktrace>() {
        error.root_cause().to_string()
    } else {
        format!("{error:#}")
    }
}

fn last_words(output: &str) -> String {
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    match &lines[lines.len().saturating_sub(LAST_LINES)..] {
        [] => String::new(),
        last => format!("; its last output: {}", last.join(" ")),
    }
}
