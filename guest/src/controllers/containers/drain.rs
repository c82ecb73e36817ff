//! Lets a container hand over its work before it is unplaced: a signal, then a probe, for up to a grace period.

use crate::base::{ContainerId, describe_duration};
use crate::controllers::stopping::pods;
use crate::state::{ContainerState, Operation, State, Work};

pub fn reconcile(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    if !container.is_main(id) {
        return;
    }
    let Some(grace) = state.template_of(container).drain.as_ref().map(|drain| drain.grace) else {
        // Otherwise its cluster stops it, once its replacement runs.
        if container.is_preempted
            || container.relocation.is_some()
            || !state.instances()[&container.instance].is_interrupted()
        {
            pods::stop(state, id);
        }
        return;
    };
    let next = if container.transient.is_signalled { Operation::AwaitDrained(id) } else { Operation::Signal(id) };
    if state.may_drain_for_ever(container) {
        // The next report of pins wakes it.
        if container.transient.is_signalled || !state.is_pinned(id) {
            state.call(next);
        }
    } else if state.has_timed_out(container.since, grace, Work::Container(id)) {
        cut_short(state, id, &format!("its grace of {} is over", describe_duration(grace)));
    } else {
        state.call(next);
    }
}

/// The runtime cannot signal the container, or cannot probe it.
pub fn refused(state: &mut State, id: ContainerId, operation: &Operation, cause: &str) {
    let container = &state.containers()[&id];
    if container.state != ContainerState::Draining || !state.may_drain_for_ever(container) {
        cut_short(state, id, cause);
    } else if *operation == Operation::Signal(id) {
        // It may still come to the end of its work by itself.
        state.end_call(operation);
        signalled(state, id);
    }
}

fn cut_short(state: &mut State, id: ContainerId, cause: &str) {
    let container = &state.containers()[&id];
    if container.state == ContainerState::Draining {
        let message = format!("container {} is stopped before it has handed over its work: {cause}", container.name);
        state.log_event("drain-cut-short", Some(&container.cluster.clone()), message);
        pods::stop(state, id);
    }
}

pub fn signalled(state: &mut State, id: ContainerId) {
    state.container_transient(id).is_signalled = true;
    state.wake(Work::Container(id));
}
