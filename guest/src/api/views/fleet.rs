//! The fleet as users see it.

use crate::base::{InstanceId, counted};
use crate::controllers::{Billing, restore};
use crate::model::wit::{Extension, FleetStatus, InstanceStatus, Refusal};
use crate::model::{extensions, refusal, to_properties};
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
        orphans: state.listings().pools.iter().flat_map(|pool| &pool.orphans).cloned().collect(),
        listing_error: listing_error(state),
        warnings: halts.map(|reason| reason.message).chain(blind).chain(restore::restore_warnings(state)).collect(),
        extensions: pool_figures(state),
    }
}

fn listing_error(state: &State) -> Option<String> {
    let errors = state.config().pools.iter().zip(&state.listings().pools).filter_map(|(pool, listings)| {
        let whose = if state.config().has_pools() { format!("in pool {}, ", pool.name) } else { String::new() };
        Some(whose + listings.error.as_ref()?)
    });
    errors.reduce(|all, next| format!("{all}; {next}"))
}

fn pool_figures(state: &State) -> Vec<Extension> {
    let config = state.config();
    let mut prices = vec![0; config.pools.len()];
    for ((key, _), category) in state.counts().categories.iter().filter(|((_, name), _)| *name != "requested") {
        let price = config.offering_of(key).and_then(|offering| config.offerings[offering].price).unwrap_or(0);
        prices[config.pool_of(key)] += price * u64::from(state.ledger().sum(*category).count);
    }
    let by_pool = |name, figure: &dyn Fn(usize) -> Option<String>| {
        let figures =
            config.pools.iter().enumerate().filter_map(|(index, pool)| Some((pool.name.to_string(), figure(index)?)));
        extensions::of_properties(name, figures.collect())
    };
    let figures = [
        by_pool("pool-instances", &|pool| Some(state.instances_in(pool).to_string())),
        by_pool("pool-prices", &|pool| Some(prices[pool].to_string())),
        by_pool("pool-errors", &|pool| state.listings().pools[pool].error.clone()),
    ];
    figures.into_iter().flatten().collect()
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
        extensions: extensions::of_pool(instance.key.pool.as_deref()),
    }
}
