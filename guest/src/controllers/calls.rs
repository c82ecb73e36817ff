//! Turns operations into calls, and hands each result to the controller that it is for.

use super::containers::{drain, exits, liveness, requests, start};
use super::instances::{inspection, launches, lifecycle, listing};
use super::stopping::{evictions, pods};
use crate::base::{Budget, LONGEST_MESSAGE, describe_duration};
use crate::model::wit::{CallError, ErrorKind};
use crate::model::{Answer, Outbox, Output, Request};
use crate::state::{ContainerChange, InstanceChange, Operation, State, Work};

/// Makes the calls that are due.
pub fn issue(state: &mut State, budget: &mut Budget, outbox: Outbox) {
    let now = state.now();
    while budget.remains()
        && let Some(operation) = state.operations_mut().pop_due(now)
    {
        budget.spend(1);
        let Some(request) = request_for(state, &operation) else {
            state.end_call(&operation);
            continue;
        };
        let timeout = match request {
            Request::AwaitInstance(_) => state.config().boot_timeout,
            Request::CheckLiveness(.., timeout) => timeout + liveness::ANSWER_SLACK,
            _ => state.config().call_timeout,
        };
        outbox(Output::Call(state.operations_mut().begin(operation, now, timeout), &request));
    }
}

/// `None` when the operation is no longer needed.
fn request_for(state: &mut State, operation: &Operation) -> Option<Request> {
    let owner = || state.config().owner.clone();
    Some(match operation {
        Operation::Launch(id) => Request::Launch(launches::request(state, *id)?),
        Operation::AwaitInstance(id) => {
            Request::AwaitInstance(state.instances()[id].provider_id.as_deref()?.to_owned())
        }
        Operation::Terminate(id) => Request::Terminate(state.instances()[id].provider_id.as_deref()?.to_owned()),
        Operation::ListInstances(pool) => {
            Request::ListInstances { owner: state.config().pools[*pool].qualify(&owner()) }
        }
        Operation::Inspect(id) => Request::Inspect { instance: state.instance_ref(*id)?, owner: owner() },
        Operation::RemoveStray(id, name) => Request::Unplace(state.instance_ref(*id)?, name.to_string()),
        Operation::Place(id) => requests::place_request(state, *id)?,
        Operation::AwaitReady(id) => requests::probe_request(state, *id)?,
        Operation::CheckLiveness(id) => requests::liveness_request(state, *id)?,
        Operation::Signal(id) | Operation::AwaitDrained(id) => requests::drain_request(state, *id)?,
        Operation::Unplace(id) => {
            let container = &state.containers()[id];
            Request::Unplace(state.instance_ref(container.instance)?, container.name.clone())
        }
    })
}

pub fn succeed(state: &mut State, call: u64, answer: Answer) {
    let Some(attempt) = state.operations().attempt(call).cloned() else { return };
    if let Operation::Place(id) | Operation::Unplace(id) = &attempt.operation {
        let instance = state.containers()[id].instance;
        state.set_responsive(instance, true);
        state.note_answer(instance);
    }
    match (&attempt.operation, answer) {
        (Operation::Launch(id), Answer::Launched(ids)) => launches::launched(state, *id, ids),
        (Operation::AwaitInstance(id), Answer::Booted(address, measured)) => {
            lifecycle::booted(state, *id, address, &measured)
        }
        (Operation::Terminate(id), Answer::Done) => lifecycle::terminated(state, *id),
        (Operation::ListInstances(pool), Answer::Listed(instances)) => {
            if !listing::listed(state, *pool, &attempt, instances) {
                return;
            }
        }
        (Operation::Place(id), Answer::Booted(address, _)) => {
            state.change_container(*id, ContainerChange::GotAddress(address.into()));
            start::placed(state, *id)
        }
        (Operation::Place(id), Answer::Done) => start::placed(state, *id),
        (Operation::AwaitReady(id), Answer::Done) => start::became_ready(state, *id),
        (Operation::CheckLiveness(id), Answer::Checked(result)) => {
            liveness::checked(state, *id, &attempt, Some(result))
        }
        (Operation::Signal(id), Answer::Done) => drain::signalled(state, *id),
        (Operation::AwaitDrained(id), Answer::Done) => pods::stop(state, *id),
        (Operation::Unplace(id), Answer::Done) => evictions::forget(state, *id),
        (Operation::RemoveStray(id, name), Answer::Done) => {
            state.change_instance(*id, InstanceChange::StrayRemoved(name.clone()))
        }
        (Operation::Inspect(id), Answer::Inspected(containers)) => {
            inspection::inspected(state, *id, &attempt, containers)
        }
        (operation, _) => {
            let message = format!("the host answered {} with the result of another method", operation.method());
            return fail(state, call, unknown_outcome(message));
        }
    }
    state.end_call(&attempt.operation);
}

