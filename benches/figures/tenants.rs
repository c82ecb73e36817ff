//! Many tenants: what `--tenants` changes in the other figures, and a scarce fleet.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::peers::Peers;
use crate::scale::CONTAINERS;
use crate::server::{Client, SIM, Server, poll, workers};
use crate::table::{Times, fact, timed};

/// Unset for a single user.
pub static TENANTS: OnceLock<u32> = OnceLock::new();

/// For the server's configuration. Every request is checked against a quota, and none reaches it.
pub fn configured() -> String {
    with_quotas(0..configured_count())
}

/// Adds the tenants that [`configured`] lacks.
pub fn with_at_least(config: &str, count: u32) -> String {
    format!("{config}{}", with_quotas(configured_count()..count))
}

fn with_quotas(tenants: Range<u32>) -> String {
    tenants.map(|tenant| format!("\ntenants.t{tenant}.quota.memory = '8000t'")).collect()
}

/// Gives a cluster that has no tenant one, by its name.
pub fn owned(name: &str, spec: &Value) -> Value {
    let mut spec = spec.clone();
    if let Some(count) = TENANTS.get().filter(|_| spec.get("tenant").is_none()) {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        spec["tenant"] = json!(format!("t{}", hasher.finish() % u64::from(*count)));
    }
    spec
}

/// So many containers: as one cluster, or as one for each tenant.
pub fn spread(name: &str, containers: u32, memory: &str) -> Vec<(String, Value)> {
    match TENANTS.get() {
        Some(count) => spread_over(*count, name, containers, memory),
        None => vec![(name.to_owned(), workers(containers, memory))],
    }
}

pub fn spread_over(count: u32, name: &str, containers: u32, memory: &str) -> Vec<(String, Value)> {
    let part = |tenant| {
        let mut spec = workers(containers / count + u32::from(tenant < containers % count), memory);
        spec["tenant"] = json!(format!("t{tenant}"));
        (format!("{name}-{tenant}"), spec)
    };
    (0..containers.min(count)).map(part).collect()
}

/// Each of 100 tenants wants twice its share of a fleet that one cluster gives up.
pub fn scarce(_: &Peers) {
    const RIVALS: u32 = 100;
    const SHARE: u32 = CONTAINERS / RIVALS;
    let config = with_at_least(&format!("{SIM}\nfleet.max_instances = {}", CONTAINERS / 2), RIVALS);
    let times = Times::of(|| {
        let server = Server::start(&config);
        let mut client = server.client();
        client.run("holder", &workers(CONTAINERS, "30g"));
        for tenant in 0..RIVALS {
            let mut spec = workers(2 * SHARE, "30g");
            (spec["tenant"], spec["groups"][0]["min_count"]) = (json!(format!("t{tenant}")), json!(1));
            assert_eq!(client.put(&format!("c{tenant}"), &spec)["state"], "queued");
        }
        let mut counts = Vec::new();
        let time = timed(|| {
            client.remove("holder");
            poll("the division", || {
                let clusters = client.clusters().into_iter().filter(|cluster| cluster["name"] != "holder");
                counts = clusters.map(|cluster| cluster["groups"][0]["running"].as_u64().unwrap()).collect();
                counts.iter().sum::<u64>() == u64::from(CONTAINERS)
            });
        });
        assert_eq!(counts, [u64::from(SHARE); RIVALS as usize]);
        time
    });
    fact("Capacity for 10,000 containers, freed at once and divided among 100 tenants: to all running", times);
}

/// One tenant sends as fast as it can, and ignores `Retry-After`.
pub fn flood(_: &Peers) {
    const CONNECTIONS: usize = 16;
    let server = Server::start(&format!("{SIM}\ntenants.loud.weight = 1\ntenants.quiet.weight = 1"));
    let (mut quiet, is_over) = (server.clients_of("quiet", 1).remove(0), AtomicBool::new(false));
    let mut spec = workers(1, "1g");
    spec["tenant"] = json!("quiet");
    let mut measure = |round: &str| -> Times {
        let request = |number| {
            std::thread::sleep(Duration::from_millis(20));
            timed(|| quiet.place(&format!("{round}-{number}"), &spec))
        };
        (0..200).map(request).collect()
    };
    fact("A tenant's small request, alone", measure("alone"));
    std::thread::scope(|scope| {
        let flooder = |(number, mut client): (usize, Client)| {
            let (is_over, body) = (&is_over, workers(1, "1g").to_string());
            scope.spawn(move || {
                let turns = (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
                turns
                    .map(|turn| client.send("PUT", &format!("/v1/clusters/loud-{number}-{turn}"), &body).0)
                    .filter(|status| status == "429")
                    .count()
            })
        };
        let flooders: Vec<_> = server.clients_of("loud", CONNECTIONS).into_iter().enumerate().map(flooder).collect();
        let times = measure("flooded");
        is_over.store(true, Ordering::Relaxed);
        let refused: usize = flooders.into_iter().map(|flooder| flooder.join().unwrap()).sum();
        fact(&format!("The same while another's {refused} requests are refused"), times);
    });
}

fn configured_count() -> u32 {
    TENANTS.get().copied().unwrap_or(0)
}
