//! What runs containers on an instance.

mod bounds;
pub mod docker;
mod files;
mod meter;
mod output;
mod probe;
pub mod process;
pub(crate) mod scratch;
mod signals;
mod turns;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
pub use files::{FileSearch, FileTail, Provisions};
pub use output::{FILES_VARIABLE, Leftovers, Output};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::contract::{
    Amount, CallError, CallResult, CheckResult, ContainerRequest, InstanceRef, ListedContainer, Probe, Property,
    Template,
};
use crate::exec::{ExecSpec, Stream};

const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 20;

/// Logs are a courtesy, and must not hold up the news of an exit.
pub(crate) const LOG_PATIENCE: Duration = Duration::from_secs(2);

/// Where to read a log from.
#[derive(Clone, Copy, Debug)]
pub enum LogStart {
    /// Counted from the first byte ever written. If that part is gone, the oldest that is left.
    Offset(u64),
    /// This many bytes before the end.
    TailBytes(u64),
}

/// A piece of a container's output.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogChunk {
    /// Empty at the end of the log.
    pub text: String,
    /// The offset to go on from.
    pub next: u64,
}

/// The output that has come since a bookmark.
#[derive(Debug, Default)]
pub struct Sequel {
    pub text: String,
    /// Whether the runtime is known to have dropped output that came between.
    pub follows_gap: bool,
    /// Where to go on from. It stays good when the server restarts.
    pub bookmark: String,
}

/// What a running container uses at present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// In thousandths of a core, over the last few seconds.
    pub cpus: u64,
    /// In MiB.
    pub memory: u64,
}

/// Runs containers.
///
/// Many calls run at once, each is safe to repeat, and any may be dropped at its timeout. The methods that are hidden
/// from the documentation are for Berth's own runtimes, and may change.
#[async_trait]
pub trait Runtime: Send + Sync {
    /// Answers once the container has started.
    async fn place(&self, instance: &InstanceRef, container: ContainerRequest) -> CallResult<()>;

    /// Answers once the container is gone, also when it never existed. No `place` of that id, in flight or
    /// later, may start anything.
    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()>;

