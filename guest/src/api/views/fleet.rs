//! The fleet as users see it.

use crate::base::{InstanceId, counted};
use crate::controllers::{Billing, restore};
use crate::model::wit::{FleetStatus, InstanceStatus, Refusal};
use crate::model::{refusal, to_properties};
use crate::scheduler::explain::instances;
use crate::state::State;

pub fn fleet_status(state: &State, billing: &Billing) -> FleetStatus {
    let halts = (0..state.config().offerings.len()).filter_map(|offering| state.halt_reason(offering));
    let blind = state.listings().inspect_errors.values().next().map(|cause| {
        let instances = counted(state.listings().inspect_errors.len(), "instance");
        format!("containers cannot be listed on {instances}, so their exits may go unnoticed: {cause}")
    });
    FleetStatus {
        price: billing.total_rate(),
        instances: state.instances().len() as u32,
        ready_instances: state.ready_instances().len() as u32,
        containers: state.containers().len() as u32,
        max_instances: state.config().max_instances,
        orphans: state.listings().orphans.iter().cloned().collect(),
        listing_error: state.listings().listing_error.clone(),
        warnings: halts.map(|reason| reason.message).chain(blind).chain(restore::restore_warnings(state)).collect(),
        extensions: Vec::new(),
    }
}

pub fn instance_page(state: &State, after: Option<&str>, limit: usize) -> Result<Vec<InstanceStatus>, Refusal> {
    let parse = |id| InstanceId::parse(id).ok_or_else(|| refusal::invalid(format!("{id:?} is not a valid cursor")));
    let page = state.instances().after(after.map(parse).transpose()?).take(limit);
    Ok(page.map(|(id, _)| instance_status(state, id)).collect())
}

pub fn instance_status(state: &State, id: InstanceId) -> InstanceStatus {
    let instance = &state.instances()[&id];
    InstanceStatus {
        labels: instance
            .offering
            .map(|offering| to_properties(state.config().offerings[offering].labels.clone()))
            .unwrap_or_default(),
        zone: instance.key.zone.as_deref().map(str::to_owned),
        market: instance.key.market.as_deref().map(str::to_owned),
        price: instance.price(state.config()),
        id: id.to_string(),
        instance_type: instance.key.instance_type.to_string(),
        state: instance.state_name(state.config()).to_owned(),
        reason: instances::instance_reason(state, id),
        token: instance.token.to_string(),
        provider_id: instance.provider_id.as_deref().map(str::to_owned),
        address: instance.address.as_deref().map(str::to_owned),
        capacity: state.ledger().info(id).map(|info| info.capacity.to_amounts()).unwrap_or_default(),
        used: state.ledger().used(id).to_amounts(),
        containers: state.ledger().count_claims(id) as u32,
        extensions: Vec::new(),
    }
}
