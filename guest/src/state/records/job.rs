//! A job and its tasks.
//!
//! A job has a cluster with one group, whose count is the number of tasks that are not finished. Its containers are
//! interchangeable until they are placed. Only then does each get a task, so no task waits for any one instance.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::base::{Millis, Name, is_default};
use crate::model::{Outcome, Properties, Ranking, Resources, Tenant};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub tenant: Tenant,
    pub priority: i32,
    pub tasks: u32,
    pub size: Resources,
    pub ranking: Ranking,
    pub retries: u32,
    pub task_timeout: Option<Millis>,
    pub timeout: Option<Millis>,
    pub max_instances: Option<u32>,
    pub annotations: Properties,
    pub created_at: Millis,
    pub started_at: Option<Millis>,
    /// A task has got as far as running.
    pub has_run: bool,
    /// The tasks below this index have records.
    pub begun: u32,
    pub succeeded: u32,
    pub failed: u32,
    /// How many of its tasks' records have been given a log tail.
    pub tails: u32,
    /// Names the first task that failed for good, and why.
    pub first_failure: Option<String>,
    pub ended: Option<(Outcome, Millis)>,
    /// Its containers are gone too, so the runtime has saved what it could.
    pub is_over: bool,
    /// Tasks that are to be started again.
    #[serde(skip)]
    pub retry_queue: VecDeque<u32>,
    /// How many instances that were launched for it exist.
    #[serde(skip)]
    pub launched: u32,
    /// The state that the last event told of.
    #[serde(skip)]
    pub announced: &'static str,
}

impl Job {
    pub fn tasks_left(&self) -> u32 {
        self.tasks - self.succeeded - self.failed
    }

    /// Whether a task has worked. A short one's exit can come before the news that it has started.
    pub fn has_worked(&self) -> bool {
        self.has_run || self.succeeded > 0
    }

    pub fn state(&self) -> &'static str {
        match self {
            Self { ended: Some((outcome, _)), is_over: true, .. } => outcome.verdict.name(),
            Self { ended: Some(_), .. } => "stopping",
            Self { started_at: Some(_), .. } => "running",
            _ => "queued",
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub attempts: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    /// How often it has lost its instance.
    #[serde(skip_serializing_if = "is_default")]
    pub losses: u32,
    /// This and the next two are of the latest attempt.
    pub container: String,
    pub started_at: Millis,
    pub ended: Option<(Outcome, Millis)>,
    /// It has succeeded, or has no retries left.
    pub is_finished: bool,
}

impl Task {
    pub fn awaits_retry(&self) -> bool {
        self.ended.is_some() && !self.is_finished
    }
}

pub fn task_key(job: &str, index: u32) -> Name {
    format!("{job}/{index:05}").into()
}
