//! Silence is not absence: when an instance counts as lost, and when it does not.

use std::collections::HashSet;

use berth_guest::Request;

use crate::world::{Fate, MINUTE, OWNER, SECOND, World, assert_contains, fatal, unknown};

fn refuse(world: &mut World, methods: &[&'static str]) {
    world.fates.extend(methods.iter().map(|method| (*method, Fate::refused(unknown("not answering")))));
}

#[test]
fn an_instance_that_answers_not_found_is_terminated_and_replaced() {
    let mut world = World::default();
    world.up_and_running("a", 4);
    world.run_for(2 * MINUTE);
    world.cloud.lose(world.now, "vm-1");
    assert!(world.run_until("replacements", |world| world.running("a").len() == 4) <= 10 * SECOND);
    assert_eq!((world.alive().len(), world.times_of("terminate").len()), (2, 1));
}

#[test]
fn an_instance_is_lost_only_after_listings_have_missed_it_for_the_grace() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    refuse(&mut world, &["list_containers"]);
    world.cloud.lose(world.now, "vm-1");
    assert_eq!(world.run_until("a replacement", |world| world.cloud.launched() == 2), 5 * MINUTE + 10 * SECOND);
}

#[test]
fn failed_listings_lagging_listings_and_downtime_change_nothing() {
    let mut world = World::default();
    world.cloud.behaviour.list_lag = 4 * MINUTE;
    world.up_and_running("a", 2);
    world.run_for(3 * MINUTE);

    // The listings before and after this are far more than the grace apart, and all of them miss the instance.
    world.crash();
    world.run_for(60 * MINUTE);
    world.cloud.behaviour.list_lag = 66 * MINUTE;
    world.restart();
    world.run_for(10 * MINUTE);

    refuse(&mut world, &["list_instances", "list_containers"]);
    world.run_for(20 * MINUTE);
    assert_eq!((world.cloud.launched(), world.network.started.len(), world.times_of("terminate").len()), (1, 2, 0));
    assert_eq!(world.manager().get_fleet().listing_error.as_deref(), Some("not answering"));
}

#[test]
fn an_instance_that_never_boots_is_replaced_at_a_deadline_that_survives_a_crash() {
    let mut world = World::default();
    world.cloud.behaviour.boot_time = 1000 * MINUTE;
    world.up("a", 2);
    world.run_for(6 * MINUTE);
    world.cloud.behaviour.boot_time = 0;
    world.restart();
    assert_eq!(world.wait("a", "running"), 4 * MINUTE + SECOND);
    assert_eq!(world.alive(), ["vm-2"]);
}

#[test]
fn an_instance_that_booted_while_the_manager_was_down_is_kept() {
    let mut world = World::default();
    world.cloud.behaviour.boot_time = MINUTE;
    world.up("a", 2);
    world.run_for(SECOND);
    world.crash();
    world.run_for(50 * MINUTE);
    world.restart();
    world.wait("a", "running");
    assert_eq!(world.cloud.launched(), 1);
}

#[test]
fn an_instance_counts_against_the_limit_until_its_terminate_is_confirmed() {
    let mut world = World::new("fleet.max_instances = 1");
    world.up_and_running("a", 2);
    world.fates.insert("terminate", Fate::refused(fatal("access denied")));
    world.cloud.lose(world.now, "vm-1");
    world.run_for(10 * MINUTE);
    assert_contains(&world.instances()[0].reason.clone().unwrap().message, "access denied");
    assert_eq!(world.cloud.launched(), 1);

    world.fates.clear();
    world.wait("a", "running");
}

#[test]
fn an_unknown_instance_with_our_owner_is_reported_and_left_alone() {
    let mut world = World::default();
    for owner in [OWNER, "them"] {
        world.cloud.launch_for(world.now, owner);
    }
    world.run_for(30 * MINUTE);
    assert_eq!(world.manager().get_fleet().orphans, ["vm-1"]);
    assert_eq!((world.count_events("orphan"), world.cloud.alive().count()), (1, 2));
}

#[test]
fn an_instance_that_we_terminated_is_no_orphan_while_listings_lag() {
    let mut world = World::default();
    world.cloud.behaviour.list_lag = MINUTE;
    world.up_and_running("a", 2);
    world.run_for(2 * MINUTE);
    world.cloud.lose(world.now, "vm-1");
    world.run_for(10 * MINUTE);
    assert_eq!((world.count_events("instance-lost"), world.count_events("orphan")), (1, 0));
}

#[test]
fn a_restore_from_backup_reuses_no_name_and_respects_what_it_does_not_know() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let backup = world.journal.clone();
    world.up_and_running("b", 3);
    let forgotten = world.running("b");

    world.journal = backup;
    world.restart();
    world.run_for(MINUTE);
    assert_eq!((world.count_events("stray-container"), world.count_events("orphan")), (1, 1));
    world.up_and_running("b", 1);
    assert_eq!((world.running("b").len(), world.cloud.launched()), (4, 3));

    // Once the stray has exited, its capacity is free again.
    world.kill(&forgotten[0], 0, false);
    world.run_for(MINUTE);
    world.up_and_running("c", 2);
    assert_eq!(world.cloud.launched(), 3);
}

#[test]
fn containers_are_listed_at_a_capped_rate_and_every_instance_gets_its_turn() {
    let mut world = World::new("fleet.reconcile_every = '1s'");
    world.up_and_running("a", 1000);
    world.run_for(SECOND);
    world.calls.clear();
    world.run_for(5 * SECOND);
    let inspected = world.calls.iter().filter_map(|(_, request)| match &**request {
        Request::Inspect { instance, .. } => Some(&instance.id),
        _ => None,
    });
    let inspected: HashSet<_> = inspected.collect();
    assert_eq!((world.times_of("list_containers").len(), inspected.len()), (500, 500));
}
