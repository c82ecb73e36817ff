//! The events, as a list and as a stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, watch};

use super::extract::Query;
use super::openapi::{Describe, Operation};
use super::paging::{given, numbered, page, page_size};
use super::problem::Problem;
use super::state::{Answer, Api, Shared};
use crate::engine::store::EventQuery;
use crate::manager::Manager;
use crate::manager::access::Caller;
use crate::model::error::Unanswered;
use crate::model::views::{Event, Page};

const NUMBER: &str = "the number of an event";
const MOST_STREAMS: usize = 128;
static STREAMS: Semaphore = Semaphore::const_new(MOST_STREAMS);

/// A stream reads on only as its client does, so it never holds more than these.
const EVENTS_PER_READ: u32 = 256;

/// Once it has caught up, a stream lets this much gather, so that it costs a few reads a second however busy the server is.
const GATHERING: Duration = Duration::from_millis(50);

/// Proxies close a connection that has been silent for 30 or 60 s.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListOptions {
    /// Only this cluster's. A job's go under `job.NAME`.
    cluster: Option<String>,
    /// The latest ones, in place of the first.
    #[serde(default)]
    latest: bool,
    /// An event's `number`, to get those that follow it.
    cursor: Option<String>,
    limit: Option<u32>,
}

pub async fn list(State(api): Shared, caller: Caller, Query(options): Query<ListOptions>) -> Answer<Page<Event>> {
    let (limit, wanted) = (page_size(options.limit)?, seen_by(&caller, options.cluster));
    let query = match (numbered(options.cursor, NUMBER)?, options.latest) {
        (Some(_), true) => return Err(Problem::malformed("give either `cursor` or `latest`, not both")),
        (None, true) => EventQuery { limit, ..wanted },
        (cursor, false) => EventQuery { after: Some(cursor.unwrap_or(0)), limit: limit + 1, ..wanted },
    };
    let found = api.events.read(query).await.map_err(Problem::internal)?;
    Ok(page(found, limit, |event: &Event| event.number.to_string()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StreamOptions {
    /// Only this cluster's. A job's go under `job.NAME`.
    cluster: Option<String>,
    /// An event's `number`, to start with those that follow it. By default the stream starts from now.
    cursor: Option<String>,
}

pub async fn follow(
    State(api): Shared,
    manager: Manager,
    headers: HeaderMap,
    Query(options): Query<StreamOptions>,
) -> Result<EventStream, Problem> {
    // A browser that reconnects repeats the first URL, so the header is the newer.
    let last_seen = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let cursor = numbered::<u64>(given(last_seen).or(options.cursor), NUMBER)?;
    let tenants_place = manager.caller.admit_stream()?;
    let crowded = |_| Unanswered::Unavailable(format!("{MOST_STREAMS} event streams are open already"));
    let places = (STREAMS.try_acquire().map_err(crowded)?, tenants_place);

    let news = manager.handle.news();
    let latest = api.events.latest().await.map_err(Problem::internal)?;
    // A cursor from before a restore can be ahead of the database.
    let after = Some(cursor.map_or(latest, |cursor| cursor.min(latest)));
    let query = EventQuery { after, limit: EVENTS_PER_READ, ..seen_by(&manager.caller, options.cluster) };
    let follower = Follower { api: api.clone(), query, news, has_caught_up: false, _places: places };

    let pages = stream::unfold(follower, |mut follower| async { Some((follower.next().await?, follower)) });
    let messages = pages
        .flat_map(stream::iter)
        .map(|event| sse::Event::default().id(event.number.to_string()).data(json!(event).to_string()));
    let the_end = async move {
        tokio::select! {
            () = manager.caller.revoked() => {}
            _ = api.stopping.wait() => {}
        }
    };
    // Some clients and proxies show the headers only with the body's first bytes.
    let messages = stream::iter([sse::Event::default().comment("open")]).chain(messages).take_until(the_end);
    let stream = Sse::new(messages.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::new().interval(KEEP_ALIVE));
    Ok(EventStream(stream.into_response()))
}

pub struct EventStream(Response);

impl IntoResponse for EventStream {
    fn into_response(self) -> Response {
        // Or nginx would hold the messages back.
        ([("x-accel-buffering", "no")], self.0).into_response()
    }
}

impl Describe for EventStream {
    fn describe(operation: &mut Operation) {
        let header = json!({"type": "string", "description": "Takes the place of `cursor`."});
        operation.takes("header", "Last-Event-ID", false, header);
        let about = "Server-sent events. Each has an `Event` as its `data`, and that one's `number` as its `id`.";
        operation.answers(200, about, Some(("text/event-stream", json!({"type": "string"}))));
    }
}

struct Follower {
    api: Arc<Api>,
    query: EventQuery,
    news: watch::Receiver<()>,
    has_caught_up: bool,
    _places: (SemaphorePermit<'static>, Option<OwnedSemaphorePermit>),
}

impl Follower {
    /// `None` ends the stream, and the client resumes it.
    async fn next(&mut self) -> Option<Vec<Event>> {
        if self.has_caught_up {
            self.news.changed().await.ok()?;
            tokio::time::sleep(GATHERING).await;
        }
        self.news.mark_unchanged();
        let found = self.api.events.read_on(&mut self.query).await;
        let found = found.inspect_err(|error| tracing::warn!("cannot read the events: {error:#}")).ok()?;
        self.has_caught_up = found.len() < EVENTS_PER_READ as usize;
        Some(found.into_iter().map(Event::from).collect())
    }
}

fn seen_by(caller: &Caller, cluster: Option<String>) -> EventQuery {
    EventQuery { tenant: caller.tenant().map(str::to_owned), cluster: given(cluster), ..EventQuery::default() }
}
