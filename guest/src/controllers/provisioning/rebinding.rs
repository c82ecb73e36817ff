//! Moves pods that wait for a boot, or for an unplace, to ready capacity as it appears.

use crate::base::Budget;
use crate::controllers::applier;
use crate::scheduler::{Proposal, moves};
use crate::state::{Choice, State};

/// Returns whether there was anything to do.
pub fn move_next(state: &mut State, budget: &mut Budget) -> bool {
    if !state.ledger().gains.ready {
        return false;
    }
    let Some((filed, id, instance)) = moves::to_ready_capacity(state) else {
        state.gains_mut().ready = false;
        return false;
    };
    budget.spend(state.queue().movable().len());
    let ask = state.ask_of(&state.containers()[&id]);
    if ask == *filed {
        applier::apply(state, Proposal::move_one(id, instance, Choice::Moved));
    } else {
        // Its cluster has found a zone since.
        state.queue_mut().add_movable(id, &ask);
    }
    true
}
