//! An instance's boot, its loss and its termination.

use super::failing;
use crate::base::{InstanceId, counted};
use crate::controllers::availability;
use crate::controllers::stopping::{Ending, endings, evictions};
use crate::model::Outcome;
use crate::model::wit::Amount;
use crate::state::{InstanceChange, InstanceState, Operation, State};

pub fn booted(state: &mut State, id: InstanceId, address: String, reported: &[Amount]) {
    let measured = availability::take_measure(state, id, reported);
    state.change_instance(id, InstanceChange::Booted { address: address.into(), measured });
    availability::note_boot(state, id);
}

pub fn boot_refused(state: &mut State, id: InstanceId, message: &str) {
    if !state.instances()[&id].is_unchecked {
        failing::fail_new_clusters_on(state, &[id], true, &format!("an instance cannot boot: {message}"));
    }
    boot_failed(state, id, message);
}

/// The cloud has turned out to lack the capacity, which says nothing against the type's settings.
pub fn withdrawn(state: &mut State, id: InstanceId, cause: String) {
    let (key, label) = (state.instances()[&id].key.clone(), state.instances()[&id].label(id));
    state.log_event("launch-failed", None, format!("did not get instance {label} of type {key}: {cause}"));
    terminate(state, id, &cause);
    availability::back_off(state, &key, cause);
}

/// A restored instance may have booted long ago, and be at work. It is only closed, and awaited further.
pub fn boot_failed(state: &mut State, id: InstanceId, cause: &str) {
    if state.instances()[&id].is_unchecked {
        state.set_responsive(id, false);
    } else {
        abandon_boot(state, id, cause);
    }
}

fn abandon_boot(state: &mut State, id: InstanceId, cause: &str) {
    availability::note_boot_failure(state, id, cause);
    let label = state.instances()[&id].label(id);
    state.log_event("boot-failed", None, format!("terminating instance {label}: {cause}"));
    terminate(state, id, cause);
}

pub fn lose(state: &mut State, id: InstanceId, cause: &str) {
    let instance = &state.instances()[&id];
    if instance.state == InstanceState::Booting {
        // An image that shuts itself down must not cause a tight loop of launches.
        return abandon_boot(state, id, cause);
    }
    let containers = counted(state.ledger().claims_on(id).count(), "container");
    let message = format!("instance {} is lost, with {containers}: {cause}", instance.label(id));
    state.log_event("instance-lost", None, message);
    if !state.instances()[&id].is_interrupted() {
        availability::note_reclaim(state, id, state.now());
    }
    availability::note_loss(state, id, cause);
    terminate(state, id, cause);
}

/// Gives up the instance's containers and has it terminated, so that it cannot come back.
pub fn terminate(state: &mut State, id: InstanceId, cause: &str) {
    let active = state.containers_at(id).filter(|(_, container)| container.state.is_active());
    for run in active.filter_map(|(_, container)| container.role.run().cloned()).collect::<Vec<_>>() {
        let message = format!("instance {} is lost: {cause}", state.instances()[&id].label(id));
        endings::end_run_attempt(state, &run, Ending::InstanceLost, Outcome::failed("instance-lost", message));
    }
    state.ledger().bound_to(id).collect::<Vec<_>>().into_iter().for_each(|container| state.unbind(container));
    state.ledger().containers_on(id).into_iter().for_each(|container| evictions::forget(state, container));
    state.end_call(&Operation::AwaitInstance(id));
    state.end_call(&Operation::Inspect(id));
    state.listings_mut().inspect_errors.remove(&id);
    state.listings_mut().silent_since.remove(&id);
    for stray in state.instances()[&id].strays.clone() {
        state.end_call(&Operation::RemoveStray(id, stray));
    }
    state.change_instance(id, InstanceChange::Terminating);
}

pub fn terminated(state: &mut State, id: InstanceId) {
    state.end_call(&Operation::Terminate(id));
    state.remove_instance(id);
}
