//! A move loses nothing, whatever happens on the way.

use serde_json::{Value, json};

use crate::world::*;

fn graceful(has_pins: bool) -> Value {
    let probe = json!({"url": "http://${BERTH_HOST}/done"});
    movable(1, json!({"drain": {"signal": "PWR", "until": probe, "grace": "5m"}, "has_pins": has_pins}))
}

/// The one container of `a` is about to be moved to a launch, which takes a minute to boot.
fn oversized(settings: &str) -> World {
    let mut world = World::new(&format!("{SIZES}{settings}"));
    world.put("a", movable(2, json!({})));
    world.wait("a", "running");
    world.put("a", movable(1, json!({})));
    world.run_for(SECOND);
    world.cloud.behaviour.boot_time = MINUTE;
    world
}

/// Returns once the replacement has been bound.
fn begin(world: &mut World) {
    world.consolidate().unwrap();
    assert_eq!(world.count_events("consolidating"), 1);
}

fn report_for(world: &mut World, minutes: u32, pinned: &[String]) {
    for _ in 0..minutes * 2 {
        world.report_pinned("a", pinned).unwrap();
        world.run_for(30 * SECOND);
    }
}

/// Its replacement runs, and has yet to take over.
fn with_pins_in_mid_move(settings: &str) -> World {
    let mut world = World::decayed(&format!("{PRICED}{settings}"), graceful(true));
    world.fates.insert("await_ready", Fate::hanging());
    world.report_pinned("a", &[]).unwrap();
    begin(&mut world);
    world.run_for(SECOND);
    world
}

fn run_with_at_least(world: &mut World, count: usize, time: Millis) {
    let limit = world.now + time;
    while world.tick(limit) {
        assert!(world.running("a").len() >= count);
    }
}

#[test]
fn the_replacement_is_ready_before_the_original_is_signalled_and_that_drains_before_it_is_unplaced() {
    let mut body = graceful(false);
    body["groups"][0]["ready"] = json!({"url": "tcp://${BERTH_HOST}:1"});
    let mut world = World::decayed(PRICED, body);
    world.fates.insert("await_ready", Fate::taking(40 * SECOND));
    let began = world.now;
    begin(&mut world);
    while world.alive().len() > 1 {
        assert_eq!((&*world.cluster("a").state, world.cluster("a").groups[0].running), ("running", 1));
        assert!(world.tick(began + HOUR));
    }
    let last = |method| world.times_of(method).pop().unwrap() - began;
    assert_eq!(["place", "signal", "unplace", "terminate"].map(last), [0, 45, 85, 85].map(|time| time * SECOND));
}

#[test]
fn a_move_survives_a_crash_after_any_step() {
    for steps in 0.. {
        let mut world = oversized("");
        world.fates.extend(["launch", "place", "unplace", "terminate"].map(|method| (method, Fate::taking(SECOND))));
        begin(&mut world);
        (0..steps).for_each(|_| _ = world.tick(Millis::MAX));
        let was_over = world.instances().len() == 1;
        world.restart();
        run_with_at_least(&mut world, 1, 10 * MINUTE);
        assert_eq!((world.alive(), world.running("a").len()), (vec!["vm-2".to_owned()], 1), "after {steps} steps");
        assert_eq!((world.cloud.launched(), world.network.started.len()), (2, 3), "after {steps} steps");
        if was_over {
            return assert!(steps > 10);
        }
    }
}

#[test]
fn a_move_is_given_up_cleanly_if_its_instance_does_not_boot() {
    let mut world = oversized("");
    world.cloud.behaviour.boot_time = 24 * HOUR;
    let before = world.running("a");
    begin(&mut world);
    run_with_at_least(&mut world, 1, 11 * MINUTE);
    assert_eq!((world.alive(), world.running("a")), (vec!["vm-1".to_owned()], before));
    assert_eq!((&*world.instances()[0].state, &*world.cluster("a").state), ("ready", "running"));
    assert_eq!((world.containers().len(), world.count_events("consolidation-abandoned")), (1, 1));
}

#[test]
fn a_replacement_that_dies_at_once_leaves_the_original_alone_and_is_tried_ever_more_rarely() {
    let mut world = World::decayed(PRICED, movable(1, json!({})));
    let before = world.running("a");
    world.network.broken.insert("a".to_owned());
    run_with_at_least(&mut world, 1, 24 * HOUR);
    assert_eq!((world.running("a"), &*world.cluster("a").state), (before, "running"));
    assert_eq!(world.count_events("consolidation-abandoned"), 7);
}

