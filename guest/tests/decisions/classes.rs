//! Requests and limits, and who goes when memory is short.

use berth_guest::Manager;
use serde_json::{Value, json};

use crate::world::{MINUTE, SECOND, World, amount_of, sized};

fn best_effort(count: u32, memory: &str) -> Value {
    json!({"groups": [{"name": "worker", "count": count, "best_effort": true, "resources": {"memory": memory}}]})
}

fn burstable(request: &str, limit: &str) -> Value {
    json!({"groups": [{"name": "worker", "count": 1, "resources": {"memory": request}, "limits": {"memory": limit}}]})
}

#[test]
fn requests_decide_the_placement_and_limits_reach_the_runtime() {
    let mut world = World::default();
    world.put("a", burstable("20g", "50g"));
    world.put("b", sized(1, "20g"));
    world.put("c", best_effort(1, "10g"));
    world.run_for(3 * SECOND);
    let seen = ["a", "b", "c"].map(|name| {
        let request = &world.network.started[&world.running(name)[0]].1;
        [&request.resources, &request.limits].map(|amounts| amount_of(amounts, "memory").unwrap() >> 10)
    });
    assert_eq!((seen, world.alive().len()), ([[20, 50], [20, 20], [0, 10]], 1));
    assert_eq!(
        ["a", "b", "c"].map(|name| world.cluster(name).groups[0].class.clone()),
        ["burstable", "guaranteed", "best-effort"]
    );
}

#[test]
fn best_effort_work_runs_in_capacity_that_is_requested_but_measured_unused() {
    let mut world = World::default();
    world.up_and_running("prod", 2);
    world.put("batch", best_effort(9, "10g"));
    world.measure_for(30 * SECOND, |_| 8);
    assert_eq!(
        (world.counts(["batch"]), world.cluster("batch").reason.unwrap().code),
        ([0], "no-spare-room".to_owned())
    );

    // Each of the two is expected to need a quarter more than its 8 GiB.
    world.measure_for(MINUTE, |_| 8);
    assert_eq!((world.counts(["batch"]), world.cloud.launched()), ([4], 1));
    world.restart();
    assert_eq!(world.counts(["batch"]), [4]);

    world.measure_for(10 * SECOND, |cluster| if cluster == "prod" { 19 } else { 1 });
    assert_eq!(world.counts(["prod", "batch"]), [2, 2]);
}

#[test]
fn it_makes_way_for_a_request_and_neither_launches_nor_keeps_an_instance() {
    let mut world = World::new("fleet.release_idle_after = '1m'");
    world.put("batch", best_effort(3, "10g"));
    assert_eq!((world.counts(["batch"]), world.cloud.launched()), ([0], 0));
    world.up("prod", 1);
    world.wait("batch", "running");
    world.put("more", sized(1, "20g"));
    assert_eq!((world.counts(["more", "batch"]), world.cloud.launched()), ([1, 1], 1));

    world.down("prod");
    world.down("more");
    world.run_for(MINUTE + SECOND);
    assert_eq!((world.alive().len(), world.cloud.launched()), (0, 1));
}

#[test]
fn under_pressure_best_effort_goes_first_then_burstable_above_its_request_and_never_the_rest() {
    let mut world = World::new("fleet.max_instances = 1");
    world.put("guaranteed", sized(1, "20g"));
    world.put("modest", burstable("15g", "40g"));
    world.put("greedy", burstable("15g", "40g"));
    world.put("batch", best_effort(1, "5g"));
    world.wait("batch", "running");
    let first = ["guaranteed", "modest", "greedy", "batch"].map(|name| world.running(name).remove(0));
    let mut survivors = |greedy: u64| {
        let used = |cluster: &str| {
            [("guaranteed", 20), ("modest", 15), ("batch", 5)]
                .iter()
                .find(|(name, _)| *name == cluster)
                .map_or(greedy, |(_, used)| *used)
        };
        world.measure_for(5 * SECOND, used);
        let all = world.containers();
        first.each_ref().map(|id| all.iter().any(|container| container.id == *id))
    };
    assert_eq!(survivors(16), [true; 4]);
    assert_eq!(survivors(20), [true, true, true, false]);
    assert_eq!(survivors(24), [true, true, false, false]);
    world.run_for(MINUTE);
    assert_eq!(world.counts(["greedy", "batch"]), [1, 0]);
}

#[test]
fn spare_capacity_is_divided_among_tenants_by_weight() {
    let mut world = World::new("tenants = { a.weight = 2, b.weight = 1 }");
    for tenant in ["a", "b"] {
        let mut body = best_effort(99, "5g");
        body["tenant"] = json!(tenant);
        world.put(tenant, body);
    }
    world.up("prod", 1);
    world.run_for(3 * SECOND);
    assert_eq!(world.counts(["a", "b"]), [4, 2]);
}

/// A host need never ask what is due, and must not pay for that with memory.
#[test]
fn instances_that_are_gone_are_no_longer_watched() {
    let whole = |count| json!({"groups": [{"name": "w", "count": count, "resources": {"memory": "50g"}, "limits": {"memory": "60g"}}]});
    let mut world = World::new("fleet = { max_instances = 100, release_idle_after = '1s' }");
    world.put("earlier", whole(100));
    world.wait("earlier", "running");
    world.down("earlier");
    world.run_until("their release", |world| world.instances().is_empty());
    world.put("later", whole(50));
    world.wait("later", "running");
    assert_eq!(world.batch(Manager::take_due).len(), 50);
}
