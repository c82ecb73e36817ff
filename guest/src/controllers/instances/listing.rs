//! Compares the records with the provider's listing. Silence is not absence: only a successful listing that was asked
//! for after an instance was confirmed can miss it.

use std::collections::{BTreeMap, BTreeSet};

use super::{launches, lifecycle};
use crate::base::{InstanceId, Millis, describe_duration};
use crate::controllers::availability;
use crate::model::wit::{ErrorKind, ListedInstance};
use crate::model::{Config, extensions};
use crate::state::{
    Attempt, InstanceChange, InstanceState, LaunchChange, Operation, PartialListing, PoolListings, State, Work,
};

pub fn list(state: &mut State) {
    (0..state.config().pools.len()).for_each(|pool| state.call(Operation::ListInstances(pool)));
    state.wake_at(Work::ListInstances, state.now() + state.config().reconcile_every);
}

pub fn failed(state: &mut State, pool: usize, kind: ErrorKind, message: String) {
    // The next round repeats it, so `reconcile_every` alone sets the pace.
    state.end_call(&Operation::ListInstances(pool));
    let PoolListings { has_listed, error, .. } = &state.listings().pools[pool];
    // One failure of a pool that has been well is no reason to pay for another.
    let is_down = kind != ErrorKind::Throttled && (error.is_some() || !has_listed);
    if error.is_none() {
        let Config { pools, .. } = state.config();
        let whose = if pools.len() > 1 { format!(" of pool {}", pools[pool].name) } else { String::new() };
        state.log_event("listing-failed", None, format!("cannot list instances{whose}: {message}"));
    }
    if is_down {
        availability::avoid_pool(state, pool, state.now() + 2 * state.config().reconcile_every);
    }
    state.listings_mut().pools[pool].error = Some(message);
}

/// Takes in one page, and returns whether it was the last.
pub fn listed(state: &mut State, pool: usize, attempt: &Attempt, mut page: Vec<ListedInstance>) -> bool {
    let has_more = page.last_mut().is_some_and(|last| extensions::take_flag(&mut last.extensions, extensions::MORE));
    let earlier = Some(std::mem::take(&mut state.listings_mut().pools[pool].under_way))
        .filter(|own| own.serial == attempt.serial);
    let mut listing = PartialListing { serial: attempt.serial, ..earlier.unwrap_or_default() };
    page.retain_mut(|listed| {
        let Some(cause) = extensions::take_text(&mut listed.extensions, "ended") else { return true };
        // What has ended a boot is for that call to tell.
        if let Some(id) = state.provider_ids().get(&*listed.id).copied().filter(|id| state.instances()[id].is_ready()) {
            lifecycle::lose(state, id, &cause);
        }
        false
    });
    adopt_listed(state, pool, &page);
    for listed in page {
        match state.provider_ids().get(&*listed.id).copied() {
            Some(id) if note_reachability(state, id, listed.unreachable.as_deref()) => {
                listing.reachable.insert(id);
                state.set_listed(id, true);
            }
            Some(id) => listing.unreachable.insert(id),
            None if is_another_pools(state, pool, &listed) => {}
            None => _ = listing.unknown.insert(listed.id, listed.unreachable.is_none()),
        }
    }
    if has_more {
        state.listings_mut().pools[pool].under_way = listing;
        let until = state.now().saturating_add(state.config().call_timeout);
        state.operations_mut().extend(attempt, until);
        return false;
    }
    let listings = &mut state.listings_mut().pools[pool];
    (listings.has_listed, listings.error) = (true, None);
    miss_instances(state, pool, attempt, &listing);
    miss_launches(state, pool, attempt);
    report_orphans(state, pool, attempt, listing.unknown.into_keys().collect());
    true
}

/// Two pools may be in one account, and then each lists the other's instances too.
fn is_another_pools(state: &State, pool: usize, listed: &ListedInstance) -> bool {
    let pools = &state.config().pools;
    let ids = pools.iter().map(|other| other.qualify(pools[pool].unqualify(&listed.id)));
    let mut known = ids.filter_map(|id| state.provider_ids().get(id.as_str()).copied());
    known.any(|id| *state.instances()[&id].token == *listed.token)
}

