//! Ends pods that are no longer wanted.

use super::attempts;
use super::attempts::Ending;
use crate::base::ContainerId;
use crate::model::Outcome;
use crate::state::{ContainerChange, ContainerState, State};

/// Ends a pod at once.
pub fn stop(state: &mut State, id: ContainerId) {
    for member in state.pod_of(id) {
        if state.containers()[&member].task.is_some() {
            attempts::record_end(state, member, Ending::Interrupted, Outcome::cancelled());
        }
        let container = &state.containers()[&member];
        // Neither the end of a run nor a move must show as a change of the cluster's size.
        let is_extra = container.role.is_run() || container.relocation.is_some();
        let ending = if is_extra { ContainerState::Dead } else { ContainerState::Stopping };
        match container.state {
            ContainerState::Waiting => state.remove_container(member),
            present if present.is_leaving() => {}
            _ => state.change_container(member, ContainerChange::Entered(ending)),
        }
    }
}

/// Ends a pod gracefully, if it runs and its template says how. Otherwise it is stopped.
pub fn drain(state: &mut State, id: ContainerId) {
    let pod = state.pod_of(id);
    let Some(main) = pod.first().map(|main| &state.containers()[main]) else { return };
    if all_run(state, &pod) && state.template_of(main).drain.is_some() {
        begin_drain(state, pod);
    } else if main.state != ContainerState::Draining {
        stop(state, id);
    }
}

/// For a pod whose instance is about to be taken. Without a drain step, it runs until its replacement does.
pub fn drain_until_replaced(state: &mut State, id: ContainerId) {
    let pod = state.pod_of(id);
    if all_run(state, &pod) { begin_drain(state, pod) } else { drain(state, id) }
}

fn all_run(state: &State, pod: &[ContainerId]) -> bool {
    pod.iter().all(|member| state.containers()[member].state == ContainerState::Running)
}

fn begin_drain(state: &mut State, pod: Vec<ContainerId>) {
    pod.into_iter().for_each(|id| state.change_container(id, ContainerChange::Entered(ContainerState::Draining)));
}
