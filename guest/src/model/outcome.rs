//! How a run, a job or a task has ended.

use serde::{Deserialize, Serialize};

use super::wit::{Exit, Reason};
use crate::base::{Millis, describe_duration};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Succeeded,
    Failed,
    Cancelled,
    TimedOut,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    code: String,
    pub message: String,
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log_tail: String,
}

impl Outcome {
    pub fn new(verdict: Verdict, code: &str, message: impl Into<String>) -> Self {
        Self { verdict, code: code.to_owned(), message: message.into(), exit_code: None, log_tail: String::new() }
    }

    pub fn failed(code: &str, message: impl Into<String>) -> Self {
        Self::new(Verdict::Failed, code, message)
    }

    /// Whether it finished its work. `None` if what ended it has nothing to do with the work.
    pub fn completion(&self) -> Option<bool> {
        match self.verdict {
            Verdict::Succeeded => Some(true),
            Verdict::TimedOut => Some(false),
            Verdict::Failed => (self.exit_code.is_some() || self.code == "tasks-failed").then_some(false),
            Verdict::Cancelled => None,
        }
    }

    /// `cause` completes a sentence that begins with the container.
    /// Even an exit with 0 is a failure if the runtime has named a cause.
    pub fn of_death(cause: String, exit_code: Option<i32>, has_named_cause: bool, log_tail: String) -> Self {
        let ended = Self::failed(if exit_code.is_some() { "exited" } else { "died" }, format!("its container {cause}"));
        match exit_code {
            Some(0) if !has_named_cause => Self { verdict: Verdict::Succeeded, exit_code, ..ended },
            _ => Self { exit_code, log_tail, ..ended },
        }
    }

    pub fn cancelled() -> Self {
        Self::new(Verdict::Cancelled, "cancelled", "it was cancelled")
    }

    pub fn timed_out(timeout: Millis) -> Self {
        let message = format!("it did not finish within its timeout of {}", describe_duration(timeout));
        Self::new(Verdict::TimedOut, "timeout", message)
    }

    /// Why it did not succeed.
    pub fn reason(&self) -> Option<Reason> {
        (self.verdict != Verdict::Succeeded).then(|| Reason::new(&self.code, &self.message))
    }

    pub fn exit(&self) -> Option<Exit> {
        let is_known = self.exit_code.is_some() || !self.log_tail.is_empty();
        is_known.then(|| Exit { code: self.exit_code, log_tail: self.log_tail.clone(), extensions: Vec::new() })
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed-out",
        }
    }
}

/// The message of an event about a run or a job.
pub fn announcement(kind: &str, name: &str, state: &str, reason: Option<Reason>) -> String {
    let reason = reason.map(|reason| format!(": {}", reason.message)).unwrap_or_default();
    match state {
        "succeeded" | "failed" => format!("{kind} {name} has {state}{reason}"),
        "timed-out" => format!("{kind} {name} has timed out{reason}"),
        _ => format!("{kind} {name} is {state}{reason}"),
    }
}
