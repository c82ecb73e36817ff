//! No capacity is promised that is not there.

use std::collections::HashMap;

use berth_guest::wit::{Extension, ExtensionValue, Home};
use serde_json::{Value, json};

use crate::world::{MINUTE, SECOND, World, assert_contains, owned, ranked, run_spec};

const TWO_GPUS: &str = "instance_types = [{ name = 'g', resources = { memory = '60g', gpus = 2 } }]";

fn gpus(count: u32, each: f64) -> Value {
    json!({"groups": [{"name": "worker", "count": count, "resources": {"memory": "1g", "gpus": each}}]})
}

/// In thousandths, by what the running containers were told.
fn fullest_device(world: &World) -> u64 {
    let mut loads = HashMap::<_, u64>::new();
    for (instance, _) in world.cloud.alive() {
        for container in world.cloud.list_containers(instance) {
            let request = &world.network.started[&container.id].1;
            let asked = request.resources.iter().find(|amount| amount.name == "gpus").unwrap().value;
            let devices = request.env.iter().find(|variable| variable.name == "BERTH_DEVICES_GPUS").unwrap();
            for device in devices.value.split(',') {
                *loads.entry((instance, device.to_owned())).or_default() += asked.min(1000);
            }
        }
    }
    loads.into_values().max().unwrap()
}

#[test]
fn fractions_of_a_gpu_fit_device_by_device() {
    let mut world = World::new(TWO_GPUS);
    assert_eq!(world.plan("a", gpus(3, 0.6), false).unwrap().value, 2);
    world.put("a", gpus(3, 0.6));
    world.wait("a", "running");
    assert_eq!((fullest_device(&world), world.cloud.launched()), (600, 2));
    world.put("b", gpus(3, 0.4));
    world.wait("b", "running");
    assert_eq!((fullest_device(&world), world.cloud.launched()), (1000, 2));
}

#[test]
fn no_mix_of_fractions_overfills_a_device_or_waits_for_ever() {
    for seed in 0..20 {
        let (mut world, mut random) = (World::new(TWO_GPUS), fastrand::Rng::with_seed(seed));
        for name in ["a", "b", "c", "d", "e"] {
            world.put(name, gpus(random.u32(1..5), [0.25, 0.3, 0.5, 0.6, 0.7, 1.0, 2.0][random.usize(..7)]));
            world.run_for(random.u64(..2) * SECOND);
            if random.bool() {
                world.restart();
            }
        }
        world.run_for(MINUTE);
        assert!(world.clusters().iter().all(|cluster| cluster.state == "running"), "{seed}");
        assert!(fullest_device(&world) <= 1000, "{seed}");
    }
}

#[test]
fn ports_are_capacity_too() {
    let listening = |count| json!({"groups": [{"name": "worker", "count": count, "resources": {"memory": "1g"}, "ports": ["a", "b"]}]});
    let mut world = World::new("fleet.ports = '20000-20003'");
    world.put("a", listening(3));
    world.wait("a", "running");
    world.put("b", listening(3));
    world.wait("b", "running");
    assert_eq!(world.cloud.launched(), 3);

    let mut world = World::new("fleet = { ports = '20000-20003', max_instances = 1 }");
    world.put("a", listening(2));
    world.put("b", listening(1));
    world.run_for(MINUTE);
    assert_contains(&world.reason("b"), "max_instances");
    world.down("a");
    world.wait("b", "running");
}

#[test]
fn best_effort_limits_are_bounded_by_the_quota() {
    let mut world = World::new("tenants = { small.quota.memory = '2g', large = {} }");
    world.put("base", owned("large", 1, 1, json!({"memory": "1g"})));
    world.wait("base", "running");
    let group = json!({"name": "worker", "count": 50, "best_effort": true, "resources": {"memory": "1g"}});
    world.put("spare", json!({"tenant": "small", "groups": [group]}));
    world.measure_for(2 * MINUTE, |_| 0);
    assert_eq!(world.running("spare").len(), 2);
    assert_contains(&world.reason("spare"), "quota");
}

#[test]
fn a_driver_gets_capacity_only_along_with_a_worker() {
    let mut world = World::new("instance_types = [{ name = 't', resources.memory = '4g' }]\nfleet.max_instances = 1");
    let autoscale = json!({"max": 2, "metric": "queue", "target": 1});
    world.put(
        "a",
        json!({"groups": [
            {"name": "master", "count": 1, "resources": {"memory": "320m"}},
            {"name": "worker", "count": 0, "resources": {"memory": "2g"}, "autoscale": autoscale},
        ]}),
    );
    world.wait("a", "running");
    for name in ["one", "two"] {
        let mut run = run_spec(name, Home::Shared("a".into()), None, json!({"resources": {"memory": "1400m"}}));
        run.extensions.push(Extension { name: "needs-group".into(), value: ExtensionValue::Text("worker".into()) });
        world.submit_run(run).unwrap();
    }
    world.run_for(MINUTE);
    assert_eq!((world.run("one").state.as_str(), world.run("two").state.as_str()), ("running", "queued"));
    assert_eq!(world.cluster("a").groups[1].running, 1);
    let driver = world.run("one").container.unwrap();
    world.kill(&driver, 0, true);
    world.wait_for_run("two", "running");
}

#[test]
fn a_plan_names_those_that_it_would_preempt() {
    let mut world = World::new("fleet.max_instances = 3");
    world.put("low", ranked("default", 0, 6, 1));
    world.wait("low", "running");
    let plan = world.plan("high", ranked("default", 9, 4, 4), false).unwrap();
    assert_contains(&format!("{:?}", plan.extensions), "low");
    assert_eq!((plan.waiting_containers, world.counts(["low"])), (0, [6]));
    world.put("high", ranked("default", 9, 4, 4));
    world.wait("high", "running");
    assert_eq!(world.counts(["low"]), [2]);
}
