//! The frameworks that have registered for offers.

use crate::base::{Millis, Name};
use crate::model::wit::{FrameworkSpec, Refusal};
use crate::model::{Placement, Resources, Tenant, check_scheduler_name, extensions, invalid, refusal};
use crate::state::{Framework, State};

const MOST_FRAMEWORKS: usize = 1000;

const LONGEST_TIMEOUT: Millis = 600_000;

pub fn register(state: &mut State, spec: FrameworkSpec) -> Result<(), Refusal> {
    extensions::refuse_any(&spec.extensions)?;
    let name = check_scheduler_name(&spec.name)?;
    let tenant = tenant_of_scheduler(state, &name, spec.tenant.as_deref())?;
    if is_anothers(state, &name, &tenant) {
        return Err(refusal::in_use(format!("another tenant has a scheduler named {name}; choose another name")));
    }
    let (placement, minimum) = (Placement::without_ranking(spec.placement)?, Resources::from_amounts(&spec.minimum)?);
    if !(1..=LONGEST_TIMEOUT).contains(&spec.offer_timeout) {
        return Err(invalid("offer_timeout must be from 1ms to 10m"));
    }
    if !state.frameworks().contains(&name) {
        let own = state.frameworks().iter().filter(|(_, other)| other.tenant == tenant).count();
        tenant.check_limit("frameworks", MOST_FRAMEWORKS, own + 1, state.frameworks().len() + 1)?;
    }
    let offer_timeout = spec.offer_timeout;
    state.put_framework(name, Framework { tenant, placement: placement.into(), minimum, offer_timeout });
    Ok(())
}

pub fn find_framework(state: &State, name: &str) -> Result<Name, Refusal> {
    let unknown = || refusal::not_found(format!("there is no framework named {name:?}"));
    state.frameworks().get(name).map(|_| name.into()).ok_or_else(unknown)
}

/// The one that is named, or else that of the framework with this name. Naming it works whoever has registered the
/// name, so nobody can lock a scheduler out.
pub fn tenant_of_scheduler(state: &State, name: &Name, named: Option<&str>) -> Result<Tenant, Refusal> {
    state.config().tenants.find(named.or(state.frameworks().get(name).map(|known| &*known.tenant)))
}

fn is_anothers(state: &State, name: &Name, tenant: &Tenant) -> bool {
    match state.frameworks().get(name) {
        Some(known) => known.tenant != *tenant,
        None => state.tenants().by_scheduler.keys().any(|(whose, scheduler)| scheduler == name && whose != tenant),
    }
}
