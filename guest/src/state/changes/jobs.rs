//! Changes to jobs and their tasks.

use crate::base::{ContainerId, Name};
use crate::model::{Outcome, Verdict, cluster_of_job};
use crate::state::indexes::Retained;
use crate::state::queues::Work;
use crate::state::records::{Job, Task, TaskAttempt, task_key};
use crate::state::store::State;

/// How many of a job's tasks keep their last log lines.
const MOST_TAILS: u32 = 100;

pub enum JobChange {
    /// The container with this name is being placed, for the task with this index.
    AttemptBegan {
        index: u32,
        container: String,
    },
    /// A task has got as far as running.
    TaskRan,
    /// The container no longer runs its task, whose record is now this.
    AttemptEnded {
        container: ContainerId,
        task: Task,
    },
    Ended(Outcome),
    /// It has ended, and its containers are gone.
    Over,
    /// An event has told of this state.
    Announced(&'static str),
}

impl State {
    pub fn add_job(&mut self, name: Name, job: Job) {
        self.records.jobs.insert(name.clone(), job);
        self.index_job(name);
    }

    pub fn change_job(&mut self, name: &Name, change: JobChange) {
        match change {
            JobChange::AttemptBegan { index, container } => self.begin_attempt(name, index, container),
            JobChange::TaskRan => self.records.jobs.edit(name).has_run = true,
            JobChange::AttemptEnded { container, task } => self.end_attempt(name, container, task),
            JobChange::Ended(outcome) => {
                self.records.jobs.edit(name).ended = Some((outcome, self.now));
                self.wake(Work::Job(name.clone()));
            }
            JobChange::Over => {
                let job = self.records.jobs.edit(name);
                job.is_over = true;
                self.tenants.count_live_tasks(&job.tenant, -(job.tasks as isize));
                self.cancel_wake(&Work::Job(name.clone()));
                self.index_job(name.clone());
            }
            JobChange::Announced(state) => self.records.jobs.edit_unstored(name).announced = state,
        }
    }

    fn begin_attempt(&mut self, name: &Name, index: u32, container: String) {
        let (job, key) = (self.records.jobs.edit(name), task_key(name, index));
        if index == job.begun {
            job.begun += 1;
            self.records.tasks.insert(key.clone(), Task::default());
        } else if let Some(place) = job.retry_queue.iter().position(|waiting| *waiting == index) {
            job.retry_queue.remove(place);
        }
        if job.started_at.is_none() {
            job.started_at = Some(self.now);
            self.wake(Work::Job(name.clone()));
        }
        let cluster = cluster_of_job(name);
        if self.records.clusters[&cluster].preempted_at.is_some() {
            self.records.clusters.edit(&cluster).preempted_at = None;
        }
        let task = self.records.tasks.edit(&key);
        task.attempts += 1;
        (task.container, task.started_at, task.ended) = (container, self.now, None);
    }

    fn end_attempt(&mut self, name: &Name, id: ContainerId, mut task: Task) {
        let container = self.records.containers.edit(&id);
        let (Some(TaskAttempt { index, .. }), Some((outcome, _))) = (container.task.take(), &mut task.ended) else {
            return;
        };
        let job = self.records.jobs.edit(name);
        if !task.is_finished || job.tails == MOST_TAILS {
            outcome.log_tail.clear();
        }
        job.tails += u32::from(!outcome.log_tail.is_empty());
        if !task.is_finished {
            job.retry_queue.push_back(index);
        } else {
            if outcome.verdict == Verdict::Succeeded {
                job.succeeded += 1;
            } else {
                job.failed += 1;
                job.first_failure
                    .get_or_insert(format!("task {index}, at attempt {}: {}", task.attempts, outcome.message));
            }
            // The container goes with it, so the shortfall stays the same and a plan under way stays valid.
            let groups = &mut self.records.clusters.edit(&container.cluster).groups;
            groups.entry(container.group.clone()).and_modify(|group| group.count = job.tasks_left());
        }
        *self.records.tasks.edit(&task_key(name, index)) = task;
    }

    pub(in crate::state) fn count_launched(&mut self, job: &Name, change: i32) {
        if self.records.jobs.contains(job) {
            let launched = &mut self.records.jobs.edit_unstored(job).launched;
            *launched = launched.saturating_add_signed(change);
        }
    }

    pub(in crate::state) fn index_job(&mut self, name: Name) {
        match &self.records.jobs[&name] {
            Job { is_over: true, ended: Some((_, at)), tasks, .. } => {
                self.retention.add(Retained::Job, name, *at, *tasks);
                self.wake(Work::OldRunsAndJobs);
            }
            Job { tenant, tasks, .. } => {
                self.tenants.count_live_tasks(tenant, *tasks as isize);
                self.retention.jobs_under_way.insert(name.clone());
                self.wake(Work::Job(name));
            }
        }
    }
}
