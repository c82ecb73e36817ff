//! Reports exits as they happen. What this misses, the next listing finds.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bollard::models::EventMessage;
use bollard::query_parameters::EventsOptionsBuilder;
use futures_util::TryStreamExt;
use tokio::time::{Instant, sleep, timeout};

use super::causes;
use super::client::Client;
use super::containers::label;
use super::engine::{Context, Engine};
use super::errors::failed_to;
use super::task::Task;
use crate::backends::logs::{LOG_TIMEOUT, LogStart, TAIL_BYTES, last_lines};
use crate::model::calls::within;
use crate::model::contract::{CallResult, Exit};
use crate::util::sync::lock;

/// A connection that died without a sign looks just like a quiet one.
const RECONNECT_EVERY: Duration = Duration::from_secs(600);
const CAUSE_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_secs(1)).with_max_delay(LONGEST_PAUSE).without_max_times();

impl Engine {
    /// Watches it for as long as it is known, unless `keep_connected` engines are watched already.
    pub fn watch(&self) {
        let mut watcher = lock(&self.watcher);
        if watcher.is_none()
            && let Ok(permit) = self.context.connections.clone().try_acquire_owned()
        {
            self.client.transport.stay_connected();
            let (context, client) = (self.context.clone(), self.client.clone());
            *watcher = Some(Task::spawn(async move {
                let _permit = permit;
                keep_watching(context, client).await;
            }));
        }
    }
}

async fn keep_watching(context: Arc<Context>, client: Client) {
    let mut pauses = BACKOFF.build();
    loop {
        let began = Instant::now();
        let Ok(ending) = timeout(RECONNECT_EVERY, report_exits(&context, &client)).await else { continue };
        if let Err(error) = ending {
            tracing::debug!("an engine's events have stopped: {}", error.message);
        }
        if began.elapsed() > LONGEST_PAUSE {
            pauses = BACKOFF.build();
        }
        sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
    }
}

async fn report_exits(context: &Context, client: &Client) -> CallResult<()> {
    // Podman before 4.4 knows the event only as "died" in a filter.
    let owned = format!("{}={}", label::OWNER, context.owner);
    let filters = [("type", vec!["container"]), ("event", vec!["die", "died"]), ("label", vec![&owned])];
    let mut events = client.api().await?.events(Some(EventsOptionsBuilder::new().filters(&filters.into()).build()));
    while let Some(event) = events.try_next().await.map_err(failed_to("send its events"))? {
        let EventMessage { action: Some(action), actor: Some(actor), .. } = event else { continue };
        let (engine_id, attributes) = (actor.id.unwrap_or_default(), actor.attributes.unwrap_or_default());
        let attribute = |name| attributes.get(name);
        let is_our_exit = action == "die" && attribute(label::OWNER) == Some(&context.owner);
        let Some(container_id) = attribute(label::CONTAINER).filter(|_| is_our_exit) else { continue };
        if context.locks.handle(container_id).is_unplaced() {
            continue;
        }
        let code = attribute("exitCode").and_then(|code| code.parse().ok()).filter(|code| *code >= 0);
        let tail = context.bookmarks.read(client, &engine_id, LogStart::TailBytes(TAIL_BYTES));
        let tail = timeout(LOG_TIMEOUT, tail).await.ok().and_then(Result::ok).unwrap_or_default();
        let leftovers = attribute(label::LEFTOVERS).map_or("", String::as_str);
        let cause = within(CAUSE_TIMEOUT, causes::of_exit(context, client, &engine_id, code, leftovers));
        // Without it the exit could pass for a success, so that is left to a listing.
        let Ok(cause) = cause.await else { continue };
        context.reporter.container_exited(container_id.clone(), Exit::new(code, last_lines(&tail.text), cause)).await;
    }
    Ok(())
}
