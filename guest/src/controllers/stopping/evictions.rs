//! Ends pods that are still wanted.

use super::attempts::Ending;
use super::{endings, pods};
use crate::base::ContainerId;
use crate::model::Outcome;
use crate::state::{ContainerChange, State};

/// Ends a pod at once, through no fault of its own. `cause` completes "it was".
pub fn evict(state: &mut State, id: ContainerId, code: &str, cause: &str) {
    let Some(container) = state.containers().get(&id) else { return };
    let (cluster, outcome) = (container.cluster.clone(), Outcome::failed(code, format!("it was {cause}")));
    match container.role.run().filter(|_| container.state.is_active()).cloned() {
        Some(run) => endings::end_run_attempt(state, &run, Ending::Interrupted, outcome),
        None => {
            endings::end_attempt(state, id, Ending::Interrupted, outcome);
            pods::stop(state, id);
        }
    }
    state.requeue(&cluster);
}

/// Gives a pod its drain step, and lets others be bound to its capacity at once. `cause` completes "it was".
pub fn preempt(state: &mut State, id: ContainerId, cause: &str) {
    let Some(container) = state.containers().get(&id).filter(|container| !container.state.is_leaving()) else { return };
    if state.template_of(container).drain.is_none() {
        return evict(state, id, "preempted", cause);
    }
    state.requeue(&container.cluster.clone());
    pods::drain(state, id);
    state.pod_of(id).into_iter().for_each(|member| state.change_container(member, ContainerChange::Preempted));
}

/// For a container that is known not to run, or whose instance is being terminated.
pub fn forget(state: &mut State, id: ContainerId) {
    if state.containers()[&id].task.is_some() {
        endings::end_attempt(
            state,
            id,
            Ending::InstanceLost,
            Outcome::failed("instance-lost", "its instance was lost"),
        );
    }
    state.remove_container(id);
}