    /// This owner's containers on the instance, exited ones included. It must not lag.
    async fn list_containers(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>>;

    /// Answers once the probe passes. By default it is tried over the network, from the server.
    async fn await_ready(&self, probe: &Probe) -> CallResult<()> {
        probe::await_passing(probe).await
    }

    /// Tries the probe once, in the same way. An error means that it could not be tried.
    async fn check_liveness(&self, probe: &Probe, timeout: Duration) -> CallResult<CheckResult> {
        probe::check(probe, timeout).await
    }

    /// A piece of the container's output, without waiting for more.
    async fn logs(&self, _instance: &InstanceRef, _container_id: &str, _start: LogStart) -> CallResult<LogChunk> {
        Err(CallError::fatal("this runtime keeps no logs"))
    }

    /// The end of a log, in a time that does not depend on its length. `next` need not be a true offset.
    #[doc(hidden)]
    async fn log_end(&self, instance: &InstanceRef, container_id: &str, bytes: u64) -> CallResult<LogChunk> {
        self.logs(instance, container_id, LogStart::TailBytes(bytes)).await
    }

    /// Reads on from a bookmark that an earlier call gave, or with an empty one, from the start.
    #[doc(hidden)]
    async fn follow_log(&self, instance: &InstanceRef, container_id: &str, bookmark: &str) -> CallResult<Sequel> {
        let offset = bookmark.parse().unwrap_or(0);
        let LogChunk { text, next } = self.logs(instance, container_id, LogStart::Offset(offset)).await?;
        // A plugin that ignores the offset would otherwise be read for ever.
        let text = if next > offset { text } else { String::new() };
        Ok(Sequel { follows_gap: next.saturating_sub(offset) > text.len() as u64, text, bookmark: next.to_string() })
    }

    /// Whether `place_with` delivers files, and sees to the container's own.
    #[doc(hidden)]
    fn takes_files(&self) -> bool {
        false
    }

    /// Like `place`.
    #[doc(hidden)]
    async fn place_with(
        &self,
        instance: &InstanceRef,
        container: ContainerRequest,
        with: Provisions,
    ) -> CallResult<()> {
        if !with.files.is_empty() {
            return Err(CallError::fatal("this runtime cannot put files into a container"));
        }
        self.place(instance, container).await
    }

    /// Whether `halt` does anything.
    #[doc(hidden)]
    fn can_halt(&self) -> bool {
        false
    }

    /// Ends the container's processes as `unplace` would, but keeps its output and files. A runtime need not.
    #[doc(hidden)]
    async fn halt(&self, _instance: &InstanceRef, _container_id: &str) -> CallResult<()> {
        Ok(())
    }

    /// Finds nothing if the runtime cannot read a container's files.
    #[doc(hidden)]
    async fn search(&self, _instance: &InstanceRef, _container_id: &str, _search: &mut FileSearch) -> CallResult<()> {
        Ok(())
    }

    /// Sends a signal, named without `SIG`, to the container's main process. Succeeds also when that has ended.
    async fn signal(&self, _instance: &InstanceRef, _container_id: &str, _signal: &str) -> CallResult<()> {
        Err(CallError::fatal("this runtime cannot send signals"))
    }

    /// Whether `exec` works.
    #[doc(hidden)]
    fn can_exec(&self) -> bool {
        false
    }

    /// Starts a further command in a running container, and returns the connection to it.
    #[doc(hidden)]
    async fn exec(
        &self,
        _instance: &InstanceRef,
        _container_id: &str,
        _spec: &ExecSpec,
    ) -> CallResult<Box<dyn Stream>> {
        Err(CallError::fatal("this runtime cannot run a command in a container"))
    }

    /// Whether `usage` is worth asking for. Without it, no unused room is lent and no memory pressure is noticed.
    fn can_report_usage(&self) -> bool {
        false
    }

    /// Looks once.
    async fn usage(&self, _instance: &InstanceRef, _container_id: &str) -> CallResult<Usage> {
        Err(CallError::fatal("this runtime does not measure what containers use"))
    }

    /// Whatever amounts a usable instance itself reports.
    #[doc(hidden)]
    async fn measure(&self, _instance: &InstanceRef) -> CallResult<Vec<Amount>> {
        Ok(Vec::new())
    }

    /// Called after the provider's `await_instance`. Answers once the runtime can run containers there, and has
    /// removed any that an earlier instance on the same machine left behind.
    #[doc(hidden)]
    async fn await_usable(&self, _instance: &InstanceRef) -> CallResult<()> {
        Ok(())
    }

    /// One quick try at reaching the instance, which need not have been launched.
    #[doc(hidden)]
    async fn ping(&self, _instance: &InstanceRef) -> CallResult<()> {
        Ok(())
    }

    /// The instances whose containers run on this one's machine, and which `await_usable` would clear away.
    #[doc(hidden)]
    async fn occupants(&self, _instance: &InstanceRef) -> CallResult<Vec<String>> {
        Ok(Vec::new())
    }

    /// The options that Spark's containers get unless their cluster sets them.
    #[doc(hidden)]
    fn spark_options(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// For a runtime whose containers do not end by themselves when their instance does.
    #[doc(hidden)]
    async fn instance_terminated(&self, _instance_id: &str) -> CallResult<()> {
        Ok(())
    }

    /// Refuses, before anything is launched, a template that could never be placed.
    #[doc(hidden)]
    fn check(&self, _template: &Template) -> Result<(), String> {
        Ok(())
    }

    /// Whether containers run this machine's programs, so that a path here means the same to them.
    #[doc(hidden)]
    fn uses_local_programs(&self) -> bool {
        false
    }

    /// What `berth status` should point out.
    #[doc(hidden)]
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The last lines of a container's output, or nothing if they cannot be had.
pub(crate) async fn log_tail(runtime: &dyn Runtime, instance: &InstanceRef, container_id: &str) -> String {
    let chunk = runtime.logs(instance, container_id, LogStart::TailBytes(TAIL_BYTES)).await;
    last_lines(&chunk.unwrap_or_default().text)
}

/// Completes a sentence that begins with the container.
fn out_of_memory(code: i32) -> String {
    format!("ran out of memory, and exited with code {code}; raise its memory, or its memory limit")
}

/// Sets a variable that only the runtime knows, and fills it in wherever the component has left it.
fn set_variable(container: &mut ContainerRequest, name: &str, value: &str) {
    container.env.retain(|variable| variable.name != name);
    for text in container.command.iter_mut().chain(container.env.iter_mut().map(|variable| &mut variable.value)) {
        *text = text.replace(&format!("${{{name}}}"), value);
    }
    container.env.push(Property { name: name.to_owned(), value: value.to_owned() });
}

fn last_lines(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}