pub fn expire_calls(state: &mut State) {
    let now = state.now();
    while let Some(call) = state.operations_mut().pop_timed_out(now) {
        let Some(attempt) = state.operations().attempt(call) else { continue };
        let message = match attempt.operation {
            Operation::AwaitInstance(_) => "it has not booted yet".to_owned(),
            Operation::AwaitReady(_) => "its readiness check has not passed yet".to_owned(),
            Operation::AwaitDrained(_) => "it is still at work".to_owned(),
            _ => format!("no reply within call_timeout = {}", describe_duration(state.config().call_timeout)),
        };
        fail(state, call, unknown_outcome(message));
    }
}

/// Every failure is retried, unless what follows from it ends the operation.
pub fn fail(state: &mut State, call: u64, mut error: CallError) {
    let Some(attempt) = state.operations().attempt(call).cloned() else { return };
    error.message.truncate(error.message.floor_char_boundary(LONGEST_MESSAGE));
    let now = state.now();
    state.operations_mut().retry(&attempt, &error, now);
    if error.kind == ErrorKind::Throttled {
        state.store_throttle(&attempt.operation);
    }

    let CallError { kind, message, retry_after } = error;
    if let (Operation::Place(id) | Operation::Unplace(id), ErrorKind::Unknown) = (&attempt.operation, kind) {
        inspection::change_unanswered(state, *id);
    }
    match (attempt.operation.clone(), kind) {
        (Operation::Launch(id), _) => launches::failed(state, id, kind, message, retry_after),
        (Operation::ListInstances(pool), _) => listing::failed(state, pool, kind, message),
        (Operation::Place(id), ErrorKind::NoCapacity) => start::found_no_room(state, id, message),
        (Operation::Terminate(id), ErrorKind::NotFound) => lifecycle::terminated(state, id),
        (
            Operation::AwaitInstance(id) | Operation::Inspect(id) | Operation::RemoveStray(id, _),
            ErrorKind::NotFound,
        ) => {
            lifecycle::lose(state, id, &message);
        }
        (
            Operation::Place(id)
            | Operation::AwaitReady(id)
            | Operation::Signal(id)
            | Operation::AwaitDrained(id)
            | Operation::Unplace(id),
            ErrorKind::NotFound,
        ) => {
            lifecycle::lose(state, state.containers()[&id].instance, &message);
        }
        (Operation::AwaitInstance(id), ErrorKind::NoCapacity) => lifecycle::withdrawn(state, id, message),
        (Operation::AwaitInstance(id), ErrorKind::Fatal) => lifecycle::boot_refused(state, id, &message),
        (Operation::Place(id) | Operation::AwaitReady(id), ErrorKind::Fatal) => {
            exits::start_refused(state, id, &message)
        }
        (Operation::Signal(id) | Operation::AwaitDrained(id), ErrorKind::Fatal) => {
            drain::refused(state, id, &attempt.operation, &message)
        }
        (Operation::CheckLiveness(id), _) => {
            // Its period sets the pace.
            state.end_call(&attempt.operation);
            liveness::checked(state, id, &attempt, None);
        }
        // An unplace may be waiting for this call to end.
        (Operation::Place(id), _) => state.wake(Work::Container(id)),
        (Operation::Inspect(id), _) => inspection::inspect_failed(state, id, &attempt, kind, message),
        // Giving up on an unplace or a terminate would forget something that runs, so even `fatal` is retried.
        _ => {}
    }
}

fn unknown_outcome(message: String) -> CallError {
    CallError { kind: ErrorKind::Unknown, message, retry_after: 0 }
}
