//! Reports exits as they happen. What this misses, the next listing finds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::causes;
use super::client::{Client, Request};
use super::containers::label;
use super::engine::{Context, Engine};
use super::task::Task;
use crate::contract::{CallResult, Exit};
use crate::lock;
use crate::runtimes::{LOG_PATIENCE, LogStart, TAIL_BYTES, last_lines};
use crate::service::within;

/// A connection that died without a sign looks just like a quiet one.
const RECONNECT_EVERY: Duration = Duration::from_secs(600);
const CAUSE_TIMEOUT: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    actor: Actor,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Actor {
    #[serde(rename = "ID")]
    id: String,
    #[serde(rename = "Attributes")]
    attributes: HashMap<String, String>,
}

impl Engine {
    /// Watches it for as long as it is known, unless `keep_connected` engines are watched already.
    pub fn watch(&self) {
        let mut watcher = lock(&self.watcher);
        if watcher.is_none()
            && let Ok(permit) = self.context.connections.clone().try_acquire_owned()
        {
            self.client.stay_connected();
            let (context, client) = (self.context.clone(), self.client.clone());
            *watcher = Some(Task::spawn(async move {
                let _permit = permit;
                keep_watching(context, client).await;
            }));
        }
    }
}

async fn keep_watching(context: Arc<Context>, client: Arc<Client>) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let began = Instant::now();
        let Ok(ending) = timeout(RECONNECT_EVERY, report_exits(&context, &client)).await else { continue };
        if let Err(error) = ending {
            tracing::debug!("an engine's events have stopped: {}", error.message);
        }
        if began.elapsed() > LONGEST_PAUSE {
            pause = SHORTEST_PAUSE;
        }
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

async fn report_exits(context: &Context, client: &Client) -> CallResult<()> {
    // Podman before 4.4 knows the event only as "died" in a filter.
    let owned = format!("{}={}", label::OWNER, context.owner);
    let filters = json!({"type": ["container"], "event": ["die", "died"], "label": [owned]});
    let reply = client.send(Request::new(Method::GET, "/events").query("filters", filters)).await?;
    let mut reply = reply.successful("send its events").await?;
    while let Some(Event { action, actor }) = reply.next_json().await? {
        let attribute = |name| actor.attributes.get(name);
        let is_our_exit = action == "die" && attribute(label::OWNER) == Some(&context.owner);
        let Some(container_id) = attribute(label::CONTAINER).filter(|_| is_our_exit) else { continue };
        if context.gates.visit(container_id).is_unplaced() {
            continue;
        }
        let code = attribute("exitCode").and_then(|code| code.parse().ok()).filter(|code| *code >= 0);
        let tail = context.bookmarks.read(client, &actor.id, LogStart::TailBytes(TAIL_BYTES));
        let tail = timeout(LOG_PATIENCE, tail).await.ok().and_then(Result::ok).unwrap_or_default();
        let leftovers = attribute(label::LEFTOVERS).map_or("", String::as_str);
        let cause = within(CAUSE_TIMEOUT, causes::of_exit(context, client, &actor.id, code, leftovers));
        // Without it the exit could pass for a success, so that is left to a listing.
        let Ok(cause) = cause.await else { continue };
        context.reporter.container_exited(container_id.clone(), Exit::new(code, last_lines(&tail.text), cause)).await;
    }
    Ok(())
}
