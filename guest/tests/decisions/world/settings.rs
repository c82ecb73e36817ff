//! The keys of the host's configuration file that the tests use, with the host's defaults.

use std::collections::BTreeMap;

use berth_guest::wit::{self, Config, Extension, ExtensionValue, Objective, Offering};
use serde::Deserialize;

use super::units::{Resources, millis, properties, thousandths};
use super::{MINUTE, OWNER, SECOND};

const STEPS_PER_MILLISECOND: u64 = 1000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    instance_types: Vec<InstanceType>,
    fleet: Fleet,
    tenants: BTreeMap<String, Tenant>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct InstanceType {
    name: String,
    zone: Option<String>,
    market: Option<String>,
    resources: Resources,
    price: Option<f64>,
    labels: BTreeMap<String, String>,
    taints: Vec<String>,
    max_instances: Option<u32>,
    tenant: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fleet {
    max_instances: Option<u32>,
    objective: Option<String>,
    search_budget: Option<String>,
    reserve: Resources,
    release_idle_after: Option<String>,
    warm_instances: u32,
    warm_type: Option<String>,
    hold_after: Option<String>,
    consolidate_after: Option<String>,
    disruption_budget: Option<u64>,
    reconcile_every: Option<String>,
    missing_grace: Option<String>,
    boot_timeout: Option<String>,
    ports: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tenant {
    weight: Option<f64>,
    quota: Resources,
    guarantee: Resources,
    use_shared_types: bool,
}

/// From TOML. By default there is one instance type, `standard`, of 60 GiB.
pub fn config(text: &str) -> Config {
    let Settings { mut instance_types, fleet, tenants } = toml::from_str(text).unwrap();
    if instance_types.is_empty() {
        instance_types.push(toml::from_str("name = 'standard'\nresources.memory = '60g'").unwrap());
    }
    // Unless a time is given, only instances that cost money are released.
    let releases_priced = fleet.release_idle_after.is_none() && instance_types.iter().any(|it| it.price.is_some());
    let offering = |given: InstanceType| {
        let keep_idle = extension("keep-idle", ExtensionValue::Flag(true));
        Offering {
            instance_type: given.name,
            zone: given.zone,
            market: given.market,
            resources: given.resources.to_amounts(),
            reserve: fleet.reserve.to_amounts(),
            price: given.price.map(|price| (price * 1e6).round() as u64),
            labels: properties(given.labels),
            taints: given.taints,
            max_instances: given.max_instances,
            tenant: given.tenant,
            parameters: Vec::new(),
            extensions: Vec::from_iter((releases_priced && given.price.is_none()).then_some(keep_idle)),
        }
    };
    let tenant = |(name, given): (String, Tenant)| wit::Tenant {
        name,
        weight: thousandths(given.weight.unwrap_or(1.0)),
        quota: given.quota.to_amounts(),
        guarantee: given.guarantee.to_amounts(),
        use_shared_types: given.use_shared_types,
        extensions: Vec::new(),
    };
    let time = |given: &Option<String>| given.as_deref().map(millis);
    let numbers =
        [("consolidate-after", time(&fleet.consolidate_after)), ("disruption-budget", fleet.disruption_budget)];
    let (first_port, last_port) = fleet.ports.as_deref().unwrap_or("20000-29999").split_once('-').unwrap();
    Config {
        owner: OWNER.to_owned(),
        offerings: instance_types.into_iter().map(offering).collect(),
        max_instances: fleet.max_instances,
        objective: match fleet.objective.as_deref() {
            None => Objective::Count,
            Some("cost") => Objective::Cost,
            Some(other) => panic!("unknown objective {other}"),
        },
        search_steps: time(&fleet.search_budget).unwrap_or(SECOND) * STEPS_PER_MILLISECOND,
        release_idle_after: time(&fleet.release_idle_after).or(releases_priced.then_some(30 * MINUTE)),
        warm_instances: fleet.warm_instances,
        warm_type: fleet.warm_type,
        tenants: tenants.into_iter().map(tenant).collect(),
        hold_after: Some(fleet.hold_after.as_deref().unwrap_or("15m")).filter(|time| *time != "never").map(millis),
        reconcile_every: time(&fleet.reconcile_every).unwrap_or(10 * SECOND),
        missing_grace: time(&fleet.missing_grace).unwrap_or(5 * MINUTE),
        boot_timeout: time(&fleet.boot_timeout).unwrap_or(10 * MINUTE),
        call_timeout: MINUTE,
        first_port: first_port.parse().unwrap(),
        last_port: last_port.parse().unwrap(),
        restore_id: None,
        extensions: numbers
            .into_iter()
            .filter_map(|(name, value)| Some(extension(name, ExtensionValue::Integer(value? as i64))))
            .collect(),
    }
}

pub fn extension(name: &str, value: ExtensionValue) -> Extension {
    Extension { name: name.to_owned(), value }
}
