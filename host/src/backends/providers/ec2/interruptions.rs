//! Spot interruption warnings, which an EventBridge rule puts on an SQS queue.
//!
//! A rule cannot pick instances by their tags, so the queue gets the warnings of the whole account and region, and
//! other fleets may read it too.

use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use futures_util::future::join_all;
use reqwest::Url;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::client::Client;
use super::query::{Action, Query};
use crate::backends::inbox::Reporter;
use crate::model::contract::{CallError, CallResult};

const WARNING: &str = "EC2 Spot Instance Interruption Warning";
const NOTICE: Duration = Duration::from_secs(120);

/// Well past the end of its instance, so that no fleet can still want the warning.
const STALE_AFTER: Duration = Duration::from_secs(300);

/// The most that SQS allows.
const WAIT_SECONDS: u32 = 20;
const MESSAGES_PER_CALL: u32 = 10;

/// How soon a warning that we leave comes up again: for another fleet, or for us once a launch has been answered.
const VISIBILITY_TIMEOUT_SECONDS: u32 = 3;
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Its longest delay is short beside the notice.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(MIN_POLL_INTERVAL)
    .with_max_delay(Duration::from_secs(30))
    .without_max_times();

#[derive(Clone)]
pub struct Queue {
    client: Arc<Client>,
    url: String,
}

impl Queue {
    /// The URL only names the queue. Requests go to the client's own endpoint.
    pub fn new(client: Arc<Client>, url: &str) -> Result<Self> {
        let region = &client.region;
        let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.path() != "/");
        let parsed = parsed.with_context(|| {
            format!(
                "interruption_queue must be a URL, such as \"https://sqs.{region}.amazonaws.com/123456789012/berth\""
            )
        })?;
        if let ["sqs", other, "amazonaws", ..] =
            parsed.host_str().unwrap_or_default().split('.').collect::<Vec<_>>()[..]
        {
            ensure!(other == region, "interruption_queue is in {other}, and the instances are in {region}");
        }
        Ok(Self { client, url: url.to_owned() })
    }

    pub async fn watch(self, reporter: Reporter) {
        let has_warned = Once::new();
        loop {
            let mut has_failed = false;
            let polled = (|| self.poll(&reporter, &has_warned)).retry(BACKOFF).notify(|error, _| {
                if !std::mem::replace(&mut has_failed, true) {
                    tracing::warn!("cannot use interruption_queue, and will keep trying: {}", error.message);
                }
            });
            if polled.await.is_ok() && has_failed {
                tracing::info!("interruption_queue works again");
            }
        }
    }

    async fn poll(&self, reporter: &Reporter, has_warned: &Once) -> CallResult<()> {
        let requested_at = Instant::now();
        let query = self
            .query(Action::ReceiveMessage)
            .set("MaxNumberOfMessages", MESSAGES_PER_CALL)
            .set("WaitTimeSeconds", WAIT_SECONDS)
            .set("VisibilityTimeout", VISIBILITY_TIMEOUT_SECONDS);
        let messages = self.client.call::<Received>(&query).await?.receive_message_result.message;
        if messages.is_empty() {
            // In case the wait was not honoured.
            sleep_until(requested_at + MIN_POLL_INTERVAL).await;
        }
        let handle = async |message: Message| {
            let is_handled = match Warning::read(&message.body, SystemTime::now()) {
                Some(warning) => warning.report(reporter).await?,
                None => {
                    has_warned.call_once(|| {
                        tracing::warn!("interruption_queue gets messages that are not an {WARNING}; they are deleted");
                    });
                    true
                }
            };
            if is_handled {
                let query = self.query(Action::DeleteMessage).set("ReceiptHandle", message.receipt_handle);
                self.client.call::<IgnoredAny>(&query).await?;
            }
            Ok(())
        };
        join_all(messages.into_iter().map(handle)).await.into_iter().collect()
    }

    fn query(&self, action: Action) -> Query {
        Query::new(action).set("QueueUrl", &self.url)
    }
}

#[derive(Debug, PartialEq)]
struct Warning {
    instance_id: String,
    age: Duration,
}

impl Warning {
    fn read(body: &str, now: SystemTime) -> Option<Self> {
        let event = serde_json::from_str::<Value>(body).ok().filter(|event| event["detail-type"] == WARNING)?;
        let sent = humantime::parse_rfc3339_weak(event["time"].as_str()?).ok()?;
        // The manager also answers to its own ids, which no warning from EC2 has.
        let instance_id = event["detail"]["instance-id"].as_str().filter(|id| id.starts_with("i-"))?.to_owned();
        Some(Self { instance_id, age: now.duration_since(sent).unwrap_or_default() })
    }

    /// Answers whether the message has served its purpose.
    async fn report(self, reporter: &Reporter) -> CallResult<bool> {
        let is_ours = reporter.interrupted(self.instance_id, NOTICE.saturating_sub(self.age)).await;
        let is_ours =
            is_ours.map_err(|cause| CallError::unknown(format!("a warning could not be recorded: {cause}")))?;
        Ok(is_ours || self.age >= STALE_AFTER)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Received {
    receive_message_result: Messages,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Messages {
    #[serde(default)]
    message: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Message {
    receipt_handle: String,
    #[serde(default)]
    body: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_warning_is_as_old_as_its_event_and_anything_else_is_none() {
        let now = humantime::parse_rfc3339("2026-01-01T00:01:00Z").unwrap();
        let event = |kind: &str, id: &str, time: &str| {
            json!({"detail-type": kind, "time": time, "detail": {"instance-id": id}}).to_string()
        };
        let age = |body: &str| Warning::read(body, now).map(|warning| warning.age.as_secs());
        assert_eq!(age(&event(WARNING, "i-1", "2026-01-01T00:00:15Z")), Some(45));
        assert_eq!(age(&event(WARNING, "i-1", "2026-01-01T00:01:30Z")), Some(0), "our clock may be behind");
        for body in [
            event("EC2 Instance Rebalance Recommendation", "i-1", "2026-01-01T00:00:15Z"),
            event(WARNING, "node-1", "2026-01-01T00:00:15Z"),
            event(WARNING, "i-1", "soon"),
            "[]".to_owned(),
            "hello".to_owned(),
        ] {
            assert_eq!(age(&body), None, "{body}");
        }
    }

    #[test]
    fn fuzz_warnings() {
        let seed = json!({"detail-type": WARNING, "time": "2026-01-01T00:00:15.5Z", "detail": {"instance-id": "i-1"}});
        crate::util::fuzz::fuzz(&[&seed.to_string()], |text| {
            let warning = Warning::read(text, SystemTime::UNIX_EPOCH);
            warning.inspect(|warning| assert!(warning.instance_id.starts_with("i-") && warning.age.is_zero())).is_some()
        });
    }
}
