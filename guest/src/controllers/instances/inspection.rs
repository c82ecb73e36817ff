//! Lists the containers of each instance in turn: the backstop for exits that no runtime reported, and for instances
//! that answer nothing.

use std::collections::BTreeSet;

use super::{adoption, lifecycle};
use crate::base::{ContainerId, InstanceId, Millis, Name, describe_duration};
use crate::controllers::containers::{exits, liveness};
use crate::controllers::stopping::evictions;
use crate::model::wit::{ErrorKind, ListedContainer};
use crate::state::{Attempt, InstanceChange, Operation, State, Work};

/// At most 100 listings a second, however large the fleet.
const SHORTEST_GAP: Millis = 10;

/// Listings go out in bunches, so that a large idle fleet wakes the host only this often.
const SHORTEST_PAUSE: Millis = 250;

pub fn inspect_next(state: &mut State) {
    let ready = state.ready_instances();
    let gap = (state.config().reconcile_every / ready.len().max(1) as u64).max(SHORTEST_GAP);
    let turn = ready.round_robin(state.listings().inspected_last, SHORTEST_PAUSE.div_ceil(gap) as usize);
    state.listings_mut().inspected_last = turn.last().copied();
    turn.iter().for_each(|id| state.call(Operation::Inspect(*id)));
    state.wake_at(Work::InspectNext, state.now() + gap * turn.len().max(1) as u64);
}

pub fn inspect_failed(state: &mut State, instance: InstanceId, attempt: &Attempt, kind: ErrorKind, message: String) {
    // The instance's turn comes again, and retries would escape the rate cap.
    state.end_call(&Operation::Inspect(instance));
    liveness::excuse_containers_on(state, instance);
    if attempt.at < state.awake_since() {
        return;
    }
    if state.listings().inspect_errors.is_empty() {
        let label = state.instances()[&instance].label(instance);
        state.log_event("listing-failed", None, format!("cannot list the containers of instance {label}: {message}"));
    }
    state.listings_mut().inspect_errors.insert(instance, message);
    // With its whole pool down, new work is better off in another.
    let is_down = state.config().has_pools() && state.listings().pools[state.pool_of(instance)].error.is_some();
    if is_down || state.instances()[&instance].is_unchecked {
        state.set_responsive(instance, false);
    }
    if kind == ErrorKind::Unknown {
        note_silence(state, instance, attempt);
    }
}

/// Replaces an instance that the provider lists and that answers nothing. When most of its pool is silent, the fault is
/// more likely on the way there. Then nothing is replaced, and every count starts again.
fn note_silence(state: &mut State, id: InstanceId, listing: &Attempt) {
    let (now, pool, grace) = (state.now(), state.pool_of(id), state.config().missing_grace);
    let since = *state.listings_mut().silent_since.entry(id).or_insert(now);
    let (mut silent, mut ready) = (state.listings().silent_since.len(), state.ready_instances().len());
    if state.config().has_pools() {
        silent = state.listings().silent_since.keys().filter(|id| state.pool_of(**id) == pool).count();
        ready = state.ready_instances().iter().filter(|id| state.pool_of(*id) == pool).count();
    }
    if silent * 2 > ready {
        state.listings_mut().pools[pool].outage_at = now;
    }
    let listings = state.listings();
    let since = since.max(listings.pools[pool].outage_at).max(state.awake_since());
    // A large fleet takes long to list, so the others must be known to have answered meanwhile.
    if listing.at >= since + grace && listings.answer_at >= since + grace / 2 {
        lifecycle::lose(
            state,
            id,
            &format!("it has answered nothing for missing_grace = {}", describe_duration(grace)),
        );
    }
}

/// A place or an unplace got no clear answer.
pub fn change_unanswered(state: &mut State, id: ContainerId) {
    let instance = state.containers()[&id].instance;
    state.set_responsive(instance, !state.listings().inspect_errors.contains_key(&instance));
}

pub fn inspected(state: &mut State, instance: InstanceId, attempt: &Attempt, listing: Vec<ListedContainer>) {
    state.listings_mut().inspect_errors.remove(&instance);
    state.note_answer(instance);
    state.set_responsive(instance, true);
    let mut unlisted: BTreeSet<_> = state.ledger().claims_on(instance).map(|(id, _)| id).collect();
    let mut strays = Vec::new();
    for listed in listing {
        match state.find_container(&listed.id).filter(|id| state.containers()[id].instance == instance) {
            Some(id) => {
                unlisted.remove(&id);
                match listed.exit {
                    Some(exit) => exits::exit_found(state, id, exit),
                    // One that hangs is listed as running too, so only passing its checks lets it settle.
                    None if state.liveness_of(id).is_some() => liveness::confirm_failure(state, id, attempt),
                    None => exits::seen_running(state, id),
                }
            }
            None => strays.push(listed),
        }
    }
    for id in unlisted {
        // An exit may have ended its cluster's runs, and unbound them.
        let Some(container) = state.containers().get(&id) else { continue };
        if !container.state.has_started() || attempt.serial <= container.transient.confirmed {
            continue;
        }
        if state.instances()[&instance].is_unchecked {
            // It may have ended in any way, so it does not count as a failure of its group or its task.
            evictions::evict(
                state,
                id,
                "restored",
                "gone by the time that a backup was restored, so its outcome is unknown",
            );
        } else {
            exits::fail(state, id, "disappeared from its instance".to_owned());
        }
    }
    // An older listing may still show a container that has been unplaced since.
    if attempt.serial > state.instances()[&instance].transient.last_unplace {
        strays.retain_mut(|stray| !adoption::adopt(state, instance, stray));
        note_strays(state, instance, strays);
        verify(state, instance);
    }
}

/// A stray that runs is somebody's work and is left alone. One that has exited only takes up capacity.
fn note_strays(state: &mut State, id: InstanceId, listed: Vec<ListedContainer>) {
    let instance = &state.instances()[&id];
    let (known, label) = (instance.strays.clone(), instance.label(id));
    let strays: BTreeSet<Name> = listed.iter().map(|stray| stray.id.as_str().into()).collect();
    for new in strays.difference(&known) {
        let message = format!("instance {label} has container {new}, which is not in the journal");
        state.log_event("stray-container", None, message);
    }
    for gone in known.difference(&strays) {
        state.end_call(&Operation::RemoveStray(id, gone.clone()));
    }
    for exited in listed.into_iter().filter(|stray| stray.exit.is_some()) {
        state.call(Operation::RemoveStray(id, exited.id.into()));
    }
    if strays != known {
        state.change_instance(id, InstanceChange::Strays(strays));
    }
}

/// After a restore: its containers have been listed, and the journal knows what to make of each.
fn verify(state: &mut State, id: InstanceId) {
    let instance = &state.instances()[&id];
    // A runtime may list nothing, and not fail, for an instance that has been given back since.
    if instance.is_unchecked && state.listings().pools[state.pool_of(id)].has_listed && instance.missing_since.is_none()
    {
        state.change_instance(id, InstanceChange::Checked);
        for container in state.ledger().containers_on(id) {
            state.wake(Work::Cluster(state.containers()[&container].cluster.clone()));
        }
    }
}
