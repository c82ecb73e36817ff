//! The keys of the host's cluster specs that the tests use, with the host's defaults.

use std::collections::BTreeMap;

use berth_guest::wit::{self, ClusterSpec, DrainStep, GroupSpec, Selector, Template};
use serde::Deserialize;
use serde_json::Value;

use super::settings::extension;
use super::units::{Resources, amount_of, millis, properties, thousandths};
use super::{MINUTE, SECOND};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Cluster {
    tenant: Option<String>,
    priority: i32,
    groups: Vec<Group>,
    multi_zone: bool,
    stop_after_idle: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Group {
    name: String,
    count: u32,
    min_count: Option<u32>,
    resources: Resources,
    limits: Resources,
    best_effort: bool,
    command: Vec<String>,
    env: BTreeMap<String, String>,
    ports: Vec<String>,
    after: Option<String>,
    ready: Option<Probe>,
    liveness: Option<Liveness>,
    drain: Option<Drain>,
    placement: Placement,
    sidecar_of: Option<String>,
    autoscale: Option<Autoscale>,
    movable: bool,
    /// As the Spark preset has it.
    has_pins: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Probe {
    url: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Liveness {
    url: String,
    period: Option<String>,
    timeout: Option<String>,
    failures: Option<u32>,
    grace: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Drain {
    signal: String,
    until: Probe,
    grace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Placement {
    require: Selectors,
    exclude: Selectors,
    prefer: Selectors,
    tolerate: Vec<String>,
    max_per_instance: Option<u32>,
    spread: bool,
}

/// By label: one value, or a list of them.
type Selectors = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Autoscale {
    #[serde(default)]
    min: u32,
    max: u32,
    metric: String,
    target: f64,
    down_window: Option<String>,
}

/// From the body of a PUT. By default containers have 30 GiB.
pub fn spec(name: &str, body: Value) -> ClusterSpec {
    let cluster: Cluster = serde_json::from_value(body).unwrap();
    ClusterSpec {
        name: name.to_owned(),
        tenant: cluster.tenant,
        priority: cluster.priority,
        groups: cluster.groups.into_iter().map(group).collect(),
        multi_zone: cluster.multi_zone,
        stop_after_idle: cluster.stop_after_idle.as_deref().map(millis),
        origin: None,
        annotations: Vec::new(),
        extensions: Vec::new(),
    }
}

fn group(mut given: Group) -> GroupSpec {
    given.resources.0.entry("memory".to_owned()).or_insert("30g".into());
    let resources = given.resources.to_amounts();
    let devices = amount_of(&resources, "gpus").filter(|gpus| *gpus > 0).map(|_| "gpus".to_owned());
    let drain = |Drain { signal, until, grace }| DrainStep { signal, until: probe(until.url), grace: millis(&grace) };
    let template = Template {
        resources,
        limits: given.limits.to_amounts(),
        best_effort: given.best_effort,
        command: given.command,
        env: properties(given.env),
        ports: given.ports,
        devices: Vec::from_iter(devices),
        after: given.after,
        ready: given.ready.map(|ready| probe(ready.url)),
        liveness: given.liveness.map(liveness),
        drain: given.drain.map(drain),
        scratch: None,
        options: Vec::new(),
        extensions: Vec::new(),
    };
    let mobility = if given.has_pins { "movable-unless-pinned" } else { "movable" };
    GroupSpec {
        name: given.name,
        count: given.count,
        min_count: given.min_count,
        template,
        placement: placement(given.placement),
        sidecar_of: given.sidecar_of,
        autoscale: given.autoscale.as_ref().map(autoscale),
        metric: given.autoscale.map(|autoscale| autoscale.metric),
        extensions: Vec::from_iter(given.movable.then(|| extension(mobility, wit::ExtensionValue::Flag(true)))),
    }
}

fn probe(url: String) -> wit::Probe {
    wit::Probe { url, contains: None, extensions: Vec::new() }
}

fn liveness(given: Liveness) -> wit::Liveness {
    wit::Liveness {
        probe: probe(given.url),
        period: given.period.as_deref().map_or(10 * SECOND, millis),
        timeout: given.timeout.as_deref().map_or(5 * SECOND, millis),
        failures: given.failures.unwrap_or(3),
        grace: given.grace.as_deref().map_or(30 * SECOND, millis),
    }
}

fn placement(given: Placement) -> wit::Placement {
    wit::Placement {
        require: selectors(given.require, false).chain(selectors(given.exclude, true)).collect(),
        prefer: selectors(given.prefer, false).collect(),
        tolerate: given.tolerate,
        max_per_instance: given.max_per_instance,
        spread: given.spread,
        extensions: Vec::new(),
    }
}

fn selectors(given: Selectors, negated: bool) -> impl Iterator<Item = Selector> {
    given.into_iter().map(move |(label, values)| match values {
        Value::String(value) => Selector { label, values: vec![value], negated },
        list => Selector { label, values: serde_json::from_value(list).unwrap(), negated },
    })
}

fn autoscale(given: &Autoscale) -> wit::Autoscale {
    wit::Autoscale {
        min: given.min,
        max: given.max,
        target: thousandths(given.target),
        tolerance: 100,
        up_window: 0,
        down_window: given.down_window.as_deref().map_or(5 * MINUTE, millis),
    }
}
