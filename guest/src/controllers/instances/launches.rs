//! One launch per need, across any crash.

use super::failing;
use crate::base::{LaunchId, Millis, counted, describe_duration};
use crate::controllers::availability;
use crate::model::wit::{ErrorKind, LaunchRequest};
use crate::model::{extensions, to_properties};
use crate::scheduler::catalog;
use crate::state::{Launch, LaunchChange, Operation, Phase, State};

/// How long work waits for a pool that does not launch, if another would.
const PATIENCE: Millis = 15_000;

/// Asks for the launches that this `advance` has made.
pub fn order(state: &mut State) {
    for id in state.seal_launches() {
        state.call(Operation::Launch(id));
        let Launch { slots, key, token, .. } = &state.launches()[&id];
        let message = format!("launching {} of type {key} under token {token}", counted(slots.len(), "instance"));
        state.log_event("launch", None, message);
    }
}

/// The next attempt, if the launch is still worth one.
pub fn request(state: &mut State, id: LaunchId) -> Option<LaunchRequest> {
    let (launch, ledger, now) = (&state.launches()[&id], state.ledger(), state.now());
    let claimed = launch.slots.iter().filter(|slot| ledger.count_claims(**slot) > 0).count();
    let warm = launch.slots.iter().filter(|slot| ledger.is_warm(**slot)).count();
    let (wanted, in_doubt) = (claimed + warm.saturating_sub(state.warm_surplus()), launch.transient.in_doubt);
    if !in_doubt && wanted < launch.slots.len() {
        // Nothing has been bought, so what is still needed can be planned afresh.
        let message = format!("the launch under token {} is no longer needed in full", launch.token);
        state.log_event("launch-cancelled", None, message);
        state.remove_launch(id);
        return None;
    }
    if wanted * 2 < launch.slots.len() {
        // A repeat cannot ask for less, and may be the attempt that buys them all.
        give_up(state, id, "most of it is no longer needed".to_owned());
        return None;
    }
    let (trying_since, limit) =
        (*state.launch_transient(id).trying_since.get_or_insert(now), state.config().boot_timeout);
    if in_doubt && now >= trying_since + limit {
        let last_error = state.operations().trouble(&Operation::Launch(id), now).unwrap_or("no reply");
        give_up(
            state,
            id,
            format!("no attempt succeeded within boot_timeout = {} ({last_error})", describe_duration(limit)),
        );
        return None;
    }
    let launch = &state.launches()[&id];
    Some(LaunchRequest {
        token: launch.token.to_string(),
        owner: launch.owner.clone(),
        instance_type: launch.key.instance_type.to_string(),
        zone: launch.key.zone.as_deref().map(str::to_owned),
        market: launch.key.market.as_deref().map(str::to_owned),
        count: launch.count,
        parameters: to_properties(launch.parameters.clone()),
        extensions: extensions::of_pool(launch.key.pool.as_deref()),
    })
}

pub fn launched(state: &mut State, id: LaunchId, provider_ids: Vec<String>) {
    provider_ids.into_iter().for_each(|provider_id| state.change_launch(id, LaunchChange::Delivered(provider_id)));
    let launch = &state.launches()[&id];
    if launch.slots.is_empty() {
        return state.remove_launch(id);
    }
    let granted = launch.count as usize - launch.slots.len();
    fell_short(state, id, format!("the provider had only {granted} of the {} asked for", launch.count));
}

pub fn failed(state: &mut State, id: LaunchId, kind: ErrorKind, message: String, retry_after: Millis) {
    match kind {
        ErrorKind::Throttled => go_round(state, id, message, retry_after),
        ErrorKind::Unknown | ErrorKind::NotFound => {
            state.launch_transient(id).in_doubt = true;
            go_round(state, id, message, 0)
        }
        ErrorKind::NoCapacity => fell_short(state, id, message),
        ErrorKind::Fatal => {
            let launch = &state.launches()[&id];
            let (slots, in_doubt) = (Vec::from(launch.slots.clone()), launch.transient.in_doubt);
            let failure = format!("cannot launch instances of type {}: {message}", launch.key);
            failing::fail_new_clusters_on(state, &slots, false, &failure);
            if in_doubt { give_up(state, id, message) } else { fell_short(state, id, message) }
        }
    }
}

/// Leaves a launch that would keep its containers waiting for too long, if they can go to another pool.
fn go_round(state: &mut State, id: LaunchId, cause: String, retry_after: Millis) {
    let (launch, catalog) = (&state.launches()[&id], catalog::catalog(state));
    let (pool, retry_at) = (state.config().pool_of(&launch.key), state.now().saturating_add(retry_after));
    if !state.config().has_pools() || launch.transient.trying_since.is_none_or(|since| retry_at < since + PATIENCE) {
        return;
    }
    let waiting: Vec<_> = launch.slots.iter().flat_map(|slot| state.ledger().bound_to(*slot)).collect();
    let has_way_round = waiting.first().map(|id| &state.containers()[id]).is_some_and(|container| {
        let (cluster, mut ask) = (&state.clusters()[&container.cluster], state.ask_of(container));
        ask.constraints.scope.zone = None;
        let is_open = |(other, _): (usize, u32)| catalog.offerings[other].pool != pool && catalog.launchable(other) > 0;
        (cluster.settings.multi_pool || cluster.phase == Phase::Starting) && catalog.holding(&ask).any(is_open)
    });
    let in_doubt = launch.transient.in_doubt;
    availability::avoid_pool(state, pool, retry_at + 4 * PATIENCE);
    match (has_way_round, in_doubt) {
        (false, _) => {}
        (true, false) => fell_short(state, id, cause),
        (true, true) => {
            give_up(state, id, cause);
            waiting.into_iter().for_each(|container| state.unbind(container));
        }
    }
}

/// Its instances take no new containers. They count against `max_instances` until listings show them or miss them.
pub fn give_up(state: &mut State, id: LaunchId, cause: String) {
    let message = format!("the outcome of the launch under token {} is unknown: {cause}", state.launches()[&id].token);
    state.change_launch(id, LaunchChange::GivenUp(cause));
    state.log_event("launch-unknown", None, message);
}

/// The instances that the launch has not delivered will never come.
pub fn fell_short(state: &mut State, id: LaunchId, cause: String) {
    let launch = &state.launches()[&id];
    let key = launch.key.clone();
    let message = format!("did not get {} of type {key}: {cause}", counted(launch.slots.len(), "instance"));
    state.log_event("launch-failed", None, message);
    availability::back_off(state, &key, cause);
    state.remove_launch(id);
}
