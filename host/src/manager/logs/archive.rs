//! Saves, reads and prunes logs.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, SetOnce, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::database::{Durability, LogFilter, SavedLog, Tail};
use super::lazy::LazyDatabase;
use crate::backends::client::RuntimeClient;
use crate::backends::logs::{LogChunk, LogStart};
use crate::config::data_dir::DataDir;
use crate::engine::store::shared::Term;
use crate::manager::access::Caller;
use crate::manager::service::Handle;
use crate::model::calls::within;
use crate::model::clock::Clock;
use crate::model::contract::{CallError, CallResult, ContainerStatus, ErrorKind, InstanceRef, Millis};
use crate::model::names::GROUP_PREFIX;

/// Of a run that writes more, the end is kept.
pub const RUN_OUTPUT_BYTES: u64 = 32 << 20;
pub const TAIL_BYTES: u64 = 64 << 10;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// Of each database.
pub(super) const TOTAL_BYTES: u64 = 1 << 30;
const PRUNE_EVERY: Duration = Duration::from_secs(60);

/// The longest that each step of saving holds up an unplace.
const TIMEOUT: Duration = Duration::from_secs(10);

/// What is left of a run's output gets the time of this many steps.
const DRAIN_STEPS: u32 = 3;
const MOST_LOGS_OF_A_RUN: u32 = 2000;

pub(crate) struct LogArchive {
    pub(super) runtime: RuntimeClient,
    /// The manager starts after this exists, and may unplace at once.
    pub(super) handle: SetOnce<Handle>,
    pub(super) logs: LazyDatabase,
    pub(super) of_tasks: LazyDatabase,
    pub(super) time_limit: Duration,
    /// Not the system's, whose jump would expire every log.
    pub(super) clock: Clock,
    /// By container: held while a piece of its output is copied, so that the engine is asked for it once.
    pub(super) slots: std::sync::Mutex<HashMap<String, Weak<Mutex<()>>>>,
    /// Ids of runs' containers that have been placed. The manager's limits bound it.
    placed: mpsc::UnboundedSender<String>,
    arrivals: Mutex<mpsc::UnboundedReceiver<String>>,
}

/// A piece of a log, as the API answers.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LogPiece")]
pub struct LogPage {
    #[serde(flatten)]
    pub chunk: LogChunk,
    /// Whether the log has stopped growing.
    #[serde(default, rename = "final")]
    pub is_final: bool,
}

/// What is left to do once a container is gone.
pub(crate) enum Saved {
    Tails,
    /// With what to say if it is not known to be whole.
    RunOutput {
        caveat: Option<&'static str>,
    },
}

impl LogArchive {
    pub fn new(
        data_dir: &DataDir,
        term: Option<Arc<Term>>,
        runtime: RuntimeClient,
        call_timeout: Duration,
        clock: Clock,
    ) -> Self {
        let (placed, arrivals) = mpsc::unbounded_channel();
        // The unplace itself needs some of its time.
        let time_limit = TIMEOUT.min(call_timeout / 6);
        Self {
            runtime,
            handle: SetOnce::new(),
            logs: LazyDatabase::new(data_dir.saved_logs(), Durability::PowerLoss, term.clone()),
            of_tasks: LazyDatabase::new(data_dir.task_logs(), Durability::Crash, term),
            time_limit,
            clock,
            slots: Default::default(),
            placed,
            arrivals: arrivals.into(),
        }
    }

    /// Follows runs' output and drops old logs, until it is dropped. Nothing is saved before it has begun.
    pub async fn run(self: Arc<Self>, handle: Handle) {
        let _ = self.handle.set(handle);
        let open = self.logs.with_existing(|database| database.open_logs()).await;
        open.inspect_err(warn).into_iter().flatten().for_each(|id| self.follow(id));

        let (mut arrivals, mut prune) = (self.arrivals.lock().await, tokio::time::interval(PRUNE_EVERY));
        let (mut followers, mut followed) = (JoinSet::new(), HashSet::new());
        loop {
            tokio::select! {
                Some(id) = arrivals.recv() => if followed.insert(id.clone()) {
                    followers.spawn(self.clone().keep_up_with(id));
                },
                Some(Ok(id)) = followers.join_next() => drop(followed.remove(&id)),
                _ = prune.tick() => {
                    let oldest = self.clock.now().saturating_sub(KEPT_FOR.as_millis() as Millis);
                    for database in [&self.logs, &self.of_tasks] {
                        let pruned = database.with_existing(move |database| database.prune(oldest, TOTAL_BYTES));
                        let _ = pruned.await.inspect_err(warn);
                    }
                }
            }
        }
    }

    pub fn follow(&self, container_id: String) {
        let _ = self.placed.send(container_id);
    }

