//! What Berth is for, stated against the real component. Instances have 60 GiB, and containers 30 GiB.
//! Counts come from the simulated cloud's books, not from the manager's.

use berth_tests::world::{DiskMode, Fate, MINUTE, SECOND, World, sized, spec, workers};
use serde_json::json;

#[test]
fn r1_it_launches_the_fewest_instances() {
    for (containers, instances) in [(0, 0), (1, 1), (2, 1), (3, 2), (7, 4)] {
        let mut world = World::default();
        world.up_and_running("a", containers);
        assert_eq!((world.running("a").len(), world.cloud.launched()), (containers as usize, instances));
    }
}

#[test]
fn r1_mixed_sizes_are_packed_together() {
    let mut world = World::default();
    let group = |name, memory| json!({"name": name, "count": 3, "resources": {"memory": memory}});
    world.put("a", json!({"groups": [group("small", "20g"), group("large", "40g")]}));
    world.wait("a", "running");
    assert_eq!(world.cloud.launched(), 3);
}

#[test]
fn r2_it_launches_nothing_while_a_ready_instance_has_room() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    world.up_and_running("b", 1);
    assert_eq!(world.cloud.launched(), 1);

    world.put("c", sized(1, "1m"));
    world.wait("c", "running");
    assert_eq!(world.cloud.launched(), 2, "a full instance has no room, however small the container");
}

#[test]
fn r3_it_launches_nothing_while_an_instance_on_its_way_has_room() {
    for (waited, state) in [(0, "requested"), (20 * SECOND, "booting")] {
        let mut world = World::default();
        world.fates.insert("launch", Fate::taking(10 * SECOND));
        world.cloud.behaviour.boot_time = MINUTE;
        world.up("a", 1);
        world.run_for(waited);
        assert_eq!(world.instances()[0].state, state);

        world.up_and_running("b", 1);
        assert_eq!((world.running("a").len(), world.cloud.launched()), (1, 1));
    }
}

#[test]
fn r4_two_hundred_containers_take_as_long_as_two() {
    for count in [2, 20, 200] {
        let mut world = World::default();
        world.fates.insert("launch", Fate::taking(2 * SECOND));
        world.cloud.behaviour.boot_time = 40 * SECOND;
        world.fates.insert("place", Fate::taking(3 * SECOND));
        world.up("a", count);
        assert_eq!(world.wait("a", "running"), 45 * SECOND);
        assert_eq!(world.times_of("launch").len(), 1);
    }
}

#[test]
fn r5_a_shutdown_unplaces_the_containers_and_keeps_the_instances() {
    let mut world = World::default();
    world.up_and_running("a", 3);
    world.up_and_running("b", 1);
    world.down("a");
    world.wait("a", "stopped");
    world.run_for(30 * MINUTE);
    assert_eq!((world.running("a").len(), world.running("b").len(), world.alive().len()), (0, 1, 2));

    world.up_and_running("c", 3);
    assert_eq!(world.cloud.launched(), 2);
}

/// Runs the same story once for each of its steps and each way to die in that step.
#[test]
fn r6_a_crash_at_any_point_launches_nothing_twice_and_forgets_nothing() {
    let before_the_commit = DiskMode::Full;
    let after_the_commit_but_before_its_effects = DiskMode::Unconfirmed;
    let after_the_effects = DiskMode::Healthy;

    for moment in [before_the_commit, after_the_commit_but_before_its_effects, after_the_effects] {
        let crashes = (0..).take_while(|step| story_with_a_crash(*step, moment)).count();
        assert!(crashes >= 10, "the story has only {crashes} steps");
    }
}

/// Returns whether the story was long enough to reach the crash.
fn story_with_a_crash(crash_at: usize, moment: DiskMode) -> bool {
    let mut world = World::default();
    world.cloud.behaviour.boot_time = 5 * SECOND;
    world.cloud.behaviour.list_lag = MINUTE;
    for method in ["launch", "place", "unplace"] {
        world.fates.insert(method, Fate { there: SECOND, back: SECOND, ..Fate::default() });
    }
    let mut steps = 0..;
    let mut step = |world: &mut World, action: &dyn Fn(&mut World) -> bool| {
        let crashes = steps.next() == Some(crash_at);
        world.disk.set_mode(if crashes { moment } else { DiskMode::Healthy });
        let outcome = action(world);
        if crashes {
            world.restart();
        }
        outcome
    };

    for (name, count) in [("a", 5), ("b", 1), ("a", 2), ("c", 3)] {
        let request = |world: &mut World| {
            let spec = spec(name, workers(count));
            world.write(move |session| session.apply(&spec, false)).is_ok()
        };
        // Like a client, it repeats a request until it is acknowledged, and never afterwards.
        while !step(&mut world, &request) {}
        while world.cluster(name).state != "running" {
            assert!(step(&mut world, &|world| world.tick(world.now + MINUTE)));
        }
    }

    let outcome =
        (["a", "b", "c"].map(|name| world.running(name).len()), world.cloud.launched(), world.network.started.len());
    assert_eq!(outcome, ([2, 1, 3], 3, 9), "crash in step {crash_at}, {moment:?}");
    assert_eq!(world.instances().len(), 3);
    steps.next() > Some(crash_at)
}

#[test]
fn r7_it_does_so_for_ten_thousand_instances_and_containers() {
    let mut world = World::default();
    world.cloud.behaviour.boot_time = 5 * SECOND;
    world.put("a", sized(10_000, "60g"));
    world.restart();
    assert_eq!(world.wait("a", "running"), 5 * SECOND);
    assert_eq!((world.cloud.launched(), world.running("a").len()), (10_000, 10_000));

    world.restart();
    world.down("a");
    world.wait("a", "stopped");
    assert_eq!((world.alive().len(), world.running("a").len(), world.network.started.len()), (10_000, 0, 10_000));
}
