//! Keeps the reservations that each cycle comes to, and backs off when they get nowhere. The clusters in the way may
//! never end, and the capacity would then idle for ever.
//!
//! Reservations last for a while, and if nobody has been admitted by then, they lapse for longer. Each next try is
//! longer, up to a limit, and rarer. A restart begins again with the shortest.

use crate::base::{Millis, describe_duration};
use crate::state::{Cluster, Reservation, ReservationBackoff, State, Work};

/// How long reservations last, and how long they then lapse, in multiples of `hold_after`. The last repeats.
const TRIES: [(u64, u64); 5] = [(2, 4), (4, 16), (8, 64), (16, 256), (16, 1024)];

pub fn set(state: &mut State, reservations: Vec<Reservation>) {
    let is_empty = reservations.is_empty();
    let mut ended = state.queue_mut().replace_reservations(reservations);
    ended.retain(|old| !state.has_reservation(&old.cluster));
    if !ended.is_empty() {
        // Whoever those kept out gets another try.
        state.queue_mut().retry_blocked();
    }
    let has_worked = ended.iter().any(|old| state.clusters().get(&old.cluster).is_some_and(Cluster::is_active));
    let (now, (length, _)) = (state.now(), next_try(state));
    let backoff = &mut state.queue_mut().backoff;
    if is_empty {
        backoff.ends_at = None;
        if now >= backoff.resumes_at {
            backoff.failed_tries = 0;
        }
    } else if has_worked || backoff.ends_at.is_none() {
        backoff.ends_at = Some(now + length);
    }
    watch(state);
}

/// The reservations have run out of time, or their lapse has.
pub fn reconcile(state: &mut State) {
    let (now, (_, pause), is_empty) = (state.now(), next_try(state), state.queue().reservations().is_empty());
    let backoff = &mut state.queue_mut().backoff;
    if backoff.ends_at.take_if(|ends_at| now >= *ends_at).is_some() && !is_empty {
        backoff.lapsed_at = now;
        if now >= backoff.resumes_at {
            (backoff.resumes_at, backoff.failed_tries) = (now + pause, backoff.failed_tries + 1);
        }
        let pause = describe_duration((backoff.resumes_at - now).next_multiple_of(1000));
        for Reservation { cluster, .. } in state.queue_mut().replace_reservations(Vec::new()) {
            let message =
                format!("too little capacity has come free for {cluster}, so none is reserved for it for {pause}");
            state.log_event("hold-lapsed", Some(&cluster), message);
        }
    }
    state.queue_mut().retry_blocked();
    watch(state);
}

/// A cluster that becomes overdue during a lapse gets the shortest try.
fn next_try(state: &State) -> (Millis, Millis) {
    let (backoff, unit) = (state.queue().backoff, state.config().hold_after.unwrap_or(0).max(1));
    let index = if state.now() < backoff.resumes_at { 0 } else { backoff.failed_tries.min(TRIES.len() - 1) };
    (TRIES[index].0 * unit, TRIES[index].1 * unit)
}

fn watch(state: &mut State) {
    let ReservationBackoff { ends_at, resumes_at, .. } = state.queue().backoff;
    if let Some(at) = ends_at.into_iter().chain((state.now() < resumes_at).then_some(resumes_at)).min() {
        state.wake_at(Work::Reservations, at);
    }
}
