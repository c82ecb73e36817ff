//! Compares the records with the provider's listing. Silence is not absence: only a successful listing that was asked
//! for after an instance was confirmed can miss it.

use std::collections::{BTreeMap, BTreeSet};

use super::{launches, lifecycle};
use crate::base::{InstanceId, Millis, describe_duration};
use crate::model::extensions;
use crate::model::wit::ListedInstance;
use crate::state::{Attempt, InstanceChange, InstanceState, LaunchChange, Operation, PartialListing, State, Work};

pub fn list(state: &mut State) {
    state.call(Operation::ListInstances);
    state.wake_at(Work::ListInstances, state.now() + state.config().reconcile_every);
}

pub fn failed(state: &mut State, message: String) {
    // The next round repeats it, so `reconcile_every` alone sets the pace.
    state.end_call(&Operation::ListInstances);
    if state.listings().listing_error.is_none() {
        state.log_event("listing-failed", None, format!("cannot list instances: {message}"));
    }
    state.listings_mut().listing_error = Some(message);
}

/// Takes in one page, and returns whether it was the last.
pub fn listed(state: &mut State, attempt: &Attempt, mut page: Vec<ListedInstance>) -> bool {
    let has_more = page.last_mut().is_some_and(|last| extensions::take_flag(&mut last.extensions, extensions::MORE));
    let earlier = Some(std::mem::take(&mut state.listings_mut().under_way)).filter(|own| own.serial == attempt.serial);
    let mut listing = PartialListing { serial: attempt.serial, ..earlier.unwrap_or_default() };
    adopt_listed(state, &page);
    for listed in page {
        match state.provider_ids().get(&*listed.id).copied() {
            Some(id) if note_reachability(state, id, listed.unreachable.as_deref()) => {
                listing.reachable.insert(id);
                state.set_listed(id, true);
            }
            Some(id) => listing.unreachable.insert(id),
            None => _ = listing.unknown.insert(listed.id, listed.unreachable.is_none()),
        }
    }
    if has_more {
        state.listings_mut().under_way = listing;
        let until = state.now().saturating_add(state.config().call_timeout);
        state.operations_mut().extend(attempt, until);
        return false;
    }
    let listings = state.listings_mut();
    (listings.has_listed, listings.listing_error) = (true, None);
    miss_instances(state, attempt, &listing);
    miss_launches(state, attempt);
    report_orphans(state, attempt, listing.unknown.into_keys().collect());
    true
}

fn adopt_listed(state: &mut State, listing: &[ListedInstance]) {
    let launches: BTreeMap<_, _> = state.launches().iter().map(|(id, launch)| (launch.token.clone(), *id)).collect();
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

fn miss_instances(state: &mut State, attempt: &Attempt, listing: &PartialListing) {
    let unknown = |is_reachable: bool| listing.unknown.values().filter(|known| **known == is_reachable).count();
    // Several at once, and most of the fleet: the fault is more likely on the way there.
    let is_outage = listing.unreachable.len() + unknown(false) > (listing.reachable.len() + unknown(true)).max(1);
    let news = state.instances().ids().difference(&listing.reachable).filter_map(|id| {
        let (instance, is_listed) = (&state.instances()[&id], is_outage && listing.unreachable.contains(&id));
        let can_be_missed = instance.provider_id.is_some()
            && attempt.serial > instance.transient.confirmed
            && instance.state != InstanceState::Terminating;
        (if is_listed { instance.missing_since.is_some() } else { can_be_missed }).then_some((id, is_listed))
    });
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

fn miss_launches(state: &mut State, attempt: &Attempt) {
    let now = state.now();
    for id in state.launches().keys() {
        let Some(cause) = state.launches()[&id].given_up.clone() else { continue };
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

fn report_orphans(state: &mut State, attempt: &Attempt, mut orphans: BTreeSet<String>) {
    while state.listings_mut().terminated.pop_due(attempt.at).is_some() {}
    orphans.retain(|id| {
        !state.provider_ids().contains_key(&**id) && !state.listings().terminated.contains(&id.as_str().into())
    });
    let reported = std::mem::replace(&mut state.listings_mut().orphans, orphans.clone());
    for orphan in orphans.difference(&reported) {
        let message = format!("instance {orphan} carries our owner but is not in the journal; it is left alone");
        state.log_event("orphan", None, message);
    }
}
