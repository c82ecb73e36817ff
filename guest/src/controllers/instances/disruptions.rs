//! Empties an instance that an operator has drained or released, or that the cloud wants back.

use super::{lifecycle, releases};
use crate::base::{InstanceId, LONGEST_DURATION, Millis, counted, describe_duration};
use crate::controllers::availability;
use crate::controllers::consolidation::moves;
use crate::controllers::stopping::pods;
use crate::model::refusal;
use crate::model::wit::Refusal;
use crate::state::{ContainerState, Disruption, InstanceChange, InstanceState, State, Work};

pub fn drain(state: &mut State, id: &str) -> Result<(), Refusal> {
    let id = state.find_instance(id)?;
    if state.instances()[&id].disruption.is_none() {
        give_order(state, id, Some(Disruption::Drain), "is being drained");
    }
    Ok(())
}

pub fn undrain(state: &mut State, id: &str) -> Result<(), Refusal> {
    let id = state.find_instance(id)?;
    let instance = &state.instances()[&id];
    if instance.state == InstanceState::Terminating || instance.is_interrupted() {
        return Err(refusal::stopping(format!("instance {} is already being terminated", instance.label(id))));
    }
    let is_ordered = instance.disruption.is_some() || instance.unhealthy.is_some();
    moves::abandon(state, id, "an operator has reopened it");
    if is_ordered {
        state.change_instance(id, InstanceChange::Unhealthy(None));
        give_order(state, id, None, "is no longer being drained");
    }
    Ok(())
}

pub fn release(state: &mut State, id: &str, drain: bool) -> Result<(), Refusal> {
    let pool = state.listings_mut().pools.iter_mut().position(|pool| pool.orphans.remove(id));
    if let Some(pool) = pool.filter(|_| !state.provider_ids().contains_key(id)) {
        state.add_orphan_to_terminate(pool, id);
        state.log_event("instance-released", None, format!("terminating orphan {id}, on an operator's word"));
        return Ok(());
    }
    let id = state.find_instance(id)?;
    let instance = &state.instances()[&id];
    // Under an earlier order, its containers are already on their way out.
    let staying = if instance.disruption.is_some() { 0 } else { state.ledger().claims_on(id).count() };
    let containers = staying + instance.strays.len();
    if instance.is_unchecked && !drain {
        return Err(refusal::in_use(format!(
            "the containers of instance {} have not been listed since the restore; \
                 wait for that, or release it whatever it runs (--drain, or ?drain=true)",
            instance.label(id),
        )));
    }
    if containers > 0 && !drain {
        return Err(refusal::in_use(format!(
            "instance {} has {}; ask to drain it first (--drain, or ?drain=true)",
            instance.label(id),
            counted(containers, "container"),
        )));
    }
    if matches!(instance.disruption, None | Some(Disruption::Drain)) {
        give_order(state, id, Some(Disruption::Release), "is to be released");
    }
    Ok(())
}

pub fn interrupt(state: &mut State, id: &str, notice: Millis) -> Result<(), Refusal> {
    let id = state.find_instance(id)?;
    let (instance, at) = (&state.instances()[&id], state.now() + notice.min(LONGEST_DURATION));
    if instance.state != InstanceState::Terminating
        && !matches!(instance.disruption, Some(Disruption::Interrupt(known)) if known <= at)
    {
        let message =
            format!("the cloud takes instance {} back within {}", instance.label(id), describe_duration(notice));
        state.log_event("instance-interrupted", None, message);
        state.change_instance(id, InstanceChange::Interrupted(at));
        availability::note_loss(state, id, "the cloud has taken it back");
    }
    Ok(())
}

fn give_order(state: &mut State, id: InstanceId, order: Option<Disruption>, news: &str) {
    state.change_instance(id, InstanceChange::Ordered(order));
    let message = format!("instance {} {news}, on an operator's word", state.instances()[&id].label(id));
    state.log_event("instance-order", None, message);
}

/// Moves containers off a disrupted instance, and notes when an empty one should go.
pub fn reconcile(state: &mut State, id: InstanceId) {
    let disruption = state.instances()[&id].disruption;
    if let Some(Disruption::Interrupt(at)) = disruption {
        availability::note_reclaim(state, id, at);
        if state.instances()[&id].is_ready() {
            if state.now() >= at {
                return lifecycle::lose(state, id, "the cloud has taken it back");
            }
            state.wake_at(Work::Instance(id), at);
        }
    }
    if let Some(disruption) = disruption {
        for pod in state.ledger().containers_on(id) {
            // A run or a task would lose its work, so it gets whatever time is left.
            let Some(container) = state.containers().get(&pod).filter(|container| !container.runs_to_completion())
            else {
                continue;
            };
            let cluster = container.cluster.clone();
            if container.relocation.is_some() && container.state == ContainerState::Draining {
                // Its drain may have had no time limit so far.
                state.wake(Work::Container(pod));
            }
            // Its cluster is short from now on, not only once the unplace is confirmed.
            state.requeue(&cluster);
            match disruption {
                Disruption::Interrupt(_) => pods::drain_until_replaced(state, pod),
                Disruption::Drain | Disruption::Release => pods::drain(state, pod),
            }
        }
    }
    releases::watch(state, id);
}
