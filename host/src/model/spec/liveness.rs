//! When a container counts as hung.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::probe::ProbeSpec;
use crate::model::contract;
use crate::model::units::Span;

const PERIOD: Span = Span::seconds(10);
const TIMEOUT: Span = Span::seconds(5);
const FAILURES: u32 = 3;
const GRACE: Span = Span::seconds(30);

/// A check that has a running container replaced once it keeps failing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LivenessSpec {
    /// `tcp://HOST:PORT` passes when it connects, `http://...` when it answers with 2xx.
    pub url: String,
    /// Text that the HTTP reply must contain.
    pub contains: Option<String>,
    /// Between checks. By default 10s.
    pub period: Option<Span>,
    /// For one check. By default 5s.
    pub timeout: Option<Span>,
    /// How many checks in a row must fail. By default 3.
    pub failures: Option<u32>,
    /// From when the container counts as running to its first check. By default 30s.
    pub grace: Option<Span>,
}

impl From<LivenessSpec> for contract::Liveness {
    fn from(LivenessSpec { url, contains, period, timeout, failures, grace }: LivenessSpec) -> Self {
        Self {
            probe: ProbeSpec { url, contains }.into(),
            period: period.unwrap_or(PERIOD).millis(),
            timeout: timeout.unwrap_or(TIMEOUT).millis(),
            failures: failures.unwrap_or(FAILURES),
            grace: grace.unwrap_or(GRACE).millis(),
        }
    }
}
