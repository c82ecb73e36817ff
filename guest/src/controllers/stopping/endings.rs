//! Ends runs, jobs and clusters. A cluster takes its runs or its job with it, and a job or an ephemeral run its cluster.
//! The first outcome stands.

use super::attempts::Ending;
use super::{attempts, pods};
use crate::base::{Backoff, ContainerId, Name, counted};
use crate::controllers::bad_instances::verdicts;
use crate::controllers::history::observations;
use crate::controllers::run_costs;
use crate::model::wit::Reason;
use crate::model::{Outcome, TASK_GROUP, Verdict, cluster_of_job, group_of_run};
use crate::state::{ClusterChange, Failure, Inheritance, JobChange, Phase, PortNumbers, RunChange, State};

const RUN_RETRY: Backoff = Backoff { first: 2000, longest: 60_000 };

pub fn set_phase(state: &mut State, name: &Name, phase: Phase) {
    state.change_cluster(name, ClusterChange::Entered(phase));
    verdicts::forget_failures(state, name);
    let cluster = &state.clusters()[name];
    let Phase::Stopping(failure) = cluster.phase.clone() else { return };
    if let Some(job) = cluster.kind.job().cloned() {
        let outcome =
            failure.map_or_else(Outcome::cancelled, |failure| Outcome::failed(&failure.code, failure.message));
        return record_job_end(state, &job, outcome);
    }
    let outcome = match failure {
        Some(Failure { code, message }) => Outcome::failed(&code, format!("its cluster has failed: {message}")),
        None => Outcome::new(Verdict::Cancelled, "cluster-stopped", "its cluster was stopped"),
    };
    cluster.runs().iter().for_each(|run| record_run_end(state, run, outcome.clone()));
}

pub fn fail_cluster(state: &mut State, name: &Name, reason: Reason) {
    if state.clusters()[name].is_active() {
        set_phase(state, name, Phase::Stopping(Some(Failure { code: reason.code, message: reason.message })));
    }
}

pub fn finish_run(state: &mut State, name: &Name, outcome: Outcome) {
    let Some(run) = state.runs().get(name).filter(|run| run.ended.is_none()) else { return };
    let own_cluster = run.is_ephemeral.then(|| run.cluster.clone());
    record_run_end(state, name, outcome);
    own_cluster.iter().for_each(|cluster| stop_if_live(state, cluster));
}

/// Starts the run again if it may, and otherwise finishes it.
pub fn end_run_attempt(state: &mut State, name: &Name, ending: Ending, outcome: Outcome) {
    let Some(run) = state.runs().get(name).filter(|run| run.ended.is_none()) else { return };
    let is_own_fault = ending == Ending::Own;
    let retries = run.retries.as_ref().filter(|retries| {
        let has_one_left = if is_own_fault {
            retries.failures < retries.allowed
        } else {
            retries.interruptions + 1 < attempts::MOST_LOSSES
        };
        has_one_left && outcome.verdict == Verdict::Failed
    });
    let Some(retries) = retries else { return finish_run(state, name, outcome) };

    let (cluster, tenant, group) = (run.cluster.clone(), run.tenant.clone(), group_of_run(name));
    let (wait, count) = match is_own_fault {
        true => (
            RUN_RETRY.after(retries.failures + 1),
            format!("with retry {} of {}", retries.failures + 1, retries.allowed),
        ),
        false => (0, "which spends no retry".to_owned()),
    };
    let message = format!("run {name} starts again, {count}: {}", outcome.message);
    state.log_event_of(Some(tenant), "run-retrying", Some(&cluster), message);
    end_containers_of_run(state, name, &outcome);
    state.change_run(name, RunChange::Retried { is_own_fault });
    let not_before = state.now() + wait;
    state.pass_on(&cluster, &group, Inheritance { failures: 0, not_before, ports: PortNumbers::new() });
    state.requeue(&cluster);
}

pub fn finish_job(state: &mut State, name: &Name, outcome: Outcome) {
    if state.jobs()[name].ended.is_none() {
        record_job_end(state, name, outcome);
        stop_if_live(state, &cluster_of_job(name));
    }
}

/// Ends the container's task, if it has one, and the job with its last task. It must come before the container leaves.
///
/// Returns how often the task has failed, if its retry should back off. While there are fresh tasks, those come first
/// anyway.
pub fn end_attempt(state: &mut State, id: ContainerId, ending: Ending, outcome: Outcome) -> Option<u32> {
    let (name, task) = attempts::record_end(state, id, ending, outcome)?;
    let job = &state.jobs()[&name];
    if !task.is_finished {
        return (ending == Ending::Own && job.begun == job.tasks).then_some(task.failures);
    }
    if job.tasks_left() == 0 {
        let outcome = match &job.first_failure {
            None => Outcome::new(Verdict::Succeeded, "succeeded", ""),
            Some(first) => {
                let tasks = counted(job.tasks as usize, "task");
                Outcome::failed("tasks-failed", format!("{} of {tasks} failed; the first was {first}", job.failed))
            }
        };
        finish_job(state, &name, outcome);
    }
    None
}

fn stop_if_live(state: &mut State, cluster: &Name) {
    if state.clusters()[cluster].is_live() {
        set_phase(state, cluster, Phase::Stopping(None));
    }
}

fn record_run_end(state: &mut State, name: &Name, outcome: Outcome) {
    let cluster = state.runs()[name].cluster.clone();
    end_containers_of_run(state, name, &outcome);
    state.change_run(name, RunChange::Ended(outcome));
    state.change_cluster(&cluster, ClusterChange::RunRemoved(group_of_run(name)));
}

fn end_containers_of_run(state: &mut State, name: &Name, outcome: &Outcome) {
    let (cluster, group) = (state.runs()[name].cluster.clone(), group_of_run(name));
    observations::end(state, &cluster, &group, outcome.completion());
    run_costs::check_prices(state, name);
    let containers: Vec<_> = state.index(&cluster).members(&group).by_dispensability().collect();
    containers.into_iter().for_each(|id| pods::stop(state, id));
}

fn record_job_end(state: &mut State, name: &Name, outcome: Outcome) {
    if state.jobs()[name].ended.is_none() {
        observations::end(state, &cluster_of_job(name), TASK_GROUP, outcome.completion());
        state.change_job(name, JobChange::Ended(outcome));
    }
}
