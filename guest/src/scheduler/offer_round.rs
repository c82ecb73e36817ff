//! Chooses the framework that is offered an instance's free capacity: by fair share among the tenants, and then among
//! each one's frameworks.

use std::collections::BTreeMap;

use super::{catalog, filter};
use crate::algorithms::{Member, ShareOrder};
use crate::base::{Budget, InstanceId, Name};
use crate::model::{Constraints, Resources, Tenant, UNLIMITED};
use crate::state::State;

/// About this many frameworks can be asked in one step.
const LOOKS_PER_STEP: usize = 16;

pub struct OfferRound {
    tenants: ShareOrder<ShareOrder<Candidate>>,
    /// A quota or a reservation has kept capacity from being offered.
    pub is_held_back: bool,
}

struct Candidate {
    name: Name,
    minimum: Resources,
    constraints: Constraints,
}

impl OfferRound {
    /// Each framework comes with what is on offer to it already, which counts as used.
    pub fn new<'a>(state: &State, active: impl Iterator<Item = (&'a Name, &'a Resources)>) -> Self {
        let mut by_tenant: BTreeMap<&Tenant, Vec<_>> = BTreeMap::new();
        let active: BTreeMap<_, _> = active.collect();
        active.into_iter().for_each(|own| by_tenant.entry(&state.frameworks()[own.0].tenant).or_default().push(own));
        let pool = catalog::pool(state);
        let tenants = by_tenant.into_iter().map(|(tenant, own)| {
            let member = |used| Member { policy: state.config().tenants.of(tenant).clone(), used };
            let mut used = state.tenants().used(tenant);
            let frameworks = own.into_iter().map(|(name, offered)| {
                used.add(offered, 1);
                let framework = &state.frameworks()[name];
                let (placement, scope) = (framework.placement.clone(), state.tenant_scope(tenant));
                let constraints = Constraints { placement, scope, ..Constraints::default() };
                let candidate = Candidate { name: name.clone(), minimum: framework.minimum.clone(), constraints };
                (member(state.tenants().used_by_scheduler(tenant, name).plus(offered, 1)), candidate)
            });
            let frameworks = ShareOrder::new(pool.clone(), frameworks);
            (member(used), frameworks)
        });
        Self { tenants: ShareOrder::new(pool.clone(), tenants), is_held_back: false }
    }

    /// Who gets how much of the instance. `has_declined` says whether a framework has turned that much down.
    pub fn choose(
        &mut self,
        state: &State,
        instance: InstanceId,
        has_declined: impl Fn(&Name, &Resources) -> bool,
        budget: &mut Budget,
    ) -> Option<(Name, Resources)> {
        let free =
            state.ledger().free_on(instance).filter(|free| free.now.memory > 0 && !state.is_needed_warm(instance))?;
        if state.is_reserved(free.offering, i32::MIN) {
            self.is_held_back = true;
            return None;
        }
        let (offering, mut looks) = (&state.config().offerings[free.offering], 0);
        let found = self.tenants.iter().find_map(|(tenant, Member { policy, used }, frameworks)| {
            let allowed = policy.quota.clip(used, free.now.clone());
            self.is_held_back |= allowed != free.now;
            looks += 1;
            // An offer that names no CPUs would read as one that does not limit them.
            let is_used_up = allowed.memory == 0 || allowed.get("cpus") == 0 && free.now.get("cpus") == UNLIMITED;
            let (framework, ..) = frameworks.iter().take_while(|_| !is_used_up).find(|(.., candidate)| {
                let Candidate { name, minimum, constraints } = candidate;
                looks += 1;
                allowed.fits(minimum) && filter::accepts(constraints, offering) && !has_declined(name, &allowed)
            })?;
            Some((tenant, framework, allowed))
        });
        budget.spend(looks / LOOKS_PER_STEP);
        let (tenant, framework, allowed) = found?;
        let size = allowed.without_unlimited();
        Some((self.tenants.charge(tenant, &size).charge(framework, &size).name.clone(), allowed))
    }
}
