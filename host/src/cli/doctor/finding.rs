//! The outcome of one check.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Ok,
    /// Berth works, but not all of it, or not for long.
    Warning,
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    pub(super) subject: &'static str,
    pub(super) verdict: Verdict,
    pub(super) detail: String,
    pub(super) advice: Option<String>,
}

impl Finding {
    pub(super) fn ok(subject: &'static str, detail: impl ToString) -> Self {
        Self { subject, verdict: Verdict::Ok, detail: detail.to_string(), advice: None }
    }

    pub(super) fn warning(subject: &'static str, detail: impl ToString, advice: impl ToString) -> Self {
        Self { verdict: Verdict::Warning, advice: Some(advice.to_string()), ..Self::ok(subject, detail) }
    }

    pub(super) fn problem(subject: &'static str, detail: impl ToString, advice: impl ToString) -> Self {
        Self { verdict: Verdict::Problem, ..Self::warning(subject, detail, advice) }
    }
}
