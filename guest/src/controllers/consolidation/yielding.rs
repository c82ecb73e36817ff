//! Moves give way to requests.

use super::moves;
use crate::base::InstanceId;
use crate::scheduler::consolidation::Contention;
use crate::state::{Container, ContainerChange, State};

/// Gives up the consolidations that hold what a request is waiting for. A pod that drains for a move counts as
/// preempted by a request of a higher priority.
pub fn yield_to_requests(state: &mut State) {
    if state.emptying().is_empty() && state.outgoing().is_empty() {
        return;
    }
    let contention = Contention::of(state);
    if contention.is_empty() {
        return;
    }
    let in_the_way: Vec<_> = state.emptying().iter().filter(|id| is_in_the_way(state, &contention, *id)).collect();
    in_the_way.into_iter().for_each(|id| moves::abandon(state, id, "a request is waiting for capacity"));

    let is_outranked = |container: &Container| {
        let priority = state.clusters()[&container.cluster].settings.priority;
        !container.is_preempted && rival_of(state, &contention, container) > Some(priority)
    };
    let outranked = state.outgoing().iter().filter(|id| is_outranked(&state.containers()[id]));
    for member in outranked.flat_map(|id| state.pod_of(id)).collect::<Vec<_>>() {
        state.change_container(member, ContainerChange::Preempted);
    }
}

fn is_in_the_way(state: &State, contention: &Contention, source: InstanceId) -> bool {
    let launched = state.instances()[&source].consolidation.iter().flat_map(|own| &own.launched);
    let mut offerings = launched.filter_map(|id| state.instances().get(id)?.offering);
    let holds_a_place = offerings
        .any(|one| contention.forbids_launch || contention.wanted.contains(&state.config().offerings[one].name));
    state
        .replacements_for(source)
        .any(|id| holds_a_place || rival_of(state, contention, &state.containers()[&id]).is_some())
}

/// The highest priority among the requests that want the container's quota, or would preempt for its capacity.
fn rival_of(state: &State, contention: &Contention, container: &Container) -> Option<i32> {
    let offering = state.instances()[&container.instance].offering.map(|offering| &state.config().offerings[offering]);
    let for_capacity = offering.and_then(|offering| contention.fought_over.get(&offering.name));
    for_capacity.max(contention.tenants.get(state.tenant_of(&container.cluster))).copied()
}

/// Preemption has waited for long enough for the instances that were given back.
pub fn end_wait(state: &mut State) {
    state.queue_mut().given_back.clear();
    state.queue_mut().retry_blocked();
}
