//! Removes runs and jobs that have been over for long enough.

use crate::base::Budget;
use crate::state::{Retained, State, Work};

pub fn reconcile(state: &mut State, budget: &mut Budget) {
    while budget.remains()
        && let Some(records) = state.remove_expired()
    {
        budget.spend(records);
    }
    if let Some(due) = Retained::ALL.into_iter().filter_map(|kind| state.retention().next_due(kind)).min() {
        state.wake_at(Work::OldRunsAndJobs, due.max(state.now()));
    }
}