fn adopt_listed(state: &mut State, pool: usize, listing: &[ListedInstance]) {
    let own = state.launches().iter().filter(|(_, launch)| state.config().pool_of(&launch.key) == pool);
    let launches: BTreeMap<_, _> = own.map(|(id, launch)| (launch.token.clone(), *id)).collect();
    for instance in listing {
        if let Some(launch) = launches.get(instance.token.as_str()) {
            state.change_launch(*launch, LaunchChange::Listed(instance.id.clone()));
        }
    }
    for launch in launches.into_values() {
        if state.launches()[&launch].slots.is_empty() {
            state.remove_launch(launch);
        }
    }
}

/// Returns whether it can be reached.
fn note_reachability(state: &mut State, id: InstanceId, cause: Option<&str>) -> bool {
    if state.instances()[&id].unreachable.is_some() != cause.is_some() {
        state.change_instance(id, InstanceChange::Unreachable(cause.map(str::to_owned)));
        let label = state.instances()[&id].label(id);
        match cause {
            Some(cause) => state.log_event("unreachable", None, format!("instance {label} cannot be reached: {cause}")),
            None => state.log_event("reachable", None, format!("instance {label} can be reached again")),
        }
    }
    cause.is_none()
}

fn miss_instances(state: &mut State, pool: usize, attempt: &Attempt, listing: &PartialListing) {
    let unknown = |is_reachable: bool| listing.unknown.values().filter(|known| **known == is_reachable).count();
    // Several at once, and most of the fleet: the fault is more likely on the way there.
    let is_outage = listing.unreachable.len() + unknown(false) > (listing.reachable.len() + unknown(true)).max(1);
    let news =
        state.instances().ids().difference(&listing.reachable).filter(|id| state.pool_of(*id) == pool).filter_map(
            |id| {
                let (instance, is_listed) = (&state.instances()[&id], is_outage && listing.unreachable.contains(&id));
                let can_be_missed = instance.provider_id.is_some()
                    && attempt.serial > instance.transient.confirmed
                    && instance.state != InstanceState::Terminating;
                (if is_listed { instance.missing_since.is_some() } else { can_be_missed }).then_some((id, is_listed))
            },
        );
    let news: Vec<_> = news.collect();
    news.iter().for_each(|(id, is_listed)| state.set_listed(*id, *is_listed));
    let cause =
        format!("listings have missed it for missing_grace = {}", describe_duration(state.config().missing_grace));
    for (id, _) in news {
        if state.instances()[&id].missing_since.is_some_and(|since| is_grace_over(state, since, attempt)) {
            lifecycle::lose(state, id, &cause);
        }
    }
}

fn miss_launches(state: &mut State, pool: usize, attempt: &Attempt) {
    let now = state.now();
    for id in state.launches().keys() {
        let launch = &state.launches()[&id];
        let Some(cause) = launch.given_up.clone().filter(|_| state.config().pool_of(&launch.key) == pool) else {
            continue;
        };
        let since = *state.launch_transient(id).missing_since.get_or_insert(now);
        if is_grace_over(state, since, attempt) {
            launches::fell_short(state, id, format!("{cause}, and listings have missed its token for missing_grace"));
        }
    }
}

/// Counts from the end of the first listing that missed something to the start of this one.
fn is_grace_over(state: &State, since: Millis, listing: &Attempt) -> bool {
    listing.at >= since + state.config().missing_grace
}

fn report_orphans(state: &mut State, pool: usize, attempt: &Attempt, mut orphans: BTreeSet<String>) {
    while state.listings_mut().terminated.pop_due(attempt.at).is_some() {}
    orphans.retain(|id| {
        !state.provider_ids().contains_key(&**id) && !state.listings().terminated.contains(&id.as_str().into())
    });
    let reported = std::mem::replace(&mut state.listings_mut().pools[pool].orphans, orphans.clone());
    for orphan in orphans.difference(&reported) {
        let message = format!("instance {orphan} carries our owner but is not in the journal; it is left alone");
        state.log_event("orphan", None, message);
    }
}
