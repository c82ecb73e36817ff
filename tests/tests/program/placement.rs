//! `berth plan`, `explain`, `cost` and `instances interrupt`, on the real program.

use berth_tests::sandbox::assert_contains;
use berth_tests::{eventually, sandbox};
use serde_json::json;

const CONFIG: &str = "provider.kind = 'sim'
    container.memory = '30g'
    instance_types = [
        { name = 'large', zone = 'a', resources.memory = '60g', price = 3600, arch = 'amd64' },
        { name = 'small', zone = 'a', market = 'spot', resources.memory = '30g', price = 1000, arch = 'arm64' },
    ]
    fleet.max_instances = 3";

#[test]
fn a_plan_shows_the_launch_and_its_price_and_changes_nothing() {
    let mut sandbox = sandbox!(CONFIG);
    sandbox.serve();
    assert_contains(&sandbox.run(&["plan", "-n", "3"]), "Launch: 2 instances, for 4600.00 an hour (optimal)");
    assert_contains(&sandbox.run(&["plan", "-n", "3", "--arch", "aarch64"]), "small (a, spot)");
    assert_contains(&sandbox.fail(1, &["plan", "--require", "disk=ssd"]), "the need for disk = ssd");
    assert_eq!(sandbox.json(&["status"])["instances"], 0);

    sandbox.run(&["up", "etl", "--exclude", "market=spot"]);
    let (status, plan) = sandbox.http("POST", "/v1/plan", r#"{"groups": [{"name": "w", "count": 3}]}"#);
    let figures =
        ["reused_containers", "new_instances", "price_per_hour", "lower_bound", "optimal"].map(|key| &plan[key]);
    assert_eq!((status, json!(figures)), (200, json!([1, 1, 3600.0, 1.0, true])));
    assert_contains(&sandbox.run(&["plan", "-n", "6"]), "Wait:   6 containers, because there is not enough capacity");
}

#[test]
fn a_wait_and_a_place_are_explained() {
    let mut sandbox = sandbox!(CONFIG);
    sandbox.serve();
    sandbox.run(&["up", "etl", "-n", "4", "--min-count", "1", "--max-per-instance", "1", "--no-wait"]);
    let explanation = sandbox.run(&["explain", "etl"]);
    for part in ["has no capacity for 1 container", "3 at max_per_instance = 1", "2 held back by max_instances = 3"] {
        assert_contains(&explanation, part);
    }
    let container = sandbox.json(&["status", "etl"])["containers"][0]["id"].as_str().unwrap().to_owned();
    assert_contains(&sandbox.run(&["explain", &container]), "it went into a launch");
    assert_contains(&sandbox.fail(1, &["explain", "nobody"]), "no cluster or container");
}

#[test]
fn spend_shows_by_cluster_and_an_interrupted_instance_is_replaced() {
    let mut sandbox = sandbox!(CONFIG);
    sandbox.serve();
    sandbox.run(&["up", "etl", "--arch", "x86_64"]);
    assert_contains(&sandbox.run(&["status"]), "for 3600.00 an hour");
    let bill = sandbox.json(&["cost"]);
    assert_eq!([&bill["clusters"][0]["price_per_hour"], &bill["idle"]["price_per_hour"]], [1800.0, 1800.0]);
    assert!(bill["total"]["spent"].as_f64().unwrap() > 0.0, "{bill}");

    sandbox.run(&["instances", "interrupt", "node-1"]);
    eventually("its replacement", || {
        let instances = sandbox.json(&["instances"])["items"].clone();
        (instances.as_array()?.len() == 1 && instances[0]["id"] == "node-2").then_some(())
    });
}