#[test]
fn a_request_takes_the_capacity_of_an_instance_that_is_being_emptied_before_any_is_launched_for_it() {
    let mut world = oversized("");
    let before = world.running("a");
    begin(&mut world);
    world.run_for(SECOND);
    world.up_and_running("b", 1);
    assert_contains(world.last_event("consolidation-abandoned"), "another container needs its capacity");
    world.run_for(SECOND);
    assert_eq!((world.alive(), world.running("a")), (vec!["vm-1".to_owned()], before));
}

#[test]
fn a_move_gives_its_place_under_the_limit_to_a_request() {
    let mut world = oversized("fleet.max_instances = 2");
    let before = world.running("a");
    begin(&mut world);
    world.run_for(SECOND);
    world.put("b", sized(1, "60g"));
    assert_eq!(world.wait("b", "running"), MINUTE);
    assert_contains(world.last_event("consolidation-abandoned"), "a request is waiting");
    assert_eq!(world.running("a"), before);
}

#[test]
fn a_replacement_takes_over_at_once_if_the_instance_of_its_original_is_lost() {
    let mut world = oversized("");
    begin(&mut world);
    world.run_for(SECOND);
    world.cloud.lose(world.now, "vm-1");
    world.run_for(10 * MINUTE);
    assert_eq!((world.running("a").len(), world.cloud.launched(), &*world.cluster("a").state), (1, 2, "running"));
}

#[test]
fn a_cluster_that_stops_shrinks_or_changes_in_mid_move_leaves_nothing_behind() {
    let changed = movable(1, json!({"command": ["new"]}));
    let renamed = json!({"groups": [{"name": "other", "count": 1}]});
    for wait in [SECOND, MINUTE + SECOND] {
        for (body, left) in
            [(None, 0), (Some(movable(0, json!({}))), 0), (Some(changed.clone()), 1), (Some(renamed.clone()), 1)]
        {
            let mut world = oversized("");
            begin(&mut world);
            world.run_for(wait);
            match body {
                Some(body) => world.apply("a", body, true).unwrap(),
                None => world.down("a"),
            }
            world.run_for(2 * MINUTE);
            assert_eq!((world.running("a").len(), world.containers().len()), (left, left));
            assert!(world.instances().iter().all(|instance| instance.state == "ready"));
        }
    }
}

#[test]
fn a_pod_moves_whole() {
    let mut body = movable(1, json!({"resources": {"memory": "20g"}}));
    body["groups"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "side", "sidecar_of": "worker", "resources": {"memory": "10g"}}));
    let mut world = World::decayed(PRICED, body);
    run_with_at_least(&mut world, 2, HOUR);
    assert_eq!((world.alive(), world.running("a").len()), (vec!["vm-2".to_owned()], 2));
    assert_eq!(world.count_events("cluster-resizing"), 0);
}

#[test]
fn an_operator_can_call_a_move_off() {
    let mut world = oversized("");
    begin(&mut world);
    world.run_for(SECOND);
    assert_eq!(world.instances()[0].reason.as_ref().unwrap().code, "consolidating");
    world.undrain("node-1").unwrap();
    world.run_for(2 * MINUTE);
    assert_eq!((world.alive(), world.times_of("place").len()), (vec!["vm-1".to_owned()], 2));
}

#[test]
fn a_group_with_pins_moves_only_what_the_host_has_lately_found_safe_and_drains_for_as_long_as_it_takes() {
    let mut world = World::decayed(PRICED, graceful(true));
    world.fates.insert("await_ready", Fate::hanging());
    let before = world.running("a");
    world.run_for(2 * HOUR);
    report_for(&mut world, 120, &before);
    assert_eq!((world.count_events("consolidating"), &*world.get_survey().blockers[0].reason.code), (0, "pinned"));

    report_for(&mut world, 180, &[]);
    assert_eq!((world.running("a").len(), world.cluster("a").groups[0].draining), (2, 1));
    world.fates.clear();
    world.run_until("the release", |world| world.alive().len() == 1);
    assert_eq!(world.count_events("drain-cut-short"), 0);
}

#[test]
fn any_other_group_drains_for_its_grace() {
    let mut world = World::decayed(PRICED, graceful(false));
    world.fates.insert("await_ready", Fate::hanging());
    begin(&mut world);
    assert_eq!(world.run_until("the release", |world| world.alive().len() == 1), 5 * MINUTE + 5 * SECOND);
}

