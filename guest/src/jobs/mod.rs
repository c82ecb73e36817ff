//! Jobs: tasks that run to completion, each at least once.
//!
//! A job is a cluster with one group, whose count is the number of tasks that are not finished. Its containers are
//! interchangeable until they are placed. Only then does each get a task, so no task waits for any one instance.

mod commands;
mod ranking;
mod status;
mod tasks;

use std::collections::{BTreeMap, VecDeque};

use ranking::Ranking;
use serde::{Deserialize, Serialize};
pub use tasks::{Attempt, Ending, Task, TaskRecord};

use crate::clusters::Phase;
use crate::clusters::internal::{cluster_of_job, job_of};
use crate::contract::{Millis, Properties};
use crate::ids::{InstanceId, Name};
use crate::journal::Records;
use crate::manager::Manager;
use crate::resources::Resources;
use crate::retention::Kind;
use crate::runs::{Outcome, announcement};
use crate::sharing::Tenant;
use crate::work::{Budget, Work};

const GROUP: &str = "task";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    tenant: Tenant,
    priority: i32,
    tasks: u32,
    size: Resources,
    ranking: Ranking,
    retries: u32,
    task_timeout: Option<Millis>,
    timeout: Option<Millis>,
    max_instances: Option<u32>,
    annotations: Properties,
    created_at: Millis,
    started_at: Option<Millis>,
    /// A task has got as far as running.
    has_run: bool,
    /// The tasks below this index have records.
    begun: u32,
    succeeded: u32,
    failed: u32,
    /// How many of its tasks' records have been given a log tail.
    tails: u32,
    /// Names the first task that failed for good, and why.
    first_failure: Option<String>,
    ended: Option<(Outcome, Millis)>,
    /// Its containers are gone too, so the runtime has saved what it could.
    is_over: bool,
    /// Tasks that are to be started again.
    #[serde(skip)]
    again: VecDeque<u32>,
    /// How many instances that were launched for it exist.
    #[serde(skip)]
    launched: u32,
    /// The state that the last event told of.
    #[serde(skip)]
    announced: &'static str,
}

#[derive(Default)]
pub struct JobBooks {
    /// How many tasks the jobs that are under way have, by tenant. Holds no zeros.
    live_tasks: BTreeMap<Tenant, usize>,
    probes: ranking::Probes,
}

impl JobBooks {
    fn count_live(&mut self, tenant: &Tenant, tasks: isize) {
        let count = self.live_tasks.remove(tenant).unwrap_or(0).saturating_add_signed(tasks);
        self.live_tasks.extend((count > 0).then(|| (tenant.clone(), count)));
    }
}

/// What a journal lacks of its jobs, if anything.
pub fn missing_record(records: &Records) -> Option<String> {
    for (name, job) in records.jobs.iter() {
        let has_group =
            records.clusters.get(&cluster_of_job(name)).is_some_and(|cluster| cluster.groups.contains_key(GROUP));
        if job.ended.is_none() && !has_group {
            return Some(format!("the cluster of job {name}"));
        }
        if let Some(index) = (0..job.begun).find(|index| !records.tasks.contains(&tasks::key(name, *index))) {
            return Some(format!("task {index} of job {name}"));
        }
    }
    let mut jobs = records.clusters.iter().filter_map(|(cluster, _)| job_of(cluster));
    jobs.find(|job| records.jobs.get(*job).is_none()).map(|job| format!("job {job}"))
}

impl Manager {
    pub fn resume_jobs(&mut self) {
        for name in self.records.jobs.keys() {
            let job = &self.records.jobs[&name];
            if let (true, Some((_, at))) = (job.is_over, &job.ended) {
                self.shelve(Kind::Job, name, *at, job.tasks);
                continue;
            }
            self.job_books.count_live(&job.tenant, job.tasks as isize);
            let again = (0..job.begun).filter(|index| self.records.tasks[&tasks::key(&name, *index)].is_waiting());
            let (again, state) = (again.collect(), self.job_state(&name));
            let job = self.records.jobs.edit_unstored(&name);
            (job.again, job.announced) = (again, state);
            self.retention.jobs_under_way.insert(name.clone());
            self.agenda.push(Work::Job(name));
        }
        let launched = self.records.instances.iter().filter_map(|(_, instance)| instance.launched_for.clone());
        launched.collect::<Vec<_>>().iter().for_each(|job| self.count_launched(job, 1));
    }

