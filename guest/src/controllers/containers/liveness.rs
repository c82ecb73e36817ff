//! Replaces a container that runs and no longer works.
//!
//! Silence is not absence. A failed check counts only once a later listing shows that the instance can be reached, and
//! the next check waits for that.

use super::exits;
use crate::base::{ContainerId, InstanceId, LONGEST_MESSAGE, Millis, counted, scramble};
use crate::model::wit::CheckResult;
use crate::state::{Attempt, FailedCheck, Health, Operation, State, Work};

/// An answer that comes this long after its check's timeout shows a host that was too busy to judge.
pub const ANSWER_SLACK: Millis = 5000;

pub fn schedule_check(state: &mut State, id: ContainerId) {
    let Some(liveness) = state.liveness_of(id) else { return };
    let container = &state.containers()[&id];
    let (operation, at) = match container.transient.health.as_deref() {
        Some(Health { unconfirmed: Some(_), .. }) => (Operation::Inspect(container.instance), state.now()),
        Some(health) => (Operation::CheckLiveness(id), health.checked_at + liveness.period),
        // Spread out, since thousands start together, and all do when the manager does.
        None => {
            let first = state.now().max(container.since + liveness.grace);
            (Operation::CheckLiveness(id), first + scramble(id.0) % liveness.period)
        }
    };
    state.call_at(operation, at);
}

/// `None` if the host could not try it. What says nothing about the container neither counts nor ends a row.
pub fn checked(state: &mut State, id: ContainerId, attempt: &Attempt, result: Option<CheckResult>) {
    let Some(timeout) = state.liveness_of(id).map(|liveness| liveness.timeout) else { return };
    let (now, serial, last_passed) =
        (state.now(), state.operations().last_serial(), state.listings().last_passed_check);
    let is_prompt = now <= attempt.at + timeout + ANSWER_SLACK;
    state.wake(Work::Container(id));
    let health = state.container_transient(id).health.get_or_insert_default();
    health.checked_at = now;
    let mut cause = match result {
        Some(CheckResult::Passed) => {
            (health.failures, health.last_silence) = (0, None);
            state.listings_mut().last_passed_check = last_passed.max(attempt.serial);
            state.note_answer(state.containers()[&id].instance);
            return exits::seen_running(state, id);
        }
        Some(CheckResult::Failed(cause)) if is_prompt => cause,
        // A check that has passed between two silences shows that the way to the fleet is open.
        Some(CheckResult::Silent(cause)) if is_prompt => match health.last_silence.replace(attempt.serial) {
            Some(earlier) if last_passed > earlier => cause,
            _ => return,
        },
        _ => return,
    };
    cause.truncate(cause.floor_char_boundary(LONGEST_MESSAGE));
    health.unconfirmed = Some(FailedCheck { serial, cause });
}

/// A listing shows the container as running, so its instance can be reached.
pub fn confirm_failure(state: &mut State, id: ContainerId, listing: &Attempt) {
    let Some(most) = state.liveness_of(id).map(|liveness| liveness.failures) else { return };
    let Some(health) = state.container_transient(id).health.as_mut().filter(|health| health.unconfirmed.is_some())
    else {
        return;
    };
    let confirmed = health.unconfirmed.take_if(|check| listing.serial > check.serial);
    health.failures += u32::from(confirmed.is_some());
    let failures = health.failures;
    // For its next check, or for a listing that is late enough.
    state.wake(Work::Container(id));
    if let Some(FailedCheck { cause, .. }) = confirmed.filter(|_| failures >= most) {
        exits::fail(state, id, format!("failed {} in a row ({cause})", counted(failures as usize, "liveness check")));
    }
}

/// The instance cannot be listed, so its containers' failures may be the network's.
pub fn excuse_containers_on(state: &mut State, instance: InstanceId) {
    for id in state.ledger().containers_on(instance) {
        if let Some(health) = &mut state.container_transient(id).health {
            (health.failures, health.unconfirmed) = (0, None);
            state.wake(Work::Container(id));
        }
    }
}
