//! Takes an instance to its next state.

use super::{disruptions, lifecycle};
use crate::base::{InstanceId, describe_duration};
use crate::controllers::consolidation::moves;
use crate::state::{InstanceState, Operation, State, Work};

pub fn reconcile(state: &mut State, id: InstanceId) {
    if !state.instances().contains(&id) {
        return moves::reconcile(state, id);
    }
    while let Some(container) = state.ledger().broken_binding(id) {
        state.unbind(container);
    }
    // In this order, so that replacements take over from whatever a disruption drains.
    disruptions::reconcile(state, id);
    moves::reconcile(state, id);
    let instance = &state.instances()[&id];
    match instance.state {
        InstanceState::Requested(_) => {}
        InstanceState::Booting => {
            let (since, limit) = (instance.since, state.config().boot_timeout);
            state.call(Operation::AwaitInstance(id));
            if state.has_timed_out(since, limit, Work::Instance(id)) {
                let trouble = state.operations().trouble(&Operation::AwaitInstance(id), state.now());
                let trouble = trouble.map(|trouble| format!(" ({trouble})")).unwrap_or_default();
                lifecycle::boot_failed(
                    state,
                    id,
                    &format!("it did not boot within boot_timeout = {}{trouble}", describe_duration(limit)),
                );
            }
        }
        InstanceState::Ready => {
            let waiting: Vec<_> = state.ledger().bound_to(id).collect();
            waiting.into_iter().for_each(|container| state.wake(Work::Container(container)));
        }
        InstanceState::Terminating => state.call(Operation::Terminate(id)),
    }
}
