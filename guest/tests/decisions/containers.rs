//! A group keeps its count running.

use crate::world::{Fate, MINUTE, SECOND, World, assert_contains, fatal, sized, unknown};

/// Kills the cluster's one container, and returns how long it was until another ran.
fn kill_and_time_the_restart(world: &mut World, code: i32) -> u64 {
    world.kill(&world.running("a")[0], code, true);
    world.run_until("a replacement", |world| !world.running("a").is_empty() || world.cluster("a").state == "failed")
}

#[test]
fn a_dead_container_is_replaced_on_its_own_instance_whether_or_not_the_runtime_reports_it() {
    for pushed in [true, false] {
        let mut world = World::default();
        world.up_and_running("a", 2);
        world.kill(&world.running("a")[0], 1, pushed);
        world.wait("a", "resizing");
        world.wait("a", "running");
        assert_eq!((world.running("a").len(), world.network.started.len(), world.cloud.launched()), (2, 3, 1));
    }
}

#[test]
fn a_crash_loop_backs_off_and_then_fails_the_cluster_with_the_evidence() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let mut waits = Vec::new();
    for _ in 0..4 {
        waits.push(kill_and_time_the_restart(&mut world, 7));
        world.run_for(0);
        world.restart();
    }
    assert_eq!(waits, [500, 1000, 2000, 4000]);

    // It has yet to be tried on another instance.
    kill_and_time_the_restart(&mut world, 7);
    assert_eq!(world.network.started[&world.running("a")[0]].0, "vm-2");
    kill_and_time_the_restart(&mut world, 7);
    assert_eq!(world.cluster("a").state, "failed");
    assert_contains(&world.reason("a"), "exited with code 7; its last log lines:\nlast words");
}

#[test]
fn deaths_that_are_far_apart_or_all_at_once_are_no_crash_loop() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    for _ in 0..10 {
        assert_eq!(kill_and_time_the_restart(&mut world, 1), 500);
        world.run_for(2 * MINUTE);
    }
    world.up_and_running("b", 20);
    world.running("b").iter().for_each(|id| world.kill(id, 1, true));
    world.run_for(SECOND);
    assert_eq!((world.cluster("b").state.as_str(), world.running("b").len()), ("running", 20));
}

#[test]
fn a_queued_cluster_does_not_take_the_capacity_of_a_container_that_is_restarting() {
    let mut world = World::new("fleet.max_instances = 1");
    world.up_and_running("a", 2);
    world.up("b", 1);
    world.kill(&world.running("a")[0], 1, true);
    world.run_for(MINUTE);
    assert_eq!((world.running("a").len(), world.cluster("b").state.as_str()), (2, "queued"));
}

#[test]
fn a_container_that_vanishes_is_replaced() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    world.cloud.unplace("vm-1", &world.running("a")[0]).unwrap();
    world.run_for(20 * SECOND);
    assert_eq!((world.running("a").len(), world.count_events("container-died")), (1, 1));
}

#[test]
fn a_slow_listing_speaks_only_for_what_was_confirmed_before_it_was_asked_for() {
    let mut world = World::default();
    world.up_and_running("old", 1);
    world.fates.insert("list_containers", Fate { back: 30 * SECOND, ..Fate::default() });
    world.run_for(15 * SECOND);

    // The answer that is on its way lacks the new container, and shows the old one.
    world.up_and_running("new", 1);
    world.down("old");
    world.run_for(5 * MINUTE);
    assert_eq!((world.count_events("container-died"), world.count_events("stray-container")), (0, 0));
}

#[test]
fn an_unplace_waits_for_the_place_that_is_in_flight() {
    let mut world = World::default();
    world.fates.insert("place", Fate::taking(20 * SECOND));
    world.up("a", 1);
    world.run_for(SECOND);
    world.down("a");
    world.wait("a", "stopped");
    assert_eq!(world.times_of("unplace"), [world.times_of("place")[0] + 20 * SECOND]);
    assert!(world.running("a").is_empty());
}

#[test]
fn a_fatal_place_fails_a_new_cluster_with_the_runtimes_message() {
    let mut world = World::default();
    world.fates.insert("place", Fate::refused(fatal("no such image")));
    world.up("a", 4);
    assert_eq!(world.wait("a", "failed"), 0);
    assert_contains(&world.reason("a"), "no such image");
}

#[test]
fn a_place_that_never_succeeds_is_given_up_in_the_end() {
    let mut world = World::new("fleet.boot_timeout = '1m'");
    world.fates.insert("place", Fate::refused(unknown("disk full")));
    world.up("a", 1);
    world.wait("a", "failed");
    assert_contains(&world.reason("a"), "did not start within boot_timeout = 1m (disk full)");
}

#[test]
fn a_crash_loop_is_counted_across_instances_when_unplaces_are_stuck() {
    let mut world = World::default();
    world.fates.insert("unplace", Fate::hanging());
    world.put("a", sized(1, "60g"));
    for _ in 0..5 {
        world.run_until("a container", |world| !world.running("a").is_empty());
        world.kill(&world.running("a")[0], 1, true);
    }
    world.run_for(30 * MINUTE);
    assert_contains(&world.reason("a"), "keeps crashing");
    assert_eq!(world.cloud.launched(), 5);
}

#[test]
fn a_crash_loop_is_noticed_however_slow_the_listings_are() {
    let mut world = World::new("fleet.reconcile_every = '3m'");
    world.up("a", 1);
    for _ in 0..5 {
        world.run_until("a container", |world| !world.running("a").is_empty());
        world.kill(&world.running("a")[0], 1, false);
    }
    world.wait("a", "failed");
}

#[test]
fn a_fatal_place_while_growing_spares_the_containers_that_run() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    world.fates.insert("place", Fate::refused(fatal("quota reached")));
    world.up("a", 3);
    world.run_for(10 * MINUTE);
    assert_eq!((world.cluster("a").state.as_str(), world.running("a").len()), ("resizing", 2));
    assert_contains(&world.reason("a"), "could not start (quota reached)");

    world.fates.clear();
    world.wait("a", "running");
}

#[test]
fn a_failing_container_listing_is_shown_until_it_works_again() {
    let mut world = World::default();
    world.up_and_running("a", 4);
    world.fates.insert("list_containers", Fate::refused(fatal("access denied")));
    world.run_for(MINUTE);
    assert_contains(&world.instances()[1].reason.clone().unwrap().message, "access denied");
    assert_contains(&format!("{:?}", world.manager().get_fleet().warnings), "on 2 instances");
    assert_eq!(world.count_events("listing-failed"), 1);

    world.fates.clear();
    world.run_for(MINUTE);
    assert_eq!(world.manager().get_fleet().warnings, [""; 0]);
}

#[test]
fn a_container_is_found_by_its_id_until_it_has_gone() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let container = world.containers().remove(0);
    assert_eq!(world.manager().get_container(&container.id).as_ref(), Some(&container));
    world.down("a");
    world.wait("a", "stopped");
    assert_eq!(world.manager().get_container(&container.id), None);
}
