//! One run of a plugin process, and the JSON-RPC calls in flight on it.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};

use super::news::News;
use crate::util::files::locate_program;
use crate::util::sync::lock;

/// Room for a listing of a million instances, and a stop to a plugin that never ends its line.
const LONGEST_LINE: u64 = 256 << 20;

/// The `error` member of a reply.
#[derive(Debug, Deserialize)]
pub struct RpcError {
    #[serde(default)]
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub data: Value,
}

pub enum Failure {
    Replied(RpcError),
    /// The plugin has ended, for this reason.
    Ended(String),
}

#[derive(Deserialize)]
struct Message {
    id: Option<Value>,
    #[serde(default)]
    result: Value,
    error: Option<RpcError>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
}

/// Who waits for which reply; or, once the plugin has ended, why it did.
type Waiting = Result<HashMap<u64, oneshot::Sender<Result<Value, Failure>>>, String>;

struct Shared {
    waiting: Mutex<Waiting>,
    lines_read: AtomicU64,
}

/// Dropping it ends the plugin.
pub struct Connection {
    shared: Arc<Shared>,
    outgoing: mpsc::Sender<String>,
    hang_up: mpsc::Sender<String>,
    last_id: AtomicU64,
}

impl Connection {
    pub fn open(command: &[String], folder: &Path, news: News) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        // A path is relative to the configuration file; a bare name is looked up in PATH.
        let program = locate_program(folder, program);
        let mut child = Command::new(program)
            .args(arguments)
            .current_dir(folder)
            .env_remove(crate::model::names::TOKEN_VARIABLE)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // So that Ctrl-C reaches only the server, which then closes the plugin's input.
            .process_group(0)
            .spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;

        let shared = Arc::new(Shared { waiting: Mutex::new(Ok(HashMap::new())), lines_read: AtomicU64::new(0) });
        let (outgoing, requests) = mpsc::channel(1024);
        let (hang_up, mut hung_up) = mpsc::channel(1);
        let connection = Self { shared: shared.clone(), outgoing, hang_up, last_id: AtomicU64::new(0) };
        tokio::spawn(async move {
            let cause = tokio::select! {
                cause = shared.read_replies(output, news) => cause,
                cause = write_requests(input, requests) => cause,
                Some(cause) = hung_up.recv() => cause,
            };
            let cause = end(child, cause).await;
            tracing::warn!("the plugin {cause}");
            drop(std::mem::replace(&mut *lock(&shared.waiting), Err(cause)));
        });
        Ok(connection)
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.shared.waiting).is_err()
    }

    /// Grows whenever the plugin shows a sign of life.
    pub fn lines_read(&self) -> u64 {
        self.shared.lines_read.load(Ordering::Relaxed)
    }

    pub fn hang_up(&self, cause: String) {
        // Fails only when the plugin is already on its way out.
        let _ = self.hang_up.try_send(cause);
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Failure> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, reply) = oneshot::channel();
        lock(&self.shared.waiting).as_mut().map_err(|cause| Failure::Ended(cause.clone()))?.insert(id, sender);
        let _forget = Forget { shared: &self.shared, id };

        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        // If the plugin has ended, the wait below says why.
        let _ = self.outgoing.send(format!("{request}\n")).await;
        reply.await.unwrap_or_else(|_| {
            Err(Failure::Ended(lock(&self.shared.waiting).as_ref().err().cloned().unwrap_or_default()))
        })
    }
}

/// Clears up after a call that was dropped at its timeout.
struct Forget<'a> {
    shared: &'a Shared,
    id: u64,
}

impl Drop for Forget<'_> {
    fn drop(&mut self) {
        self.shared.take_waiter(self.id);
    }
}

impl Shared {
    fn take_waiter(&self, id: u64) -> Option<oneshot::Sender<Result<Value, Failure>>> {
        lock(&self.waiting).as_mut().ok()?.remove(&id)
    }

    /// Returns why it cannot go on.
    async fn read_replies(&self, output: ChildStdout, news: News) -> String {
        let mut output = BufReader::new(output);
        loop {
            let mut line = Vec::new();
            match (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
                Ok(0) => return "closed its output".to_owned(),
                Ok(_) if line.trim_ascii().is_empty() => continue,
                Ok(_) => self.lines_read.fetch_add(1, Ordering::Relaxed),
                Err(error) => return format!("cannot be read from ({error})"),
            };
            match serde_json::from_slice::<Message>(&line) {
                Ok(Message { method: Some(method), params, .. }) => news.take(&method, params).await,
                Ok(Message { id: Some(id), result, error, .. }) => {
                    if let Some(waiter) = id.as_u64().and_then(|id| self.take_waiter(id)) {
                        let _ = waiter.send(error.map_or(Ok(result), |error| Err(Failure::Replied(error))));
                    }
                }
                _ => {
                    let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
                    return format!(
                        "printed something that is not a JSON-RPC message (logs belong on stderr): {:?}",
                        start.trim()
                    );
                }
            }
        }
    }
}

/// Returns why it cannot go on.
async fn write_requests(input: ChildStdin, mut requests: mpsc::Receiver<String>) -> String {
    let mut input = BufWriter::new(input);
    while let Some(request) = requests.recv().await {
        let written = input.write_all(request.as_bytes()).await;
        if written.is_err() || requests.is_empty() && input.flush().await.is_err() {
            return "closed its input".to_owned();
        }
    }
    "is no longer needed".to_owned()
}

/// Its input is closed by now, so a healthy plugin leaves by itself.
async fn end(mut child: Child, cause: String) -> String {
    match tokio::time::timeout(Duration::from_millis(200), child.wait()).await {
        Ok(Ok(status)) if !status.success() => format!("{cause} and ended with {status}"),
        Ok(_) => cause,
        Err(_) => {
            // The whole group, since the command may be a wrapper around the part that hangs.
            let _ = child.id().and_then(|id| Pid::from_raw(id as i32)).map(|id| kill_process_group(id, Signal::KILL));
            let _ = child.kill().await;
            cause
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_replies() {
        let error = r#"{"id":1,"error":{"code":1,"message":"m","data":{"kind":"throttled","retry_after_ms":1500.5}}}"#;
        crate::util::fuzz::fuzz(&[error], |text| {
            let Ok(Message { error: Some(error), .. }) = serde_json::from_str(text) else { return false };
            let is_throttled = error.data["kind"] == "throttled";
            assert!(crate::backends::providers::exec::classify("launch", error).retry_after == 0 || is_throttled);
            true
        });
    }
}
