//! A task's attempts: each begins when a container is placed, and ends however that does.

use serde::{Deserialize, Serialize};

use super::GROUP;
use crate::clusters::internal::job_of;
use crate::config::describe_duration;
use crate::contract::Millis;
use crate::history::WORKLOAD;
use crate::ids::{ContainerId, Name};
use crate::journal::is_default;
use crate::manager::{Manager, counted};
use crate::runs::{Outcome, Verdict};
use crate::work::Work;

/// A task that loses its instance this often may be the cause.
const MOST_LOSSES: u32 = 10;
const MOST_TAILS: u32 = 100;

pub fn key(job: &str, index: u32) -> Name {
    format!("{job}/{index:05}").into()
}

/// What a container is running.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Attempt {
    pub index: u32,
    pub number: u32,
    /// How many tasks the job has.
    pub of: u32,
}

/// How a task has done before its present attempt.
#[derive(Clone, Copy)]
pub struct TaskRecord {
    pub index: u32,
    pub failures: u32,
    pub retries_left: u32,
}

/// Whose fault the end of an attempt was.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Own,
    InstanceLost,
    /// Berth has stopped it.
    Interrupted,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub(super) attempts: u32,
    #[serde(skip_serializing_if = "is_default")]
    failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    losses: u32,
    /// This and the next two are of the latest attempt.
    pub(super) container: String,
    pub(super) started_at: Millis,
    pub(super) ended: Option<(Outcome, Millis)>,
    /// It has succeeded, or has no retries left.
    pub(super) is_finished: bool,
}

impl Task {
    pub(super) fn is_waiting(&self) -> bool {
        self.ended.is_some() && !self.is_finished
    }
}

impl Manager {
    /// Gives a container that is being placed the next task, if it is a job's. Retries come last, which spaces them out.
    pub fn begin_attempt(&mut self, id: ContainerId) -> Option<Attempt> {
        let container = &self.records.containers[&id];
        let (cluster, name) = (container.cluster.clone(), Name::from(job_of(&container.cluster)?));
        let job = self.records.jobs.edit(&name);
        let on_trial = self.rosters[&cluster].probation.task_on_trial();
        let index = match on_trial.and_then(|index| job.again.iter().rposition(|waiting| *waiting == index)) {
            Some(place) => job.again.remove(place)?,
            None if job.begun < job.tasks => job.begun,
            None => job.again.pop_front()?,
        };
        if index == job.begun {
            job.begun += 1;
            self.records.tasks.insert(key(&name, index), Task::default());
        }
        if job.started_at.is_none() {
            job.started_at = Some(self.now);
            self.agenda.push(Work::Job(name.clone()));
        }
        if self.records.clusters[&cluster].preempted_at.is_some() {
            self.records.clusters.edit(&cluster).preempted_at = None;
        }
        let task = self.records.tasks.edit(&key(&name, index));
        task.attempts += 1;
        (task.container, task.started_at, task.ended) = (container.name.clone(), self.now, None);
        let attempt = Attempt { index, number: task.attempts, of: job.tasks };
        if let Some(workload) = job.annotations.get(WORKLOAD).cloned() {
            self.begin_study(id, &name, &workload, false);
        }
        Some(attempt)
    }

    /// It must come before the container leaves. Returns how often the task has failed, if its retry should back off:
    /// while there are fresh tasks, those come first anyway.
    pub fn end_attempt(&mut self, id: ContainerId, ending: Ending, mut outcome: Outcome) -> Option<u32> {
        self.records.containers.get(&id)?.task?;
        let container = self.records.containers.edit(&id);
        let (index, cluster) = (container.task.take()?.index, container.cluster.clone());
        let name = Name::from(job_of(&cluster)?);
        let (job, task) = (self.records.jobs.edit(&name), self.records.tasks.edit(&key(&name, index)));
        let has_succeeded = outcome.verdict == Verdict::Succeeded;
        task.failures += u32::from(ending == Ending::Own && !has_succeeded);
        task.losses += u32::from(ending == Ending::InstanceLost);
        task.is_finished = has_succeeded || task.failures > job.retries || task.losses >= MOST_LOSSES;
        if !task.is_finished || job.tails == MOST_TAILS {
            outcome.log_tail.clear();
        }
        job.tails += u32::from(!outcome.log_tail.is_empty());
        let failure = format!("task {index}, at attempt {}: {}", task.attempts, outcome.message);
        task.ended = Some((outcome, self.now));
        if !task.is_finished {
            job.again.push_back(index);
            return (ending == Ending::Own && job.begun == job.tasks).then_some(task.failures);
        }
        if has_succeeded {
            job.succeeded += 1;
        } else {
            job.failed += 1;
            job.first_failure.get_or_insert(failure);
        }

        // The container goes with it, so the shortfall stays the same and a plan under way stays valid.
        let left = job.tasks - job.succeeded - job.failed;
        self.records.clusters.edit(&cluster).groups.entry(GROUP.into()).and_modify(|group| group.count = left);
        if left == 0 {
            let outcome = match &job.first_failure {
                None => Outcome::new(Verdict::Succeeded, "succeeded", ""),
                Some(first) => Outcome::failed(
                    "tasks-failed",
                    format!("{} of {} failed; the first was {first}", job.failed, counted(job.tasks as usize, "task")),
                ),
            };
            self.conclude_job(&name, outcome);
        }
        None
    }

    pub fn task_record(&self, id: ContainerId) -> Option<TaskRecord> {
        let container = &self.records.containers[&id];
        let (job, index) = (job_of(&container.cluster)?, container.task?.index);
        let failures = self.records.tasks.get(&key(job, index))?.failures;
        Some(TaskRecord { index, failures, retries_left: self.records.jobs.get(job)?.retries.saturating_sub(failures) })
    }

    pub fn note_task_ready(&mut self, cluster: &str) {
        if let Some(name) = job_of(cluster).filter(|job| !self.has_job_run(job)) {
            self.records.jobs.edit(&name.into()).has_run = true;
        }
    }

    /// For a container that runs.
    pub fn watch_attempt(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        let job = job_of(&container.cluster).and_then(|job| self.records.jobs.get(job));
        let Some(timeout) = job.and_then(|job| job.task_timeout) else { return };
        match self.deadline(container.since, timeout) {
            deadline if self.now < deadline => self.agenda.push_at(Work::Container(id), deadline),
            _ => {
                self.container_failed(id, format!("ran for longer than task_timeout = {}", describe_duration(timeout)))
            }
        }
    }
}
