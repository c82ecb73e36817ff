//! How each tenant fared in a replay, and how much of the fleet was put to use.

use std::collections::BTreeMap;

use serde::Serialize;

use super::figures::rounded;
use super::outcome::{Outcome, Waits};
use super::sharing::fixed_counts;
use super::trace::{Job, Trace};
use crate::model::contract::{Amount, Config};

/// By resource: the part of a full fleet, over the whole trace, that running containers requested.
pub type Utilisation = BTreeMap<String, f64>;

#[derive(Debug, Serialize)]
pub struct TenantReport {
    pub name: String,
    /// Set aside for it.
    pub own_instances: Option<u32>,
    pub containers: usize,
    /// Of the whole fleet, so that the tenants' figures add up to the replay's.
    pub utilisation: Utilisation,
    pub wait_s: Waits,
    pub unplaced: usize,
}

/// Empty unless the fleet has a fixed size.
pub(super) fn utilisation(config: &Config, trace: &Trace, jobs: &[(&Job, &Outcome)]) -> Utilisation {
    let mut capacity = BTreeMap::<&str, f64>::new();
    for (offering, count) in config.offerings.iter().zip(fixed_counts(config).unwrap_or_default()) {
        for Amount { name, value } in &offering.resources {
            *capacity.entry(name).or_default() += *value as f64 * f64::from(count) * trace.end as f64;
        }
    }
    let used = |name: &str| {
        let each = |(job, outcome): &(&Job, &Outcome)| {
            *job.resources.0.get(name).unwrap_or(&0) as f64 * outcome.ran_for as f64
        };
        jobs.iter().map(each).sum::<f64>()
    };
    let present = capacity.into_iter().filter(|(_, whole)| *whole > 0.0);
    present.map(|(name, whole)| (name.to_owned(), rounded(used(name) / whole))).collect()
}

/// Empty if the trace names no tenants.
pub(super) fn by_tenant(config: &Config, trace: &Trace, jobs: &[(&Job, &Outcome)]) -> Vec<TenantReport> {
    let mut tenants = BTreeMap::<&str, Vec<_>>::new();
    for (job, outcome) in jobs {
        job.tenant.iter().for_each(|tenant| tenants.entry(tenant).or_default().push((*job, *outcome)));
    }
    let report = |(name, jobs): (&str, Vec<(&Job, &Outcome)>)| {
        let own = config.offerings.iter().filter(|offering| offering.tenant.as_deref() == Some(name));
        TenantReport {
            name: name.to_owned(),
            own_instances: own.filter_map(|offering| offering.max_instances).reduce(u32::saturating_add),
            containers: jobs.len(),
            utilisation: utilisation(config, trace, &jobs),
            wait_s: Waits::of(&jobs),
            unplaced: jobs.iter().filter(|(_, outcome)| outcome.unplaced.is_some()).count(),
        }
    };
    tenants.into_iter().map(report).collect()
}
