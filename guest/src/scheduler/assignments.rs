//! Checks the instances that an outside scheduler has chosen. A choice conflicts only if it could not stand as the
//! fleet is now.

use std::collections::BTreeMap;

use super::explain::limits;
use super::filter;
use super::filter::{Candidate, Mismatch};
use crate::base::InstanceId;
use crate::model::wit::Reason;
use crate::model::{Ask, Resources, Tenant, describe_amount};
use crate::state::State;

/// One transaction, with what its assignments so far would take.
pub struct Review<'a> {
    state: &'a State,
    tenant: &'a Tenant,
    priority: i32,
    used: Resources,
    /// By instance: of its capacity, and of its offer.
    claimed: BTreeMap<InstanceId, [Resources; 2]>,
}

/// The offer that an assignment names, with its capacity if it is open on the assignment's instance.
pub type NamedOffer<'a> = (&'a str, Option<&'a Resources>);

impl<'a> Review<'a> {
    pub fn new(state: &'a State, tenant: &'a Tenant, priority: i32) -> Self {
        Self { state, tenant, priority, used: state.tenants().used(tenant), claimed: BTreeMap::new() }
    }

    /// Counts the pod in, or says why it conflicts.
    pub fn add(&mut self, ask: &Ask, id: InstanceId, offer: Option<NamedOffer>) -> Result<(), Reason> {
        let Self { state, tenant, .. } = *self;
        let (Some(offering), Ok(mut candidate)) = (filter::open_offering(state, id), Candidate::instance(state, id))
        else {
            return Err(Reason::new("closed", format!("instance {id} takes no new containers")));
        };
        let [claimed, accepted] = self.claimed.get(&id).cloned().unwrap_or_default();
        candidate.free.subtract(&claimed, 1);
        let mismatch = filter::check(ask, &candidate).err();
        if let Some(Mismatch::Excluded(exclusion)) = &mismatch {
            return Err(Reason::new("constraint", format!("instance {id} is {exclusion}")));
        }
        if let Some((offer, offered)) = offer {
            let gone =
                || format!("offer {offer:?} is not open on instance {id}; it may have expired, or been withdrawn");
            let left = offered.ok_or_else(|| Reason::new("offer-gone", gone()))?.clone().minus(&accepted);
            if let Some(resource) = left.lack(&ask.size) {
                return Err(Reason::new("beyond-offer", too_little(ask, resource, format!("offer {offer}"), &left)));
            }
        }
        if let Some(Mismatch::Lacks(resource)) = mismatch {
            return Err(Reason::new(
                "overcommit",
                too_little(ask, resource, format!("instance {id}"), &candidate.free),
            ));
        }
        let quota = &state.config().tenants.of(tenant).quota;
        if let Some(name) = quota.lack(&self.used, &ask.size) {
            return Err(Reason::new(
                "quota",
                format!("it would take tenant {tenant} past its quota of {}", quota.describe(name)),
            ));
        }
        if state.is_reserved(offering, self.priority) {
            return Err(limits::reserved_reason(state));
        }
        self.used.add(&ask.size, 1);
        self.claimed.insert(id, [claimed.plus(&ask.size, 1), accepted.plus(&ask.size, offer.is_some().into())]);
        Ok(())
    }
}

fn too_little(ask: &Ask, resource: &str, place: String, left: &Resources) -> String {
    let [needed, left] = [&ask.size, left].map(|amounts| describe_amount(resource, amounts.get(resource)));
    format!("it needs {resource} = {needed}, and {place} has {left} left")
}
