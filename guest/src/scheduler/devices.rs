//! Checks a bind against what a sum of resources cannot show: single devices, and ports.

use crate::base::{ContainerId, InstanceId};
use crate::model::{Ask, DeviceGrant, DeviceNeed, MAX_PORTS};
use crate::state::{ClaimState, ContainerState, State};

pub enum Fit {
    Now(Vec<DeviceGrant>),
    /// Once containers that are leaving have gone.
    Later(Vec<DeviceGrant>),
    /// It needs this much of a resource, and cannot use what seems free.
    Never(String, u64),
}

/// For the main container of a pod that waits, on its own instance or another.
pub fn fit_on(state: &State, instance: InstanceId, id: ContainerId, ask: &Ask) -> Fit {
    let is_other = |other| other != id && state.containers()[&other].pod != Some(id);
    // Of those that are bound, it is the newest that give way.
    let is_ahead = |other| other < id || state.containers()[&id].instance != instance;
    if !has_ports_for(state, instance, ask, |other| is_other(other) && is_ahead(other)) {
        // Ports are no resource of the ledger's, and every container needs memory.
        return Fit::Never("memory".to_owned(), ask.size.memory);
    }
    let needs = &ask.constraints.devices;
    if needs.is_empty() {
        return Fit::Now(Vec::new());
    }
    let later = || {
        let staying = state.device_loads(instance, |other, claim| is_other(other) && claim != ClaimState::Freeing);
        let never = |need: &DeviceNeed| Fit::Never(need.resource.clone(), ask.size.get(&need.resource));
        staying.choose(needs).map_or_else(never, Fit::Later)
    };
    state.device_loads(instance, |other, _| is_other(other)).choose(needs).map_or_else(|_| later(), Fit::Now)
}

/// Beside the containers that stay, and those of the bound ones that `counts` accepts.
pub fn has_ports_for(state: &State, instance: InstanceId, ask: &Ask, counts: impl Fn(ContainerId) -> bool) -> bool {
    let (wanted, range) = (ask.constraints.ports as usize, state.config().ports.len());
    if wanted == 0 || wanted + state.ledger().count_claims(instance) * MAX_PORTS <= range {
        return true;
    }
    let staying = state.ledger().claims_on(instance).filter(|(_, claim)| claim.state != ClaimState::Freeing);
    let ports = staying.map(|(id, _)| match &state.containers()[&id] {
        container if container.state != ContainerState::Waiting => container.ports.len(),
        container if counts(id) => state.template_of(container).ports.len(),
        _ => 0,
    });
    wanted + ports.sum::<usize>() <= range
}
