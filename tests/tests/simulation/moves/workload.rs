//! The fleet and the clusters that a seed chooses from. A cluster's name fixes what is special about it.

use berth_host::internals::contract::Millis;
use berth_tests::world::MINUTE;
use fastrand::Rng;
use serde_json::{Value, json};

pub const NAMES: [&str; 6] = ["plain", "graceful", "picky", "thrifty", "led", FIXED];
pub const FIXED: &str = "fixed";
pub const MOST_PICKY: usize = 2;

/// Of the tenant that has the cluster `plain`, in MiB.
pub const QUOTA: u64 = 100 << 10;

/// Longer than any move takes to become due, and than any back-off.
pub const LONGEST_WAIT: Millis = 4 * MINUTE;

#[derive(Clone, Copy)]
pub enum Budget {
    Instances(usize),
    Percent(usize),
}

pub fn config(random: &mut Rng) -> (String, Budget) {
    let budget = [Budget::Percent(10), Budget::Percent(40), Budget::Instances(2)][random.usize(..3)];
    let budget_text = match budget {
        Budget::Instances(count) => count.to_string(),
        Budget::Percent(percent) => format!("'{percent}%'"),
    };
    let limit = if random.bool() { format!("max_instances = {}", random.u32(4..10)) } else { String::new() };
    let (objective, warm) = (["count", "cost"][random.usize(..2)], [0, 0, 1][random.usize(..3)]);
    let (after, idle) = (random.u32(..3), random.u32(..30));
    let large = "name = 'large', resources = { memory = '60g', cpus = 8 }";
    let text = format!(
        "instance_types = [
            {{ {large}, zone = 'east', market = 'on-demand', price = 2 }},
            {{ {large}, zone = 'east', market = 'spot', price = 1.5 }},
            {{ {large}, zone = 'west', market = 'on-demand', price = 2.02 }},
            {{ name = 'small', resources = {{ memory = '25g', cpus = 4 }}, zone = 'east', price = 1.2 }},
        ]
        tenants.team.quota.memory = '{QUOTA}m'
        [fleet]
        reconcile_every = '15s'
        missing_grace = '30m'
        boot_timeout = '40s'
        call_timeout = '5s'
        objective = '{objective}'
        warm_instances = {warm}
        {limit}
        release_idle_after = '{idle}s'
        consolidate_after = '{after}s'
        disruption_budget = {budget_text}"
    );
    (text, budget)
}

pub fn body(random: &mut Rng, name: &str) -> Value {
    let memory = match name {
        "plain" | "led" => "20g",
        "picky" => "7g",
        _ => ["12g", "12g", "12g", "25g"][random.usize(..4)],
    };
    let probe = json!({"url": "tcp://${BERTH_HOST}:1"});
    let mut worker = json!({"name": "worker", "count": random.u32(1..6), "resources": {"memory": memory, "cpus": 1}});
    worker["movable"] = json!(name != FIXED);
    let (mut before, mut after) = (None, None);
    match name {
        "graceful" => {
            worker["ready"] = probe.clone();
            worker["drain"] = json!({"signal": "PWR", "until": probe, "grace": "20s"});
        }
        "picky" => {
            worker["placement"] = json!({"exclude": {"market": "spot"}, "max_per_instance": MOST_PICKY});
            after = Some(json!({"name": "sidecar", "sidecar_of": "worker", "resources": {"memory": "2g"}}));
        }
        "thrifty" => worker["placement"] = json!({"prefer": {"market": "spot"}}),
        "led" => {
            worker["after"] = json!("leader");
            before = Some(json!({"name": "leader", "count": 1, "resources": {"memory": "1g"}, "movable": true}));
        }
        _ => {}
    }
    let groups: Vec<_> = before.into_iter().chain([worker]).chain(after).collect();
    json!({"groups": groups, "multi_zone": name == "thrifty", "tenant": (name == "plain").then_some("team")})
}
