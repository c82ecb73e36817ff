//! Jobs and tasks as users see them.

use crate::base::Name;
use crate::model::wit::{JobStatus, Reason, Refusal, TaskStatus};
use crate::model::{TASK_GROUP, cluster_of_job, refusal, to_properties};
use crate::scheduler::explain::containers::container_reason;
use crate::scheduler::explain::limits;
use crate::state::{Job, State, task_key};

pub fn job_page(
    state: &State,
    tenant: Option<&str>,
    ended: Option<bool>,
    after: Option<&str>,
    limit: usize,
) -> Vec<JobStatus> {
    let jobs = state.jobs().among((ended == Some(false)).then_some(&state.retention().jobs_under_way), after);
    let jobs = jobs.filter(|(_, job)| ended.is_none_or(|ended| ended == job.is_over));
    let page = jobs.filter(|(_, job)| tenant.is_none_or(|tenant| tenant == &*job.tenant)).take(limit);
    page.filter_map(|(name, _)| job_status(state, name)).collect()
}

pub fn job_status(state: &State, name: &str) -> Option<JobStatus> {
    let name = Name::from(name);
    let job = state.jobs().get(&name)?;
    let members = state.find_index(&cluster_of_job(&name)).map(|index| index.members(&TASK_GROUP.into()));
    Some(JobStatus {
        name: name.to_string(),
        tenant: job.tenant.to_string(),
        priority: job.priority,
        state: job.state().to_owned(),
        reason: job_reason(state, &name, job),
        tasks: job.tasks,
        running: members.map_or(0, |members| (members.starting.len() + members.running.len()) as u32),
        succeeded: job.succeeded,
        failed: job.failed,
        resources: job.size.to_amounts(),
        created_at: job.created_at,
        started_at: job.started_at,
        ended_at: job.ended.as_ref().map(|(_, at)| *at),
        annotations: to_properties(job.annotations.clone()),
        extensions: Vec::new(),
    })
}

fn job_reason(state: &State, name: &Name, job: &Job) -> Option<Reason> {
    let cluster = cluster_of_job(name);
    if let Some((outcome, _)) = &job.ended {
        let leaving = || Some(container_reason(state, state.find_index(&cluster)?.all.first()?));
        return outcome.reason().or_else(leaving);
    }
    let members = state.index(&cluster).members(&TASK_GROUP.into());
    if state.shortfall(&cluster, &TASK_GROUP.into()) > 0 {
        let reason = limits::planning_reason(state, &cluster);
        return Some(backlog_reason(state, job, &reason).filter(|_| members.count() > 0).unwrap_or(reason));
    }
    members.waiting.first().or(members.starting.first()).map(|id| container_reason(state, id))
}

/// More tasks than fit at once are nothing to act on: they get the capacity of those that finish.
fn backlog_reason(state: &State, job: &Job, obstacle: &Reason) -> Option<Reason> {
    let limit = match obstacle.code.as_str() {
        "max-instances" => format!("within max_instances = {}", state.config().max_instances?),
        "no-machines" => "on the machines that suit them".to_owned(),
        "quota" => format!("within the quota of tenant {}", job.tenant),
        _ => return None,
    };
    Some(Reason::new("backlog", format!("tasks wait their turn, since no more fit {limit}")))
}

pub fn task_page(state: &State, name: &str, first: u32, limit: usize) -> Result<Vec<TaskStatus>, Refusal> {
    let job = state.jobs().get(name).ok_or_else(|| refusal::unknown_job(name))?;
    let status = |index| {
        let task = state.tasks().get(&task_key(name, index));
        let ended = task.and_then(|task| task.ended.as_ref());
        let present = match (task, ended) {
            (Some(task), Some((outcome, _))) if task.is_finished => outcome.verdict.name(),
            (Some(_), None) => "running",
            _ if job.ended.is_some() => "cancelled",
            _ => "waiting",
        };
        TaskStatus {
            index,
            state: present.to_owned(),
            attempts: task.map_or(0, |task| task.attempts),
            container: task.map(|task| task.container.clone()),
            reason: ended.and_then(|(outcome, _)| outcome.reason()),
            exit: ended.and_then(|(outcome, _)| outcome.exit()),
            started_at: task.map(|task| task.started_at),
            ended_at: ended.map(|(_, at)| *at),
            extensions: Vec::new(),
        }
    };
    Ok((first..job.tasks).take(limit).map(status).collect())
}
