//! The kinds of workload. Each is stored as a cluster with groups, so one queue, one quota and one way of preempting
//! serve them all.
//!
//! The journal and the API show a kind as a prefix of the name. Only this module knows those prefixes.

use super::refusal::invalid;
use super::wit::Refusal;
use crate::base::Name;

const JOB_PREFIX: &str = "job.";
const PLACEMENT_PREFIX: &str = "placed.";
const RUN_PREFIX: &str = "run.";

/// The one group of a job.
pub const TASK_GROUP: &str = "task";

/// What a cluster record stands for.
#[derive(Clone, Default, PartialEq)]
pub enum WorkloadKind {
    /// A cluster that a user manages.
    #[default]
    Cluster,
    /// The job with this name.
    Job(Name),
    /// One container that the outside scheduler with this name has placed.
    Placement(Name),
}

impl WorkloadKind {
    pub fn from_name(cluster: &str) -> Self {
        match (cluster.strip_prefix(JOB_PREFIX), cluster.strip_prefix(PLACEMENT_PREFIX)) {
            (Some(job), _) => Self::Job(job.into()),
            (_, Some(run)) => Self::Placement(run.split('.').next().unwrap_or(run).into()),
            _ => Self::Cluster,
        }
    }

    pub fn job(&self) -> Option<&Name> {
        if let Self::Job(job) = self { Some(job) } else { None }
    }

    pub fn scheduler(&self) -> Option<&Name> {
        if let Self::Placement(scheduler) = self { Some(scheduler) } else { None }
    }
}

/// What the containers of a group do.
#[derive(Clone, Default, PartialEq)]
pub enum Role {
    /// They run until they are stopped, and are replaced when they die.
    #[default]
    Service,
    /// Its one container is the run with this name.
    Run(Name),
    /// They run the tasks of the job with this name.
    Task(Name),
}

impl Role {
    pub fn from_name(kind: &WorkloadKind, group: &str) -> Self {
        match kind.job() {
            Some(job) => Self::Task(job.clone()),
            None => group.strip_prefix(RUN_PREFIX).map_or(Self::Service, |run| Self::Run(run.into())),
        }
    }

    pub fn run(&self) -> Option<&Name> {
        if let Self::Run(run) = self { Some(run) } else { None }
    }

    pub fn job(&self) -> Option<&Name> {
        if let Self::Task(job) = self { Some(job) } else { None }
    }

    pub fn is_run(&self) -> bool {
        self.run().is_some()
    }
}

pub fn cluster_of_job(job: &str) -> Name {
    [JOB_PREFIX, job].concat().into()
}

pub fn cluster_of_placement(run: &str) -> Name {
    [PLACEMENT_PREFIX, run].concat().into()
}

pub fn group_of_run(run: &str) -> Name {
    [RUN_PREFIX, run].concat().into()
}

pub fn refuse_reserved_cluster_name(name: &str) -> Result<(), Refusal> {
    if WorkloadKind::from_name(name) != WorkloadKind::Cluster {
        return Err(invalid(format!(
            "cluster names that begin with \"{JOB_PREFIX}\" or \"{PLACEMENT_PREFIX}\" are kept for jobs and outside schedulers"
        )));
    }
    Ok(())
}

pub fn refuse_reserved_group_name(name: &str) -> Result<(), Refusal> {
    if name.starts_with(RUN_PREFIX) {
        return Err(invalid(format!("the group name {name} is of the kind that runs have; choose another")));
    }
    Ok(())
}