#[test]
fn a_backup_from_the_middle_of_a_move_does_not_end_the_replacement_that_has_since_taken_over() {
    let mut world = World::decayed(PRICED, movable(1, json!({})));
    begin(&mut world);
    world.run_for(SECOND);
    let backup = world.journal.clone();
    world.run_for(MINUTE);
    let after = world.running("a");
    (world.journal, world.config.restore_id) = (backup, Some("one".to_owned()));
    world.restart();
    run_with_at_least(&mut world, 1, HOUR);
    assert_eq!((world.running("a"), &*world.cluster("a").state), (after, "running"));
}

#[test]
fn pins_put_off_the_hand_over_and_the_drain_of_a_replacement_that_is_given_up() {
    let mut world = with_pins_in_mid_move("");
    let both = world.running("a");
    report_for(&mut world, 30, &both);
    assert_contains(world.last_event("consolidation-abandoned"), "could not take over in time");
    assert_eq!((world.times_of("signal").len(), world.running("a")), (0, both.clone()));

    world.fates.clear();
    report_for(&mut world, 1, &both[..1]);
    assert_eq!((world.times_of("signal").len(), &world.running("a")[..]), (1, &both[..1]));
}

#[test]
fn a_drain_with_no_time_limit_gets_one_for_a_request_of_a_higher_priority_only() {
    for (priority, state) in [(0, "queued"), (1, "running")] {
        let mut world = with_pins_in_mid_move("fleet.max_instances = 2");
        report_for(&mut world, 1, &[]);
        let mut body = sized(1, "60g");
        body["priority"] = json!(priority);
        world.put("c", body);
        report_for(&mut world, 6, &[]);
        assert_eq!((&*world.cluster("c").state, world.count_events("preempted")), (state, 0));
    }
}

#[test]
fn a_request_that_may_preempt_waits_for_the_place_that_a_move_gives_back() {
    let mut world = oversized("fleet.max_instances = 2");
    world.fates.insert("terminate", Fate::taking(20 * SECOND));
    begin(&mut world);
    world.run_for(SECOND);
    let mut body = sized(1, "60g");
    body["priority"] = json!(1);
    world.put("b", body);
    assert_eq!((world.wait("b", "running"), world.count_events("preempted")), (80 * SECOND, 0));
}

#[test]
fn emptying_an_instance_lets_in_a_request_that_waits_for_a_whole_one() {
    let mut world = World::decayed(&format!("{PRICED}fleet.max_instances = 2"), movable(1, json!({})));
    world.put("c", sized(1, "60g"));
    assert!(world.wait("c", "running") <= 25 * MINUTE);
    assert_eq!(world.cloud.launched(), 2);
}

#[test]
fn a_notice_or_a_drain_of_the_instance_has_its_replacements_take_over() {
    for order in [|world: &mut World| world.drain("vm-1"), |world: &mut World| world.interrupt("vm-1", MINUTE)] {
        let mut world = World::decayed(PRICED, movable(1, json!({})));
        begin(&mut world);
        world.run_for(SECOND);
        let both = world.running("a");
        order(&mut world).unwrap();
        run_with_at_least(&mut world, 1, 2 * MINUTE);
        assert_eq!(world.running("a"), both[1..]);
    }
}

#[test]
fn a_merge_is_given_up_as_a_whole() {
    let mut world = World::new(&SIZES.replace("price = 2", "price = 1.4"));
    for name in ["a", "b"] {
        world.put(name, movable(1, json!({})));
        world.wait(name, "running");
    }
    world.cloud.behaviour.boot_time = MINUTE;
    begin(&mut world);
    world.run_for(SECOND);
    world.put("b", workers(1));
    world.undrain("node-2").unwrap();
    world.run_for(5 * MINUTE);
    assert_eq!((world.alive(), world.times_of("place").len()), (vec!["vm-1".to_owned(), "vm-2".to_owned()], 2));
}

#[test]
fn an_original_that_cannot_be_unplaced_from_a_drained_instance_lets_the_manager_rest() {
    let mut world = World::decayed(PRICED, movable(1, json!({})));
    world.fates.insert("unplace", Fate::hanging());
    begin(&mut world);
    world.run_until("the hand-over", |world| world.count_events("container-moved") == 1);
    let source = world.instances().into_iter().find(|instance| instance.state == "draining").unwrap().id;
    world.drain(&source).unwrap();
    world.run_for(5 * MINUTE);
    world.fates.remove("unplace");
    world.run_until("the unplace", |world| world.running("a").len() == 1);
}