    /// Safe to repeat, also when the container has been removed meanwhile. Fails only if the manager does not answer.
    pub async fn save(&self, instance: &InstanceRef, container_id: &str) -> CallResult<Saved> {
        let is_copied = matches!(self.bookmark(container_id).await, Ok(Some(_)));
        let mut tail = None;
        if !is_copied {
            match within(self.time_limit, self.runtime.log_end(instance, container_id, TAIL_BYTES)).await {
                Ok(chunk) => tail = Some(chunk),
                // A runtime that keeps no logs costs no more than that call.
                Err(error) if error.kind == ErrorKind::Fatal => return Ok(Saved::Tails),
                Err(error) => tracing::warn!("cannot save the output of {container_id}: {}", error.message),
            }
        }
        let Some(container) = self.container(container_id).await? else { return Ok(Saved::Tails) };
        if let Some(run) = container.group.strip_prefix(GROUP_PREFIX) {
            let caveat = match timeout(DRAIN_STEPS * self.time_limit, self.drain(instance, &container)).await {
                Err(_) => Some("the rest of the output could not be saved"),
                Ok(()) if self.runtime.capabilities_at(&instance.id).files.is_some() || self.has_exited(run).await => {
                    None
                }
                Ok(()) => Some("this runtime does not keep what a run writes while it is being stopped"),
            };
            if self.is_spark(&container.cluster).await {
                self.save_events(instance, &container).await;
                self.save_executors_of_run(run, &container).await;
            }
            return Ok(Saved::RunOutput { caveat });
        }
        if let Some(job) = container.cluster.strip_prefix(crate::model::names::CLUSTER_PREFIX) {
            if let Some(tail) = tail {
                self.keep_of_task(job, &container, tail).await;
            }
            return Ok(Saved::Tails);
        }
        if let Some(LogChunk { text, next }) = tail {
            self.keep(&container, vec![Tail { file: String::new(), text, next, written_at: self.clock.now() }]).await;
        }
        if self.is_spark(&container.cluster).await {
            self.save_executors(instance, &container, crate::spark::executor_logs::FOLDER.to_owned()).await;
        }
        Ok(Saved::Tails)
    }

    pub async fn close(&self, container_id: &str, saved: Saved) {
        if let Saved::RunOutput { caveat } = saved {
            self.close_output(container_id, caveat).await;
        }
    }

    /// A container's output or one of its saved files, whether or not it still exists. `None` if there is no such log.
    pub async fn read(
        &self,
        caller: &Caller,
        container_id: &str,
        file: &str,
        start: LogStart,
    ) -> CallResult<Option<LogPage>> {
        let container = self.container(container_id).await?;
        let Some(container) = container.filter(|container| file.is_empty() && caller.sees(&container.tenant)) else {
            return self.read_closed(caller, container_id, file, start).await;
        };
        let chunk = match container.instance_ref() {
            None => Ok(LogChunk::default()),
            Some(_) if container.group.starts_with(GROUP_PREFIX) => self.read_output(&container, start).await,
            Some(instance) => self.runtime.logs(&instance, container_id, start).await,
        };
        // A task is over before its container goes, so its readers are apt to come just as that is removed.
        if container.cluster.starts_with(crate::model::names::CLUSTER_PREFIX)
            && !chunk.as_ref().is_ok_and(|chunk| !chunk.text.is_empty())
            && let Some(saved) = self.read_closed(caller, container_id, file, start).await?
        {
            return Ok(Some(saved));
        }
        Ok(Some(LogPage { chunk: chunk?, is_final: false }))
    }

    async fn read_closed(&self, caller: &Caller, id: &str, file: &str, start: LogStart) -> CallResult<Option<LogPage>> {
        for database in [&self.logs, &self.of_tasks] {
            let (caller, id, file) = (caller.clone(), id.to_owned(), file.to_owned());
            let read = database.with_existing(move |database| match database.tenant_of(&id)? {
                Some(tenant) if caller.sees(&tenant) => database.read(&id, &file, start),
                _ => Ok(None),
            });
            if let Some(chunk) = read.await.map_err(unusable)? {
                return Ok(Some(LogPage { chunk, is_final: true }));
            }
        }
        Ok(None)
    }

    /// Tasks' logs are listed only under their job's cluster.
    pub async fn list(&self, filter: LogFilter) -> Result<Vec<SavedLog>> {
        let is_job =
            filter.cluster.as_ref().is_some_and(|cluster| cluster.starts_with(crate::model::names::CLUSTER_PREFIX));
        let database = if is_job { &self.of_tasks } else { &self.logs };
        database.with_existing(move |database| database.list(&filter)).await
    }

    /// By the id of its container.
    pub async fn of_run(&self, container_id: &str) -> Vec<SavedLog> {
        let filter =
            LogFilter { run: Some(container_id.to_owned()), limit: MOST_LOGS_OF_A_RUN, ..LogFilter::default() };
        let mut logs = self.list(filter).await.inspect_err(warn).unwrap_or_default();
        logs.sort_by(|a, b| (a.file.is_some(), &a.container, &a.file).cmp(&(b.file.is_some(), &b.container, &b.file)));
        logs
    }

    pub(super) async fn read_saved(
        &self,
        container_id: &str,
        file: &str,
        start: LogStart,
    ) -> CallResult<Option<LogChunk>> {
        let (container_id, file) = (container_id.to_owned(), file.to_owned());
        self.logs.with_existing(move |database| database.read(&container_id, &file, start)).await.map_err(unusable)
    }

    pub(super) async fn keep(&self, container: &ContainerStatus, tails: Vec<Tail>) {
        let (container, now) = (container.clone(), self.clock.now());
        let _ = self.logs.with(move |database| database.put_tails(&container, &tails, now)).await.inspect_err(warn);
    }

    pub(super) async fn container(&self, id: &str) -> CallResult<Option<ContainerStatus>> {
        self.handle.wait().await.container(id).await.map_err(CallError::unknown)
    }

    async fn has_exited(&self, run: &str) -> bool {
        let status = self.handle.wait().await.run(run).await;
        status.ok().flatten().is_some_and(|run| run.exit.is_some())
    }
}

pub fn unusable(error: anyhow::Error) -> CallError {
    CallError::unknown(format!("the saved logs cannot be used: {error:#}"))
}

pub fn warn(error: &anyhow::Error) {
    tracing::warn!("the saved logs cannot be used: {error:#}");
}
