//! Posts events to webhooks, in order and at least once. Each has a task and a stored place in the events of its own.

use std::time::Duration;

use anyhow::{Result, ensure};
use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use ring::hmac;
use serde_json::json;

use super::runs::Runs;
use crate::engine::store::{EventQuery, EventReader, SqliteStore};
use crate::model::clock::wall_time;
use crate::model::contract::{Event, Millis};
use crate::model::names::PLACEMENT_PREFIX;
use crate::model::units::timestamp;
use crate::model::webhook::Webhook;
use crate::util::digest::Digest;
use crate::util::http;

const PREFIX: &str = "webhook/";
const EVENTS_PER_READ: u32 = 1000;
/// Lets events gather, so that a busy server costs a few reads a second.
const GATHERING: Duration = Duration::from_millis(200);
const STORED_EVERY: u64 = 10_000;
const TIMEOUT: Duration = Duration::from_secs(10);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_secs(60))
    .without_max_times();
/// A message that is never taken must not hold up the later ones for ever.
const TRIED_FOR: Millis = 3 * 24 * 3_600_000;

pub struct Delivery {
    webhook: Webhook,
    client: reqwest::Client,
    fact: String,
    /// The number of the last event that has been dealt with.
    after: u64,
}

/// Before the manager starts. A new webhook begins with the next event, and one that has been removed is forgotten.
pub fn load(webhooks: Vec<Webhook>, store: &mut SqliteStore) -> Result<Vec<Delivery>> {
    let latest = store.events(&EventQuery { limit: 1, ..EventQuery::default() })?.pop().map_or(0, |(number, _)| number);
    let mut deliveries = Vec::new();
    for webhook in webhooks {
        let fact = format!("{PREFIX}{}", Digest::of(webhook.url.0.as_str().as_bytes()));
        let after = store.fact(&fact)?.and_then(|number| number.parse().ok());
        if after.is_none() {
            store.set_fact(&fact, &latest.to_string())?;
        }
        let is_local =
            webhook.url.0.scheme() == "http" && webhook.url.0.host_str().and_then(http::loopback_address).is_some();
        let client = if is_local { http::direct_client() } else { http::client() };
        let client = client.timeout(TIMEOUT).redirect(Policy::none()).build()?;
        deliveries.push(Delivery { webhook, client, fact, after: after.unwrap_or(latest) });
    }
    for fact in store.facts_under(PREFIX)?.into_iter().map(|(name, _)| format!("{PREFIX}{name}")) {
        if deliveries.iter().all(|delivery| delivery.fact != fact) {
            store.forget_fact(&fact)?;
        }
    }
    Ok(deliveries)
}

impl Delivery {
    /// Until it is dropped.
    pub(crate) async fn run(self, runs: Runs, events: EventReader) {
        let mut news = runs.manager.handle.news();
        let mut query = EventQuery { after: Some(self.after), limit: EVENTS_PER_READ, ..EventQuery::default() };
        loop {
            news.mark_unchanged();
            let expected = query.after.unwrap_or(0) + 1;
            let found = events.read_on(&mut query).await;
            let found =
                found.inspect_err(|error| tracing::warn!("cannot read the events: {error:#}")).unwrap_or_default();
            if let Some((first, _)) = found.first().filter(|(first, _)| *first > expected) {
                let message =
                    format!("events {expected} to {} were deleted before {:?} could get any", first - 1, self.webhook);
                self.note(&runs, first - 1, Some(("webhook-dropped", message))).await;
            }
            // Outside schedulers' placements are runs too, and come by the thousand.
            let is_placement =
                |event: &Event| event.cluster.as_ref().is_some_and(|name| name.starts_with(PLACEMENT_PREFIX));
            for (number, event) in &found {
                if self.webhook.wants(&event.code) && !is_placement(event) {
                    self.deliver(&runs, *number, event).await;
                }
            }
            // Or the stored place could fall behind the oldest event, with nothing missed.
            if let Some(read) = query.after.filter(|read| read / STORED_EVERY > (expected - 1) / STORED_EVERY) {
                self.note(&runs, read, None).await;
            }
            if found.len() < EVENTS_PER_READ as usize {
                let Ok(()) = news.changed().await else { return };
                tokio::time::sleep(GATHERING).await;
            }
        }
    }

    async fn deliver(&self, runs: &Runs, number: u64, event: &Event) {
        let body = body_of(runs, number, event).await;
        for (tries, delay) in BACKOFF.build().enumerate() {
            let Err(error) = self.post(&body).await else { break };
            let (webhook, cause) = (&self.webhook, error.root_cause().to_string());
            if wall_time() > event.at + TRIED_FOR {
                let message = format!("{webhook:?} has not taken event {number} in three days ({cause})");
                return self.note(runs, number, Some(("webhook-dropped", message))).await;
            }
            if tries == 0 {
                let message = format!("{webhook:?} has not taken event {number} ({cause}); Berth keeps trying");
                self.note(runs, number - 1, Some(("webhook-failing", message))).await;
            }
            tokio::time::sleep(delay).await;
        }
        self.note(runs, number, None).await;
    }

    async fn post(&self, body: &str) -> Result<()> {
        let mut request = self.client.post(self.webhook.url.0.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(secret) = &self.webhook.secret {
            let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes());
            request = request.header("X-Berth-Signature", format!("sha256={}", hex::encode(tag)));
        }
        let status = request.body(body.to_owned()).send().await.map_err(reqwest::Error::without_url)?.status();
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }

    /// If that cannot be stored, the worst is a repeat after a restart.
    async fn note(&self, runs: &Runs, done: u64, trouble: Option<(&str, String)>) {
        let event = trouble.inspect(|(_, message)| tracing::warn!("{message}")).map(|(code, message)| Event {
            at: 0,
            code: code.to_owned(),
            cluster: None,
            tenant: None,
            message,
            extensions: Vec::new(),
        });
        let _ =
            runs.manager.store_facts(vec![(self.fact.clone(), Some(done.to_string()))], Vec::from_iter(event)).await;
    }
}

async fn body_of(runs: &Runs, number: u64, Event { at, code, cluster, tenant, message, .. }: &Event) -> String {
    // Each of these messages begins with its subject's kind and name.
    let name = message.split(' ').nth(1).unwrap_or_default();
    let cause = if code == "run-failed" { runs.get(name).await.ok().and_then(|run| run.cause) } else { None };
    let text = cause.map_or_else(|| message.clone(), |cause| format!("run {name} has failed: {cause}"));
    // Slack would take <!channel> in an exception's text for a mention.
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"id": number, "at": timestamp(*at), "code": code, "name": name, "tenant": tenant, "cluster": cluster, "text": text}).to_string()
}
