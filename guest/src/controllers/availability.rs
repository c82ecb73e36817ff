//! Which offerings can be launched. One backs off after it sells out or fails to boot, so that other types get their
//! turn. It is halted when its boots keep failing, since each of those is paid for.

use crate::base::{Backoff, InstanceId, Millis, Name};
use crate::model::wit::Amount;
use crate::model::{OfferingKey, Resources, UNLIMITED};
use crate::scheduler::{Need, filter, needs};
use crate::state::{BootFailures, State, Undersize};

const LAUNCH: Backoff = Backoff { first: 1000, longest: 120_000 };

/// An instance that is lost this soon after its boot may have been doomed by its image or its containers.
/// Replacing such instances slows down too, until none has been lost early for a while.
const EARLY_LOSS_WITHIN: Millis = 60_000;

const EARLY_LOSS: Backoff = Backoff { first: 250, longest: 300_000 };

const EARLY_LOSSES_FORGOTTEN_AFTER: Millis = 1_800_000;

/// After the cloud has taken back a spot instance, or a machine has proved unhealthy, others are preferred for this long.
const AVOIDED_FOR: Millis = 600_000;

pub fn back_off(state: &mut State, key: &OfferingKey, cause: String) {
    let Some(offering) = state.config().offering_of(key) else { return };
    let availability = state.availability_mut(offering);
    availability.last_failure = Some(cause);
    // A hundred instances that fail together count once.
    if !std::mem::replace(&mut availability.is_backing_off, true) {
        availability.failures += 1;
        let wait = LAUNCH.after(availability.failures);
        state.pause_offering(offering, state.now() + wait);
    }
}

/// Its back-off is over.
pub fn reconcile(state: &mut State, offering: usize) {
    state.availability_mut(offering).is_backing_off = false;
    state.set_refusing(offering, false);
    state.gains_mut().any = true;
}

/// The runtime has found no room for a container there. It would find none on the offering's other instances either.
pub fn note_refusal(state: &mut State, id: InstanceId, cause: String) {
    let (instance, now) = (&state.instances()[&id], state.now());
    let (Some(offering), key) = (instance.offering, instance.key.clone()) else { return };
    let availability = state.availability_mut(offering);
    if now > std::mem::replace(&mut availability.last_refusal, now) + 2 * LAUNCH.longest {
        availability.failures = 0;
    }
    back_off(state, &key, cause);
    state.set_refusing(offering, true);
}

/// Its provider is in trouble, so until then it is launched into only if no other pool will do.
pub fn avoid_pool(state: &mut State, pool: usize, until: Millis) {
    for offering in 0..state.config().offerings.len() {
        if state.config().has_pools() && state.config().offerings[offering].pool == pool {
            let availability = state.availability_mut(offering);
            availability.avoided_until = availability.avoided_until.max(until);
        }
    }
}

pub fn note_loss(state: &mut State, id: InstanceId, cause: &str) {
    let (instance, now) = (&state.instances()[&id], state.now());
    let Some(offering) = state.offering_behind(id).filter(|_| now < instance.since + EARLY_LOSS_WITHIN) else { return };
    let failure = format!("instance {} was lost right after its boot: {cause}", instance.label(id));
    let availability = state.availability_mut(offering);
    availability.last_failure = Some(failure);
    if !std::mem::replace(&mut availability.is_backing_off, true) {
        let is_series = now < availability.last_early_loss + EARLY_LOSSES_FORGOTTEN_AFTER;
        let losses = if is_series { availability.early_losses + 1 } else { 1 };
        (availability.early_losses, availability.last_early_loss) = (losses, now);
        state.pause_offering(offering, now + EARLY_LOSS.after(losses));
    }
}

/// The cloud is short of that type, so the next one would most likely be taken too.
pub fn note_reclaim(state: &mut State, id: InstanceId, at: Millis) {
    let instance = &state.instances()[&id];
    if let Some(offering) = instance.offering.filter(|_| instance.key.market.as_deref() == Some("spot")) {
        avoid(state, offering, at);
    }
}

/// A type of which only one can exist is one machine, and would come back as it is.
pub fn note_unhealthy(state: &mut State, id: InstanceId) {
    let offering = state.instances()[&id].offering;
    if let Some(offering) = offering.filter(|offering| state.config().offerings[*offering].limit == Some(1)) {
        avoid(state, offering, state.now());
    }
}

