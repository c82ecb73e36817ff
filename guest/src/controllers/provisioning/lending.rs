//! Looks for spare capacity for best-effort work. That comes and goes with every measurement, so it is on a timer.

use crate::base::{Budget, Millis};
use crate::controllers::applier;
use crate::scheduler::Lending;
use crate::state::{State, Work};

const SEARCH_EVERY: Millis = 2000;

pub fn reconcile(state: &mut State, budget: &mut Budget) {
    let mut lending = Lending::new(state);
    while budget.remains()
        && let Some(proposal) = lending.next(state)
    {
        budget.spend(1);
        applier::apply(state, proposal);
    }
    let mut waiting = std::mem::take(&mut state.queue_mut().best_effort);
    waiting.retain(|name| state.short_best_effort_groups(name).next().is_some());
    // A search looks at every container, so a large fleet is searched less often.
    let next_search = state.now() + state.containers().len() as Millis / 10;
    if !budget.remains() {
        state.wake(Work::BestEffort);
    } else if !waiting.is_empty() {
        state.wake_at(Work::BestEffort, next_search.max(state.now() + SEARCH_EVERY));
    }
    let queue = state.queue_mut();
    (queue.best_effort, queue.next_spare_search) = (waiting, next_search);
}
