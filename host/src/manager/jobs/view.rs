//! Jobs and tasks as the HTTP API answers and the command line prints them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manager::annotations::{APPLICATION, WORKLOAD};
use crate::model::contract::{JobStatus, TaskStatus, property};
use crate::model::units::{Resources, timestamp};
use crate::model::views::{is_final, split};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Job {
    pub name: String,
    pub tenant: String,
    pub priority: i32,
    /// The program's own name.
    pub application: String,
    pub workload: Option<String>,
    #[schemars(extend("enum" = Job::STATES))]
    pub state: String,
    /// What it waits for, or why it has failed.
    pub reason: Option<String>,
    pub reason_code: Option<String>,
    pub tasks: u32,
    pub running: u32,
    pub succeeded: u32,
    /// Those that have no retries left.
    pub failed: u32,
    /// Of each task.
    pub resources: Resources,
    pub created_at: String,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
}

/// By its latest attempt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Task {
    pub index: u32,
    #[schemars(extend("enum" = Task::STATES))]
    pub state: String,
    pub attempts: u32,
    pub container: Option<String>,
    /// Only if it ended by itself.
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    pub reason_code: Option<String>,
    /// The last lines of each of a job's first 100 tasks to fail. They last as long as the job.
    pub log_tail: Option<String>,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
}

impl Job {
    pub(crate) const STATES: [&str; 7] =
        ["queued", "running", "stopping", "succeeded", "failed", "cancelled", "timed-out"];

    pub fn has_ended(&self) -> bool {
        is_final(&self.state)
    }
}

impl Task {
    pub const STATES: [&str; 5] = ["waiting", "running", "succeeded", "failed", "cancelled"];

    /// It will not be started again.
    pub fn has_ended(&self) -> bool {
        is_final(&self.state)
    }
}

impl From<JobStatus> for Job {
    fn from(job: JobStatus) -> Self {
        let [application, workload] = [APPLICATION, WORKLOAD].map(|name| property(&job.annotations, name).cloned());
        let (reason, reason_code) = split(job.reason);
        Self {
            name: job.name,
            tenant: job.tenant,
            priority: job.priority,
            application: application.unwrap_or_default(),
            workload,
            state: job.state,
            reason,
            reason_code,
            tasks: job.tasks,
            running: job.running,
            succeeded: job.succeeded,
            failed: job.failed,
            resources: job.resources.into(),
            created_at: timestamp(job.created_at),
            started_at: job.started_at.map(timestamp),
            ended_at: job.ended_at.map(timestamp),
        }
    }
}

impl From<TaskStatus> for Task {
    fn from(task: TaskStatus) -> Self {
        let (reason, reason_code) = split(task.reason);
        Self {
            index: task.index,
            state: task.state,
            attempts: task.attempts,
            container: task.container,
            exit_code: task.exit.as_ref().and_then(|exit| exit.code),
            reason,
            reason_code,
            log_tail: task.exit.map(|exit| exit.log_tail).filter(|tail| !tail.is_empty()),
            started_at: task.started_at.map(timestamp),
            ended_at: task.ended_at.map(timestamp),
        }
    }
}
