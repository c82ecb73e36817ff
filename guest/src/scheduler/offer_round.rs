//! Chooses the framework that is offered an instance's free capacity: by fair share among the tenants, and then among
//! each one's frameworks.

use std::collections::BTreeMap;

use super::{catalog, filter};
use crate::algorithms::{FairQueue, Member};
use crate::base::{Budget, InstanceId, Name};
use crate::model::{Constraints, Resources, Tenant, UNLIMITED};
use crate::state::{Framework, State};

/// About this many frameworks can be asked in one step.
const LOOKS_PER_STEP: usize = 16;

pub struct OfferRound {
    tenants: FairQueue<Tenant>,
    frameworks: BTreeMap<Tenant, FairQueue<Name>>,
    constraints: BTreeMap<Name, Constraints>,
    /// A quota or a reservation has kept capacity from being offered.
    pub is_held_back: bool,
}

impl OfferRound {
    /// Each framework comes with what is on offer to it already, which counts as used.
    pub fn new<'a>(state: &State, active: impl Iterator<Item = (&'a Name, &'a Resources)>) -> Self {
        let pool = catalog::pool(state);
        let (mut tenants, mut frameworks, mut constraints) =
            (FairQueue::new(pool.clone()), BTreeMap::new(), BTreeMap::new());
        for (name, offered) in active {
            let Framework { tenant, placement, .. } = &state.frameworks()[name];
            let member = |used| Member { policy: state.config().tenants.of(tenant).clone(), used };
            tenants.member_or_insert(tenant, || member(state.tenants().used(tenant))).used.add(offered, 1);
            let own = frameworks.entry(tenant.clone()).or_insert_with(|| FairQueue::new(pool.clone()));
            own.member_or_insert(name, || member(state.tenants().used_by_scheduler(tenant, name).plus(offered, 1)));
            own.enqueue_by_share(name.clone());
            let (placement, scope) = (placement.clone(), state.tenant_scope(tenant));
            constraints.insert(name.clone(), Constraints { placement, scope, ..Constraints::default() });
        }
        frameworks.keys().for_each(|tenant| tenants.enqueue_by_share(tenant.clone()));
        Self { tenants, frameworks, constraints, is_held_back: false }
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
        let found = self.tenants.in_order().find_map(|tenant| {
            let Member { policy, used } = self.tenants.member(tenant);
            let allowed = policy.quota.clip(used, free.now.clone());
            self.is_held_back |= allowed != free.now;
            looks += 1;
            // An offer that names no CPUs would read as one that does not limit them.
            let is_used_up = allowed.memory == 0 || allowed.get("cpus") == 0 && free.now.get("cpus") == UNLIMITED;
            let wants = |name: &&Name| {
                looks += 1;
                allowed.fits(&state.frameworks()[*name].minimum)
                    && filter::accepts(&self.constraints[*name], offering)
                    && !has_declined(name, &allowed)
            };
            let name = self.frameworks[tenant].in_order().take_while(|_| !is_used_up).find(wants)?;
            Some((tenant.clone(), name.clone(), allowed))
        });
        budget.spend(looks / LOOKS_PER_STEP);
        let (tenant, name, allowed) = found?;
        self.tenants.charge(&tenant, &allowed.without_unlimited(), 1);
        self.frameworks.get_mut(&tenant)?.charge(&name, &allowed.without_unlimited(), 1);
        Some((name, allowed))
    }
}
