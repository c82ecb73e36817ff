//! The requests that many tests make.

use berth_guest::wit::{
    Assignment, Consumer, FrameworkSpec, GroupSpec, Home, JobSpec, Property, RunSpec, Sample, Transaction,
};
use serde_json::{Value, json};

use super::{Millis, SECOND, spec};

pub fn workers(count: u32) -> Value {
    json!({"groups": [{"name": "worker", "count": count}]})
}

pub fn sized(count: u32, memory: &str) -> Value {
    json!({"groups": [{"name": "worker", "count": count, "resources": {"memory": memory}}]})
}

/// A tenant's cluster of `count` containers of this size, which starts with `min_count` of them.
pub fn owned(tenant: &str, count: u32, min_count: u32, resources: Value) -> Value {
    json!({"tenant": tenant, "groups": [{"name": "worker", "count": count, "min_count": min_count, "resources": resources}]})
}

/// The same with containers of 30 GiB, and a priority.
pub fn ranked(tenant: &str, priority: i32, count: u32, min_count: u32) -> Value {
    let mut body = owned(tenant, count, min_count, json!({}));
    body["priority"] = json!(priority);
    body
}

/// Groups `g0`, `g1`, ... with these counts and sizes in GiB.
pub fn mixed(groups: &[(u32, u32)]) -> Value {
    let group = |(index, (count, gib)): (usize, &(u32, u32))| json!({"name": format!("g{index}"), "count": count, "resources": {"memory": format!("{gib}g")}});
    json!({"groups": groups.iter().enumerate().map(group).collect::<Vec<_>>()})
}

/// On 60 GiB, one of each fills an instance exactly. First-fit-decreasing needs 7 instances for 6 of each.
pub fn awkward(each: u32) -> Value {
    mixed(&[(each, 25), (each, 19), (each, 16)])
}

/// In the shape of the host's Spark preset. Two Workers and the Master share an instance of 60 GiB.
pub fn spark(workers: u32) -> Value {
    let daemon = |name: &str, count: u32, memory: &str| {
        let url = "http://${BERTH_HOST}:${BERTH_PORT_UI}/json/";
        json!({
            "name": name, "count": count, "resources": {"memory": memory}, "ports": ["rpc", "ui"],
            "ready": {"url": url}, "liveness": {"url": url, "period": "30s", "timeout": "20s", "failures": 6},
        })
    };
    let mut worker = daemon("worker", workers, "30400m");
    worker["after"] = json!("master");
    worker["command"] = json!(["worker", "spark://${BERTH_AFTER_HOST}:${BERTH_AFTER_PORT_RPC}"]);
    worker["drain"] = json!({"signal": "PWR", "until": worker["ready"], "grace": "10m"});
    json!({"groups": [daemon("master", 1, "320m"), worker]})
}

/// A run of a 1 GiB container. `group` can add to that what a group's spec can.
pub fn run_spec(name: &str, home: Home, timeout: Option<Millis>, group: Value) -> RunSpec {
    let mut own = json!({"name": "run", "count": 1, "resources": {"memory": "1g"}});
    own.as_object_mut().unwrap().extend(group.as_object().cloned().unwrap_or_default());
    let group = spec(name, json!({"groups": [own]})).groups.remove(0);
    let (template, placement) = (group.template, group.placement);
    RunSpec { name: name.to_owned(), home, template, placement, timeout, annotations: vec![], extensions: vec![] }
}

/// The annotations that have a run or job recorded in the history.
pub fn workload(name: &str) -> Vec<Property> {
    vec![Property { name: "workload".to_owned(), value: name.to_owned() }]
}

/// A complete sample of a plain metric, in thousandths.
pub fn load(total: u64) -> Sample {
    let consumers =
        vec![Consumer { name: String::new(), wanted: total, granted: None, needs: vec![], extensions: Vec::new() }];
    Sample { consumers, offer: vec![], is_complete: true, idle: vec![], extensions: vec![] }
}

/// Containers have 30 GiB. `more` can add to that what a group's spec can.
fn group(more: Value) -> GroupSpec {
    let mut own = json!({"name": "g", "count": 1});
    own.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    spec("c", json!({"groups": [own]})).groups.remove(0)
}

/// With two retries, and no timeouts.
pub fn job_spec(name: &str, tasks: u32, more: Value) -> JobSpec {
    let GroupSpec { template, placement, .. } = group(more);
    JobSpec {
        name: name.to_owned(),
        tenant: None,
        priority: 0,
        tasks,
        template,
        placement,
        ranking: "best-fit".to_owned(),
        retries: 2,
        task_timeout: None,
        timeout: None,
        max_instances: None,
        annotations: vec![],
        extensions: vec![],
    }
}

pub fn assignment(name: &str, instance: &str, more: Value) -> Assignment {
    let (GroupSpec { template, placement, .. }, name, instance) = (group(more), name.to_owned(), instance.to_owned());
    Assignment {
        name,
        instance,
        offer: None,
        template,
        placement,
        timeout: None,
        annotations: vec![],
        extensions: vec![],
    }
}

/// An incremental one.
pub fn transaction(scheduler: &str, assignments: Vec<Assignment>) -> Transaction {
    Transaction {
        scheduler: scheduler.to_owned(),
        tenant: None,
        priority: 0,
        is_atomic: false,
        assignments,
        extensions: vec![],
    }
}

/// It has 30 s to answer.
pub fn framework(name: &str, tenant: &str) -> FrameworkSpec {
    FrameworkSpec {
        name: name.to_owned(),
        tenant: Some(tenant.to_owned()),
        placement: group(json!({})).placement,
        minimum: vec![],
        offer_timeout: 30 * SECOND,
        extensions: vec![],
    }
}
