//! How a trial ends, and what becomes of its suspects.

use crate::base::{ContainerId, InstanceId, Millis, Name};
use crate::controllers::availability;
use crate::model::Obstacle;
use crate::scheduler::{Need, catalog, needs};
use crate::state::{
    Container, ContainerChange, ContainerState, FailureTracker, InstanceChange, Members, State, Subject, Trial, Work,
};

/// A container does well once it has lasted for this long, and for twice as long as the one that failed.
pub const SHORTEST_PROOF: Millis = 5000;

/// Where other work runs well, the cause may have been a brief outage of something else. It takes two verdicts within this long.
const SPARED_FOR: Millis = 3_600_000;

/// It runs, and no predecessor of it has died young.
pub fn is_sound(container: &Container) -> bool {
    container.state == ContainerState::Running && container.failures == 0
}

/// It has been sound for long enough to speak for its instance.
pub fn runs_well(state: &State, id: ContainerId) -> bool {
    let container = &state.containers()[&id];
    is_sound(container) && state.now() >= container.since + SHORTEST_PROOF
}

/// The cluster's containers that wait to start on the instance.
pub fn bound_to(state: &State, cluster: &Name, instance: InstanceId) -> Vec<ContainerId> {
    state.ledger().bound_to(instance).filter(|id| state.containers()[id].cluster == *cluster).collect()
}

/// Ends a trial that has run out of time, or has found nowhere else to go.
pub fn reconcile(state: &mut State, cluster: &Name) {
    let Some(index) = state.find_index(cluster) else { return };
    let Some(trial) = &index.transient.failures.trial else { return };
    if state.now() >= trial.ends_at {
        return end_trial(state, cluster, false, false);
    }
    let Some(obstacle) = state.queue().obstacle(cluster).filter(|_| !state.queue().is_in_plan(cluster)) else { return };
    let members = if let Subject::Group(group) = &trial.subject { Some(index.members(group)) } else { None };
    let (suspects, containers) = (trial.suspects(), state.containers());
    let elsewhere = || {
        members
            .into_iter()
            .flat_map(Members::by_dispensability)
            .filter(|id| !suspects.contains(&containers[id].instance))
    };
    // A job's other tasks will free capacity.
    let may_get_a_try = elsewhere().any(|id| containers[&id].role.job().is_some() || id > trial.latest);
    let may_launch = |need: &Need| catalog::may_soon_launch(state, &need.ask);
    if may_get_a_try || needs::needs_in(state, cluster, state.zone_of(cluster)).iter().any(may_launch) {
        return;
    }
    // Then the only other instance to be had is the suspect's replacement. That is worth it if nothing runs well there.
    let is_failing =
        |container: &Container| container.state.is_leaving() || container.cluster == *cluster && !is_sound(container);
    let is_unhealthy = obstacle == Obstacle::MaxInstances
        && index.transient.failures.is_still_suspect(trial)
        && elsewhere().any(|id| is_sound(&containers[&id]))
        && state.ledger().claims_on(trial.suspect).all(|(id, _)| is_failing(&containers[&id]));
    end_trial(state, cluster, false, is_unhealthy);
}

/// The cluster has another template, or has stopped.
pub fn forget_failures(state: &mut State, cluster: &Name) {
    end_trial(state, cluster, false, false);
    state.cluster_transient(cluster).failures = FailureTracker::default();
}

pub fn end_trial(state: &mut State, cluster: &Name, did_well: bool, is_unhealthy: bool) {
    let now = state.now();
    let failures = &mut state.cluster_transient(cluster).failures;
    let Some(trial) = failures.trial.take() else { return };
    let judged = trial.suspects().into_iter().filter(|suspect| is_unhealthy && (did_well || *suspect == trial.suspect));
    // Any success there since has cleared its strikes.
    let unhealthy: Vec<_> = judged.filter(|suspect| failures.strikes_on(*suspect, &trial.subject) > 0).collect();
    match trial.subject {
        Subject::Runs => drop(failures.strikes.remove(&(trial.suspect, Subject::Runs))),
        Subject::Group(_) => failures.last_trial = Some((now, did_well)),
    }
    state.cancel_wake(&Work::Trial(cluster.clone()));
    state.requeue(cluster);
    for suspect in trial.suspects() {
        if state.instances().contains(&suspect) {
            state.change_instance(suspect, InstanceChange::TrialEnded);
            if unhealthy.contains(&suspect) && !spare_once(state, suspect) {
                mark_unhealthy(state, suspect, cluster, &trial);
            }
        }
    }
}

fn spare_once(state: &mut State, id: InstanceId) -> bool {
    let is_spared = state.ledger().claims_on(id).any(|(other, _)| runs_well(state, other))
        && state.instances()[&id].transient.spared_at.is_none_or(|at| state.now() >= at + SPARED_FOR);
    state.instance_transient(id).spared_at = is_spared.then_some(state.now());
    is_spared
}

fn mark_unhealthy(state: &mut State, suspect: InstanceId, cluster: &Name, Trial { subject, cause, .. }: &Trial) {
    for id in bound_to(state, cluster, suspect) {
        state.change_container(id, ContainerChange::Excused);
    }
    // Anybody may read an instance's reason, so it tells nothing of the cluster.
    let verdict = "it keeps failing containers that run well on other instances";
    state.change_instance(suspect, InstanceChange::Unhealthy(Some(verdict.to_owned())));
    availability::note_unhealthy(state, suspect);
    let label = state.instances()[&suspect].label(suspect);
    let message =
        format!("instance {label} is closed, and will be replaced: {verdict} (one of group {subject} {cause})");
    state.log_event("instance-unhealthy", Some(cluster), message);
}
