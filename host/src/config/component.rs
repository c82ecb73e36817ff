//! The settings in the form that the component takes.

use super::{InstanceType, Objective, Settings};
use crate::contract::{self, Offering, to_properties};
use crate::spec::Arch;
use crate::units::{Resources, Span};

/// Only where there are tenants: a single user knows best what should wait for what.
const DEFAULT_HOLD_AFTER: Span = Span::seconds(15 * 60);

const STEPS_PER_MILLISECOND: u64 = 1000;

impl Settings {
    /// The part that the component needs.
    pub fn for_component(&self, owner: String) -> contract::Config {
        contract::Config {
            owner,
            offerings: to_offerings(&self.instance_types, &self.fleet.reserve),
            max_instances: self.fleet.max_instances,
            objective: match self.fleet.objective {
                Objective::Count => contract::Objective::Count,
                Objective::Cost => contract::Objective::Cost,
            },
            search_steps: self.fleet.search_budget.millis() * STEPS_PER_MILLISECOND,
            release_idle_after: self.fleet.release_idle_after.0.map(Span::millis),
            warm_instances: self.fleet.warm_instances,
            warm_type: self.fleet.warm_type.clone(),
            tenants: self.tenants.iter().map(|(name, tenant)| tenant.to_contract(name)).collect(),
            hold_after: self
                .fleet
                .hold_after
                .map_or((!self.tenants.is_empty()).then_some(DEFAULT_HOLD_AFTER), |given| given.0)
                .map(Span::millis),
            reconcile_every: self.fleet.reconcile_every.millis(),
            missing_grace: self.fleet.missing_grace.millis(),
            boot_timeout: self.fleet.boot_timeout.millis(),
            call_timeout: self.fleet.call_timeout.millis(),
            first_port: *self.fleet.ports.start(),
            last_port: *self.fleet.ports.end(),
            restore_id: None,
            extensions: Vec::new(),
        }
    }
}

/// `reserve` is for the types that name none.
pub(crate) fn to_offerings(instance_types: &[InstanceType], reserve: &Resources) -> Vec<Offering> {
    let to_offering = |given: &InstanceType| {
        let mut labels = given.labels.clone();
        labels.extend(given.arch.iter().map(|arch| (Arch::LABEL.to_owned(), arch.to_string())));
        Offering {
            instance_type: given.name.clone(),
            zone: given.zone.clone(),
            market: given.market.clone(),
            resources: given.resources.to_amounts(),
            reserve: given.reserve.as_ref().unwrap_or(reserve).to_amounts(),
            price: given.price.map(|price| (price * 1e6).round() as u64),
            labels: to_properties(&labels),
            taints: given.taints.clone(),
            max_instances: given.max_instances,
            tenant: given.tenant.clone(),
            parameters: to_properties(&given.parameters),
            extensions: Vec::new(),
        }
    };
    instance_types.iter().map(to_offering).collect()
}