    pub fn has_job_run(&self, name: &str) -> bool {
        // A short task's exit can come before the news that it has started.
        self.records.jobs.get(name).is_some_and(|job| job.has_run || job.succeeded > 0)
    }

    /// How many more instances may be launched for the cluster, if it is a job that limits them or has one on trial.
    pub fn launch_allowance(&self, cluster: &str) -> Option<usize> {
        let job = self.records.jobs.get(job_of(cluster)?)?;
        let own = job.max_instances.map(|most| most.saturating_sub(job.launched) as usize);
        own.into_iter().chain(self.rosters.get(cluster).and_then(|roster| roster.probation.launches_left())).min()
    }

    /// Counts a new instance against the cluster's allowance, if it has any left.
    pub fn charge_launch(&mut self, cluster: &str, instance: InstanceId) {
        if let Some(job) = job_of(cluster).filter(|_| self.launch_allowance(cluster).is_some_and(|left| left > 0)) {
            let job = Name::from(job);
            self.roster_mut(&cluster.into()).probation.note_launch();
            self.count_launched(&job, 1);
            self.records.instances.edit(&instance).launched_for = Some(job);
        }
    }

    pub fn count_launched(&mut self, job: &Name, change: i32) {
        if self.records.jobs.contains(job) {
            let launched = &mut self.records.jobs.edit_unstored(job).launched;
            *launched = launched.saturating_add_signed(change);
        }
    }

    /// The first outcome stands.
    fn conclude_job(&mut self, name: &Name, outcome: Outcome) {
        if self.records.jobs[name].ended.is_none() {
            self.end_study(&cluster_of_job(name), GROUP, outcome.completion());
            self.records.jobs.edit(name).ended = Some((outcome, self.now));
            self.agenda.push(Work::Job(name.clone()));
            let cluster = cluster_of_job(name);
            if self.records.clusters[&cluster].is_live() {
                self.set_phase(&cluster, Phase::Stopping(None));
            }
        }
    }

    /// Does nothing while the cluster is live.
    pub fn end_job_with_cluster(&mut self, cluster: &Name) {
        let Some(job) = job_of(cluster) else { return };
        let outcome = match &self.records.clusters[cluster].phase {
            Phase::Stopping(Some(failure)) => Outcome::failed(&failure.code, &failure.message),
            Phase::Stopping(None) => Outcome::cancelled(),
            _ => return,
        };
        self.conclude_job(&job.into(), outcome);
    }

    pub fn tend_job(&mut self, name: &Name) {
        let Some(job) = self.records.jobs.get(name).filter(|job| !job.is_over) else { return };
        if let Some(timeout) = job.timeout.filter(|_| job.ended.is_none()) {
            match self.deadline(job.created_at, timeout) {
                deadline if self.now < deadline => self.agenda.push_at(Work::Job(name.clone()), deadline),
                _ => self.conclude_job(name, Outcome::timed_out(timeout)),
            }
        }
        let (job, cluster) = (&self.records.jobs[name], cluster_of_job(name));
        if let Some((_, at)) = job.ended.as_ref().filter(|_| !self.records.clusters.contains(&cluster)) {
            self.job_books.count_live(&job.tenant, -(job.tasks as isize));
            self.shelve(Kind::Job, name.clone(), *at, job.tasks);
            self.records.jobs.edit(name).is_over = true;
            self.agenda.cancel_deadline(&Work::Job(name.clone()));
        }
        let state = self.job_state(name);
        if std::mem::replace(&mut self.records.jobs.edit_unstored(name).announced, state) != state {
            let job = &self.records.jobs[name];
            let reason = job.ended.as_ref().filter(|_| job.is_over).and_then(|(outcome, _)| outcome.reason());
            let message = announcement("job", name, state, reason);
            self.log_event_of(Some(job.tenant.clone()), &format!("job-{state}"), Some(&cluster), message);
        }
    }

    pub fn forget_job(&mut self, name: &Name, budget: &mut Budget) {
        let job = self.records.jobs.remove(name);
        (0..job.begun).for_each(|index| drop(self.records.tasks.remove(&tasks::key(name, index))));
        budget.spend(job.begun as usize);
    }
}