/// A cause that is known already changes nothing, so it can be told again.
fn avoid(state: &mut State, offering: usize, at: Millis) {
    let until = state.now() + AVOIDED_FOR;
    let availability = state.availability_mut(offering);
    if at > availability.avoided_for {
        (availability.avoided_for, availability.avoided_until) = (at, until);
    }
}

/// The other types have not been enough for the cluster, and waiting would be worse.
pub fn stop_avoiding_for(state: &mut State, cluster: &Name) {
    let avoided: Vec<_> = (0..state.config().offerings.len()).filter(|offering| state.is_avoided(*offering)).collect();
    let needs = if avoided.is_empty() { Vec::new() } else { needs::needs_in(state, cluster, state.zone_of(cluster)) };
    for offering in avoided {
        let suits = |need: &Need| filter::count_on_new(&need.ask, &state.config().offerings[offering]) > 0;
        if state.left_under_limit(offering) > 0 && needs.iter().any(suits) {
            state.availability_mut(offering).avoided_until = 0;
            state.gains_mut().any = true;
        }
    }
}

pub fn note_boot_failure(state: &mut State, id: InstanceId, cause: &str) {
    let Some(offering) = state.offering_behind(id).filter(|offering| state.halt_reason(*offering).is_none()) else {
        return;
    };
    let instance = &state.instances()[&id];
    let (key, name, settings) =
        (instance.key.clone(), state.config().offerings[offering].name.clone(), instance.settings);
    let cause = format!("instance {}: {cause}", instance.label(id));

    let earlier = state.boot_failures().get(&name).filter(|failures| failures.settings == settings);
    let mut tokens = earlier.map(|failures| failures.tokens.clone()).unwrap_or_default();
    if !tokens.contains(&instance.token) {
        tokens.push(instance.token.clone());
    }
    state.set_boot_failures(offering, Some(BootFailures { settings, tokens, cause: cause.clone() }));
    back_off(state, &key, cause);
    if let Some(reason) = state.halt_reason(offering) {
        state.log_event("launches-halted", None, reason.message);
    }
}

pub fn note_boot(state: &mut State, id: InstanceId) {
    let Some(offering) = state.offering_behind(id) else { return };
    state.set_boot_failures(offering, None);
    let availability = state.availability_mut(offering);
    if !availability.is_backing_off {
        (availability.failures, availability.last_failure) = (0, None);
    }
}

/// The size of an instance that has just booted, if that is less than its type's.
pub fn take_measure(state: &mut State, id: InstanceId, reported: &[Amount]) -> Option<Resources> {
    let (instance, offering) = (&state.instances()[&id], state.offering_behind(id));
    let undersize = offering.and_then(|offering| state.undersize_of(&state.config().offerings[offering]));
    let expected = undersize.map_or(&instance.capacity, |undersize| &undersize.actual);
    let (mut size, mut least) = (expected.clone(), expected.clone());
    // Nothing runs without memory or CPUs, so a zero there is a failure to measure.
    let is_believable = |amount: &&Amount| amount.value > 0 || !matches!(amount.name.as_str(), "memory" | "cpus");
    for Amount { name, value } in reported.iter().filter(is_believable) {
        let promised = instance.capacity.get(name);
        if promised != UNLIMITED {
            size.set(name, promised.min(*value));
            least.set(name, least.get(name).min(*value));
        }
    }
    let measured = (size != instance.capacity).then_some(size);
    if let Some(offering) = offering.filter(|_| least != *expected) {
        let (promised, witness) = (instance.capacity.clone(), instance.label(id));
        let undersize = Undersize { settings: instance.settings, promised, actual: least, witness };
        let name = state.config().offerings[offering].name.clone();
        state.log_event("undersized", None, format!("type {name} is taken to be smaller from now on: {undersize}"));
        state.set_undersize(offering, Some(undersize));
    }
    measured
}

pub fn resume_launches(state: &mut State) -> Vec<String> {
    let is_held_back = |offering: &usize| {
        state.halt_reason(*offering).is_some() || state.undersize_of(&state.config().offerings[*offering]).is_some()
    };
    let held_back: Vec<_> = (0..state.config().offerings.len()).filter(is_held_back).collect();
    let resume = |offering: usize| {
        state.set_boot_failures(offering, None);
        state.set_undersize(offering, None);
        state.pause_offering(offering, state.now());
        let name = state.config().offerings[offering].name.to_string();
        state.log_event("launches-resumed", None, format!("launches of type {name} are resumed"));
        name
    };
    held_back.into_iter().map(resume).collect()
}
