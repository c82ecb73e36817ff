//! A provider and runtime in any language: a child process that speaks JSON-RPC on its stdin and stdout.

mod connection;
mod methods;
mod news;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use connection::{Connection, Failure, RpcError};
use news::News;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::backends::inbox::Reporter;
use crate::model::contract::{CallError, CallResult, ErrorKind};

const METHOD_NOT_FOUND: i64 = -32601;

/// A plugin that dies at once is not started more often than this.
const SHORTEST_RUN: Duration = Duration::from_millis(500);

/// What it means when a call is dropped at its timeout.
#[derive(Clone, Copy)]
enum OnTimeout {
    /// The cloud may just be slow.
    Nothing,
    Restart,
    /// One unreachable instance is no reason to restart a plugin that is otherwise answering.
    RestartIfSilent,
}

/// Starts the process again whenever it has ended. Calls that were in flight fail with an unknown outcome,
/// and the manager repeats them.
pub struct Plugin {
    command: Vec<String>,
    folder: PathBuf,
    news: News,
    current: Mutex<(Arc<Connection>, Instant)>,
    /// The present process has said that it has no method `usage`.
    lacks_usage: AtomicBool,
}

impl Plugin {
    /// Runs `command` in `folder`. Must be called within a Tokio runtime.
    pub fn start(command: Vec<String>, folder: PathBuf, reporter: Reporter) -> Result<Self> {
        let news = News::new(reporter);
        let connection = Connection::open(&command, &folder, news.clone())
            .with_context(|| format!("cannot start the plugin {command:?}; check `command` in the configuration"))?;
        let current = Mutex::new((Arc::new(connection), Instant::now()));
        Ok(Self { command, folder, news, current, lacks_usage: AtomicBool::new(false) })
    }

    async fn connection(&self) -> CallResult<Arc<Connection>> {
        let (connection, started) = &mut *self.current.lock().await;
        if connection.has_ended() {
            tokio::time::sleep_until(*started + SHORTEST_RUN).await;
            *started = Instant::now();
            self.lacks_usage.store(false, Ordering::Relaxed);
            let opened = Connection::open(&self.command, &self.folder, self.news.clone());
            *connection =
                Arc::new(opened.map_err(|error| CallError::unknown(format!("cannot restart the plugin: {error}")))?);
        }
        Ok(connection.clone())
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: Value, on_timeout: OnTimeout) -> CallResult<T> {
        let connection = self.connection().await?;
        let mut watchdog =
            Watchdog { connection: &connection, method, on_timeout, lines_read: connection.lines_read() };
        let reply = connection.call(method, params).await;
        watchdog.on_timeout = OnTimeout::Nothing;
        if method == "usage" && matches!(&reply, Err(Failure::Replied(error)) if error.code == METHOD_NOT_FOUND) {
            self.lacks_usage.store(true, Ordering::Relaxed);
        }

        let result = reply.map_err(|failure| match failure {
            Failure::Replied(error) => classify(method, error),
            Failure::Ended(cause) => CallError::unknown(format!("the plugin {cause}")),
        })?;
        serde_path_to_error::deserialize(result)
            .map_err(|error| CallError::unknown(format!("the plugin's reply to {method} is malformed: {error}")))
    }
}

struct Watchdog<'a> {
    connection: &'a Connection,
    method: &'a str,
    on_timeout: OnTimeout,
    lines_read: u64,
}

impl Drop for Watchdog<'_> {
    fn drop(&mut self) {
        let hung = match self.on_timeout {
            OnTimeout::Nothing => false,
            OnTimeout::Restart => true,
            OnTimeout::RestartIfSilent => self.connection.lines_read() == self.lines_read,
        };
        if hung {
            self.connection.hang_up(format!("did not answer {} within call_timeout", self.method));
        }
    }
}

fn classify(method: &str, error: RpcError) -> CallError {
    let RpcError { code, message, data } = error;
    match data["kind"].as_str() {
        _ if code == METHOD_NOT_FOUND => CallError::fatal(format!("the plugin has no method {method}")),
        Some("throttled") => {
            CallError::throttled(message, data["retry_after_ms"].as_f64().unwrap_or(0.0).ceil() as u64)
        }
        Some("no_capacity") => CallError::new(ErrorKind::NoCapacity, message),
        Some("not_found") => CallError::new(ErrorKind::NotFound, message),
        Some("fatal") => CallError::fatal(message),
        _ => CallError::unknown(message),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_error_kind_is_recognised_and_any_other_leaves_the_outcome_unknown() {
        let classified = |code, data| {
            let error = classify("launch", RpcError { code, message: "m".into(), data });
            (error.kind, error.retry_after)
        };
        assert_eq!(classified(1, json!({"kind": "throttled", "retry_after_ms": 1500.5})), (ErrorKind::Throttled, 1501));
        assert_eq!(classified(1, json!({"kind": "throttled", "retry_after_ms": -1})), (ErrorKind::Throttled, 0));
        assert_eq!(classified(1, json!({"kind": "no_capacity"})), (ErrorKind::NoCapacity, 0));
        assert_eq!(classified(1, json!({"kind": "not_found"})), (ErrorKind::NotFound, 0));
        assert_eq!(classified(1, json!({"kind": "fatal"})), (ErrorKind::Fatal, 0));
        assert_eq!(classified(METHOD_NOT_FOUND, json!(null)), (ErrorKind::Fatal, 0));
        for data in [json!({"kind": "new"}), json!("text"), json!(null)] {
            assert_eq!(classified(1, data), (ErrorKind::Unknown, 0));
        }
    }
}
