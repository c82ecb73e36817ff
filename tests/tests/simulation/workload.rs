//! The fleet and the clusters that a seed chooses from. A cluster's name fixes what is special about it.

use berth_host::internals::contract::{Amount, InstanceStatus, amount_of};
use fastrand::Rng;
use serde_json::{Value, json};

pub const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
pub const EPHEMERAL: &str = "temporary";

/// Its workers autoscale, and are drained.
pub const ELASTIC: &str = "b";
/// It may span zones.
pub const SPANNING: &str = "c";
/// Its workers have a liveness check.
pub const WATCHED: &str = "d";
/// Its workers have sidecars, keep off spot, and are at most two to an instance.
pub const PICKY: &str = "e";

pub const MOST_ELASTIC: u32 = 8;
pub const MOST_PICKY: usize = 2;
pub const SIDECAR_MEMORY: u64 = 2048;

/// Calls arrive, and listings catch up, well within `missing_grace`: that is what the setting stands for.
pub fn config(random: &mut Rng) -> String {
    let (east, west) = if random.bool() { ("zone = 'east',", "zone = 'west',") } else { ("", "") };
    let limit = if random.bool() { format!("max_instances = {}", random.u32(2..10)) } else { String::new() };
    let idle = if random.bool() { format!("{}s", random.u32(..30)) } else { "never".to_owned() };
    let (objective, warm) = (["count", "cost"][random.usize(..2)], [0, 0, 1, 2][random.usize(..4)]);
    let plain = "name = 'plain', resources = { memory = '60g', cpus = 8 }";
    let gpu = "name = 'gpu', resources = { memory = '40g', cpus = 8, gpus = 2 }, taints = ['gpu']";
    format!(
        "instance_types = [
            {{ {plain}, {east} price = 2 }},
            {{ {plain}, {west} market = 'on-demand', price = 2.5 }},
            {{ {plain}, {west} market = 'spot', price = 1 }},
            {{ {gpu}, {east} price = 3 }},
        ]
        [fleet]
        reconcile_every = '4s'
        missing_grace = '30s'
        boot_timeout = '40s'
        call_timeout = '5s'
        objective = '{objective}'
        warm_instances = {warm}
        {limit}
        release_idle_after = '{idle}'"
    )
}

/// Mostly the same shape for one name, so that most requests are resizes.
pub fn cluster_body(random: &mut Rng, name: &str) -> Value {
    let shapes = [
        json!({"memory": "30g"}),
        json!({"memory": "20g", "cpus": 3}),
        json!({"memory": "10g", "gpus": 1}),
        json!({"memory": "45g", "cpus": 1}),
        json!({"memory": "7g", "cpus": 0.5}),
    ];
    let usual = NAMES.iter().position(|known| *known == name).unwrap_or(1);
    let mut shape = &shapes[if random.u32(..8) == 0 { random.usize(..shapes.len()) } else { usual }];
    if shape.get("gpus").is_some() && name != SPANNING {
        // GPUs are in only one zone, and a cluster that is held to the other would rightly wait for ever.
        shape = &shapes[usual];
    }
    let count = random.u32(..7);
    let min_count = random.bool().then(|| random.u32(..=count));
    let placement = json!({"spread": name == "a", "tolerate": if name == SPANNING { vec!["gpu"] } else { vec![] }});
    let mut worker =
        json!({"name": "worker", "count": count, "min_count": min_count, "resources": shape, "placement": placement});
    let probe = json!({"url": "tcp://${BERTH_HOST}:1"});
    let mut body = json!({"multi_zone": name == SPANNING});
    if name == ELASTIC {
        worker["autoscale"] = json!({"max": MOST_ELASTIC, "metric": "queue", "target": 1, "down_window": "10s"});
        worker["drain"] = json!({"signal": "PWR", "until": probe, "grace": "20s"});
        body["stop_after_idle"] = json!("15s");
    }
    if name == WATCHED {
        worker["liveness"] =
            json!({"url": probe["url"], "period": "10s", "timeout": "2s", "failures": 2, "grace": "5s"});
    }
    body["groups"] = if name == PICKY {
        worker["placement"] = json!({"exclude": {"market": "spot"}, "max_per_instance": MOST_PICKY});
        json!([worker, {"name": "sidecar", "sidecar_of": "worker", "resources": {"memory": format!("{SIDECAR_MEMORY}m")}}])
    } else if usual % 2 == 0 {
        json!([worker])
    } else {
        worker["after"] = json!("leader");
        json!([{"name": "leader", "count": 1, "resources": {"memory": "1g"}, "ports": ["rpc"], "ready": probe}, worker])
    };
    body
}

/// Whether the placement that `cluster_body` gives lets a container onto the instance.
pub fn may_use(cluster: &str, group: &str, instance: &InstanceStatus) -> bool {
    let is_worker = matches!(group, "worker" | "sidecar");
    let tolerates = instance.instance_type != "gpu" || cluster == SPANNING && is_worker;
    tolerates && !(cluster == PICKY && is_worker && instance.market.as_deref() == Some("spot"))
}

/// With its sidecar, if it has one.
pub fn pod_size(cluster: &str, group: &str, own: &[Amount], resource: &str) -> u64 {
    let has_sidecar = cluster == PICKY && group == "worker" && resource == "memory";
    amount_of(own, resource).unwrap_or(0) + if has_sidecar { SIDECAR_MEMORY } else { 0 }
}
