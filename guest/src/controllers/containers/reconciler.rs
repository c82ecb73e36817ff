//! Takes a container to its next state.

use super::{drain, exits, liveness, start};
use crate::base::{ContainerId, describe_duration};
use crate::scheduler::Sampler;
use crate::state::{Container, ContainerChange, ContainerState, Operation, State, Work};

pub fn reconcile(state: &mut State, id: ContainerId, sampler: &mut Sampler) {
    match state.containers().get(&id).map(|container| container.state) {
        Some(ContainerState::Waiting) => start::try_to_start(state, id, sampler),
        Some(ContainerState::Placing | ContainerState::Starting | ContainerState::Running) => {
            reconcile_active(state, id)
        }
        Some(ContainerState::Draining) => drain::reconcile(state, id),
        Some(ContainerState::Stopping | ContainerState::Dead) => reconcile_leaving(state, id),
        None => {}
    }
}

fn reconcile_active(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    if has_lost_its_leader(state, container) {
        return exits::replace(state, id, ContainerState::Stopping, 0, false);
    }
    let (operation, goal) = match container.state {
        ContainerState::Placing => (Operation::Place(id), "start"),
        ContainerState::Starting => (Operation::AwaitReady(id), "become ready"),
        _ => {
            liveness::schedule_check(state, id);
            return enforce_task_timeout(state, id);
        }
    };
    let limit = state.config().boot_timeout;
    if !state.has_timed_out(container.since, limit, Work::Container(id)) {
        return state.call(operation);
    }
    let trouble = state.operations().trouble(&operation, state.now()).unwrap_or("no reply");
    exits::fail(state, id, format!("did not {goal} within boot_timeout = {} ({trouble})", describe_duration(limit)));
}

/// Only once there is a new leader, so that followers keep working for as long as they can.
fn has_lost_its_leader(state: &State, container: &Container) -> bool {
    let Some(told) = &container.leader else { return false };
    let Some(group) = state.template_of(container).after.as_ref() else { return false };
    state.clusters()[&container.cluster].is_active()
        && !state.index(&container.cluster).members(group).running.contains(&told.id)
        && state.leader_of(&container.cluster, group).is_some()
}

fn enforce_task_timeout(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    let Some(timeout) = container.role.job().and_then(|job| state.jobs()[job].task_timeout) else { return };
    if state.has_timed_out(container.since, timeout, Work::Container(id)) {
        exits::fail(state, id, format!("ran for longer than task_timeout = {}", describe_duration(timeout)));
    }
}

fn reconcile_leaving(state: &mut State, id: ContainerId) {
    state.end_probes(id);
    // Only one change to a container is in flight, or a late place could undo the unplace.
    if !state.operations().is_in_flight(&Operation::Place(id)) {
        state.end_call(&Operation::Place(id));
        state.call(Operation::Unplace(id));
    }
    if state.has_timed_out(state.containers()[&id].since, state.config().call_timeout, Work::Container(id)) {
        state.change_container(id, ContainerChange::Stuck);
    }
}
