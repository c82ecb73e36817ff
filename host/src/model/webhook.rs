//! A `[[webhooks]]` entry of the configuration.

use std::fmt;

use reqwest::Url;
use serde::Deserialize;

/// Those that a webhook gets by default.
const USUAL_CODES: [&str; 11] = [
    "run-succeeded",
    "run-failed",
    "run-cancelled",
    "run-timed-out",
    "run-overdue",
    "job-succeeded",
    "job-failed",
    "job-cancelled",
    "job-timed-out",
    "job-overdue",
    "schedule-failed",
];
const FURTHER_CODES: [&str; 2] = ["run-retrying", "schedule-skipped"];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: WebhookUrl,
    events: Option<Vec<Code>>,
    pub secret: Option<String>,
}

impl Webhook {
    pub fn wants(&self, code: &str) -> bool {
        self.events.as_ref().map_or(USUAL_CODES.contains(&code), |codes| codes.iter().any(|wanted| wanted.0 == code))
    }
}

/// The rest of its URL may be all the credential that it has.
impl fmt::Debug for Webhook {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the webhook at {}", self.url.0.origin().ascii_serialization())
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct WebhookUrl(pub Url);

impl TryFrom<String> for WebhookUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("a webhook's url must start with https:// or http://, and name a host")
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Code(String);

impl TryFrom<String> for Code {
    type Error = String;

    fn try_from(code: String) -> Result<Self, String> {
        let known = [&USUAL_CODES[..], &FURTHER_CODES].concat();
        let unknown = format!("{code:?} is not one of {}", known.join(", "));
        known.contains(&&*code).then_some(Self(code)).ok_or(unknown)
    }
}
