//! What all lists and waits have in common.

use std::str::FromStr;
use std::time::Duration;

use axum::Json;
use schemars::JsonSchema;
use serde::Deserialize;

use super::problem::Problem;
use crate::model::units::Span;
use crate::model::views::Page;

pub const LARGEST_PAGE: u32 = 1000;
const DEFAULT_WAIT: Span = Span::seconds(30);

/// An empty parameter counts as left out.
pub fn given(parameter: Option<String>) -> Option<String> {
    parameter.filter(|text| !text.is_empty())
}

pub fn page_size(limit: Option<u32>) -> Result<u32, Problem> {
    let limit = Some(limit.unwrap_or(LARGEST_PAGE)).filter(|limit| (1..=LARGEST_PAGE).contains(limit));
    limit.ok_or_else(|| Problem::malformed(format!("limit must be from 1 to {LARGEST_PAGE}")))
}

/// The cursor of a list whose items are numbered. `what` is such as "the number of an event".
pub fn numbered<T: FromStr>(cursor: Option<String>, what: &str) -> Result<Option<T>, Problem> {
    let parsed = given(cursor).map(|cursor| cursor.parse()).transpose();
    parsed.map_err(|_| Problem::malformed(format!("cursor must be {what}")))
}

/// `found` may hold one more than the limit, which shows that there is a next page.
pub fn page<T>(found: Vec<impl Into<T>>, limit: u32, cursor_of: impl Fn(&T) -> String) -> Json<Page<T>> {
    let has_more = found.len() > limit as usize;
    let items: Vec<T> = found.into_iter().take(limit as usize).map(Into::into).collect();
    Json(Page { next: items.last().filter(|_| has_more).map(cursor_of), items, total: None })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitOptions {
    /// A state. The answer comes at that state, at a failure, at a run's or job's end, or at the timeout.
    wait: Option<String>,
    /// For `wait`. By default, 30s.
    timeout: Option<Span>,
}

impl WaitOptions {
    /// The state to wait for, and for how long.
    pub fn awaited(self, states: &[&'static str]) -> Result<Option<(&'static str, Duration)>, Problem> {
        let timeout = self.timeout.unwrap_or(DEFAULT_WAIT).0;
        given(self.wait).map(|state| Ok((one_of("wait", &state, states)?, timeout))).transpose()
    }
}

pub fn one_of(parameter: &str, value: &str, known: &[&'static str]) -> Result<&'static str, Problem> {
    let found = known.iter().copied().find(|known| *known == value);
    found.ok_or_else(|| Problem::malformed(format!("{parameter}: {value:?} is not one of {}", known.join(", "))))
}
