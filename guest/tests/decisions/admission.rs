//! Capacity, limits and the queue.

use serde_json::json;

use crate::world::{Fate, MINUTE, SECOND, World, assert_contains, sized, spec};

fn states<const N: usize>(world: &mut World, names: [&str; N]) -> [String; N] {
    world.run_for(SECOND);
    names.map(|name| world.cluster(name).state)
}

#[test]
fn a_cluster_over_the_limit_waits_whole_and_a_smaller_one_passes_it() {
    let mut world = World::new("fleet.max_instances = 3");
    for (name, count) in [("a", 4), ("b", 4), ("c", 2)] {
        world.up(name, count);
    }
    assert_eq!(states(&mut world, ["a", "b", "c"]), ["running", "queued", "running"]);
    assert_contains(&world.reason("b"), "max_instances = 3");
    assert_eq!(world.cluster("b").groups[0].placed, 0);
}

#[test]
fn the_queue_keeps_its_order_across_a_crash() {
    let mut world = World::new("fleet.max_instances = 1");
    for name in ["holder", "z-first", "a-second"] {
        world.up(name, 2);
    }
    world.restart();
    world.down("holder");
    assert_eq!(states(&mut world, ["z-first", "a-second"]), ["running", "queued"]);
}

#[test]
fn every_groups_minimum_must_fit_together() {
    let mut world = World::new("fleet.max_instances = 2");
    world.up("holder", 2);
    world.put("a", json!({"groups": [{"name": "x", "count": 1}, {"name": "y", "count": 2}]}));
    assert_eq!(states(&mut world, ["a"]), ["queued"]);
    assert_eq!(world.cloud.launched(), 1);
}

#[test]
fn a_cluster_starts_at_its_minimum_and_grows_when_capacity_frees_up() {
    let mut world = World::new("fleet.max_instances = 2");
    world.up("holder", 1);
    world.put("a", json!({"groups": [{"name": "worker", "count": 4, "min_count": 2}]}));
    assert_eq!((states(&mut world, ["a"]), world.running("a").len()), (["starting".to_owned()], 3));
    assert_contains(&world.reason("a"), "max_instances");

    world.down("holder");
    assert_eq!(states(&mut world, ["a"]), ["running"]);
}

#[test]
fn requests_in_one_batch_are_packed_together() {
    let mut world = World::default();
    // One at a time, the two small ones would share an instance, and three would be needed.
    world.batch(|manager, now| {
        for (name, memory) in [("a", "20g"), ("b", "20g"), ("c", "40g"), ("d", "40g")] {
            manager.apply(now, spec(name, sized(1, memory)), false).unwrap();
        }
    });
    world.run_for(SECOND);
    assert_eq!((world.cloud.launched(), world.times_of("launch").len()), (2, 1));
}

#[test]
fn every_resource_limits_how_many_share_an_instance() {
    let mut world = World::new("instance_types = [{ name = 't', resources = { memory = '60g', cpus = 4, gpus = 1 } }]");
    world.put("cpu", json!({"groups": [{"name": "w", "count": 4, "resources": {"memory": "1g", "cpus": 2}}]}));
    world.put("gpu", json!({"groups": [{"name": "w", "count": 6, "resources": {"memory": "1g", "gpus": 0.5}}]}));
    assert_eq!(states(&mut world, ["cpu", "gpu"]), ["running", "running"]);
    assert_eq!(world.cloud.launched(), 3);
}

#[test]
fn capacity_that_is_being_freed_is_waited_for() {
    let mut world = World::default();
    world.fates.insert("unplace", Fate::taking(20 * SECOND));
    world.up_and_running("a", 2);
    world.down("a");
    world.up("b", 2);
    assert_contains(&world.reason("b"), "to stop");
    assert_eq!((world.wait("b", "running"), world.cloud.launched()), (20 * SECOND, 1));
}

#[test]
fn a_stuck_unplace_stops_counting_as_capacity_but_still_occupies_it() {
    let mut world = World::default();
    world.fates.insert("unplace", Fate::hanging());
    world.up_and_running("a", 2);
    world.down("a");
    world.up("b", 2);
    assert_eq!((world.wait("b", "running"), world.cloud.launched()), (MINUTE, 2));
    assert_eq!(world.cluster("a").state, "stopping");

    world.fates.clear();
    world.wait("a", "stopped");
    world.up_and_running("c", 2);
    assert_eq!(world.cloud.launched(), 2);
}

#[test]
fn a_container_that_waits_for_a_boot_moves_to_ready_capacity() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    world.cloud.behaviour.boot_time = 5 * MINUTE;
    world.up("b", 1);
    world.run_for(SECOND);
    assert_contains(&world.reason("b"), "to boot");

    world.down("a");
    assert_eq!(world.wait("b", "running"), 0);
}

#[test]
fn a_plan_too_large_for_one_call_resumes_and_is_checked_again() {
    let mut world = World::default();
    world.fates.insert("launch", Fate::hanging());
    world.put("huge", sized(60_000, "60m"));
    let placed = world.cluster("huge").groups[0].placed;
    assert!((1..60_000).contains(&placed), "{placed}");

    world.put("huge", sized(placed + 100, "60m"));
    world.run_for(0);
    assert_eq!(world.cluster("huge").groups[0].placed, placed + 100);
    assert_eq!(world.instances().len() as u32, (placed + 100).div_ceil(1024));
}

#[test]
fn containers_that_few_types_can_hold_are_packed_first() {
    let mut world = World::new(
        "fleet.max_instances = 1
        instance_types = [{ name = 'plain', resources.memory = '64g' }, { name = 'gpu', resources = { memory = '60g', gpus = 8 } }]",
    );
    let gpu = json!({"name": "gpu", "count": 1, "resources": {"memory": "1g", "gpus": 1}});
    world.put("a", json!({"groups": [{"name": "large", "count": 1}, gpu]}));
    assert_eq!(states(&mut world, ["a"]), ["running"]);
}

#[test]
fn at_the_limit_a_lost_leader_gets_capacity_before_those_who_would_wait_for_it() {
    let master = json!({"name": "master", "count": 1, "resources": {"memory": "1g"}});
    let worker = json!({"name": "worker", "count": 4, "min_count": 3, "after": "master"});
    let mut world = World::new("fleet.max_instances = 2");
    world.put("a", json!({"groups": [master, worker]}));
    world.run_for(MINUTE);
    let master = world.containers().into_iter().find(|container| container.group == "master").unwrap();
    world.cloud.lose(world.now, &master.provider_id.unwrap());
    world.run_for(5 * MINUTE);
    assert_eq!(world.cluster("a").groups.iter().map(|group| group.running).collect::<Vec<_>>(), [1, 3]);
}
