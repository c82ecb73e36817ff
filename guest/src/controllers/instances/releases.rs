//! Terminates instances that are empty and no longer wanted, and keeps the warm pool: empty instances that stay, so
//! that a cluster starts with no boot.
//!
//! Both come after scheduling. So an instance that a waiting cluster can use is never given up first, and clusters have
//! first call on `max_instances`.

use std::cmp::Reverse;

use super::lifecycle;
use crate::base::{Budget, InstanceId, describe_duration};
use crate::controllers::applier;
use crate::controllers::consolidation::moves;
use crate::model::Obstacle;
use crate::scheduler::{Proposal, catalog};
use crate::state::{Cause, Claim, ClaimState, Disruption, InstanceState, State, Work};

/// Notes when the instance should go.
pub fn watch(state: &mut State, id: InstanceId) {
    let instance = &state.instances()[&id];
    if let Some(limit) = instance.idle_limit(state.config()).filter(|_| instance.is_ready() && is_empty(state, id)) {
        let idle_since = state.mark_idle(id);
        state.has_timed_out(idle_since, limit, Work::Instance(id));
    }
    if cause_for_release(state, id).is_some() {
        state.releases_mut().due.insert(id);
    }
}

/// Returns whether there was anything to do.
pub fn release_next(state: &mut State, budget: &mut Budget) -> bool {
    let Some(id) = state.releases_mut().due.pop_first() else { return false };
    budget.spend(1);
    match cause_for_release(state, id) {
        // It is looked at again once the pool has too many.
        Some(_) if state.is_needed_warm(id) => drop(state.releases_mut().kept_warm.insert(id)),
        Some(cause) => {
            let label = state.instances()[&id].label(id);
            state.log_event("instance-released", None, format!("terminating instance {label}: {cause}"));
            moves::note_release(state, id);
            lifecycle::terminate(state, id, &cause);
        }
        None => {}
    }
    true
}

/// Returns whether there was anything to do.
pub fn reconcile_warm_pool(state: &mut State, budget: &mut Budget) -> bool {
    if state.config().warm_instances == 0 {
        return false;
    }
    budget.spend(1);
    if state.warm_surplus() > 0 {
        let releases = state.releases_mut();
        return releases.kept_warm.pop_last().map(|id| releases.due.insert(id)).is_some();
    }
    let catalog = catalog::catalog(state);
    let is_full = state.ledger().warm_instances() >= state.warm_target() || catalog.headroom == 0;
    // Such a cluster will need its places under the limit as soon as its type is back.
    let must_yield = || state.config().max_instances.is_some() && state.queue().anyone_waits_on(Obstacle::Unavailable);
    if is_full || state.is_warm_pool_paused() || must_yield() {
        return false;
    }
    let suits = |offering: &usize| catalog.offerings[*offering].can_be_warm && catalog.stock.available(*offering) > 0;
    (0..catalog.offerings.len())
        .filter(suits)
        .min_by_key(|offering| Reverse(catalog.offerings[*offering].pool_rank))
        .is_some_and(|offering| applier::apply(state, Proposal::launch_one(offering)))
}

/// A container that is only bound counts. So do a stray and a stuck unplace, unless only a terminate can end them.
/// Best-effort containers never do.
fn is_empty(state: &State, id: InstanceId) -> bool {
    let instance = &state.instances()[&id];
    let is_released = matches!(instance.disruption, Some(Disruption::Release | Disruption::Interrupt(_)));
    let is_no_hindrance = |(container, claim): (_, &Claim)| {
        let container = &state.containers()[&container];
        let is_stuck = claim.state == ClaimState::InUse && container.state.is_leaving();
        is_stuck && (is_released || instance.is_unresponsive || instance.unhealthy.is_some())
            || container.is_best_effort()
    };
    let may_have_strays = instance.is_unchecked || !instance.strays.is_empty();
    state.ledger().claims_on(id).all(is_no_hindrance) && (!may_have_strays || is_released)
}

fn cause_for_release(state: &State, id: InstanceId) -> Option<String> {
    let instance = state.instances().get(&id)?;
    if !matches!(instance.state, InstanceState::Booting | InstanceState::Ready) || !is_empty(state, id) {
        return None;
    }
    match instance.disruption {
        // A drained instance is in the operator's hands, however idle or outdated.
        Some(Disruption::Drain) => return None,
        Some(Disruption::Release) => return Some("an operator has released it".to_owned()),
        Some(Disruption::Interrupt(_)) => return Some("the cloud is about to take it back".to_owned()),
        None => {}
    }
    let consolidated = instance.consolidation.as_ref().map(|consolidation| match consolidation.cause {
        Cause::Unneeded => Cause::Unneeded.describe().1,
        _ => "its containers have been moved",
    });
    if let Some(cause) = instance.unhealthy.as_deref().or(instance.drift(state.config())).or(consolidated) {
        return Some(cause.to_owned());
    }
    let limit = instance.idle_limit(state.config())?;
    (state.now() >= state.deadline(instance.idle_since?, limit))
        .then(|| format!("it has been idle for release_idle_after = {}", describe_duration(limit)))
}
