//! Shrinking and interruptions let containers hand over their work.

use berth_guest::wit::{Home, Sample};
use serde_json::{Value, json};

use crate::world::{Fate, MINUTE, SECOND, World, fatal, load, run_spec};

fn graceful(count: u32) -> Value {
    let drain = json!({"signal": "PWR", "until": {"url": "http://${BERTH_HOST}/done"}, "grace": "5m"});
    let autoscale = json!({"max": 9, "metric": "queue", "target": 1});
    json!({"groups": [{"name": "worker", "count": count, "drain": drain, "autoscale": autoscale}]})
}

/// Its drains never finish by themselves.
fn running(count: u32) -> World {
    let mut world = World::default();
    world.put("a", graceful(count));
    world.wait("a", "running");
    world.fates.insert("await_ready", Fate::hanging());
    world
}

fn draining(world: &World) -> Vec<String> {
    let containers = world.containers().into_iter();
    containers.filter(|container| container.state == "draining").map(|container| container.id).collect()
}

#[test]
fn a_container_is_signalled_and_unplaced_only_once_it_is_done() {
    let mut world = running(2);
    world.fates.insert("await_ready", Fate::taking(40 * SECOND));
    world.put("a", graceful(1));
    assert_eq!(world.cluster("a").reason.unwrap().code, "draining");
    assert_eq!(world.wait("a", "running"), 40 * SECOND);
    assert_eq!(world.times_of("unplace")[0] - world.times_of("signal")[0], 40 * SECOND);
}

#[test]
fn the_grace_ends_a_drain_on_schedule_across_a_restart() {
    let mut world = running(2);
    world.put("a", graceful(1));
    world.run_for(MINUTE);
    world.restart();
    assert_eq!(world.wait("a", "running"), 4 * MINUTE);
    assert_eq!((world.times_of("signal").len(), world.count_events("drain-cut-short")), (2, 1));
}

#[test]
fn a_drain_ends_at_once_if_the_container_exits_or_cannot_be_signalled_or_the_cluster_stops() {
    let mut world = running(4);
    world.put("a", graceful(3));
    let victim = draining(&world).remove(0);
    world.kill(&victim, 0, true);
    assert_eq!((world.wait("a", "running"), world.cluster("a").last_death), (0, None));

    world.put("a", graceful(2));
    world.run_for(SECOND);
    world.fates.insert("signal", Fate::refused(fatal("no signals here")));
    world.put("a", graceful(1));
    world.run_for(SECOND);
    assert_eq!((world.running("a").len(), draining(&world).len()), (2, 1));
    world.down("a");
    assert_eq!(world.wait("a", "stopped"), 0);
}

#[test]
fn growth_goes_on_during_a_long_drain_and_leaves_its_capacity_alone() {
    let mut world = running(2);
    world.put("a", graceful(1));
    world.put("a", graceful(3));
    world.run_for(SECOND);
    let group = world.cluster("a").groups.remove(0);
    assert_eq!((group.running, group.draining, world.cloud.launched()), (3, 1, 2));
}

#[test]
fn idle_containers_go_first_and_among_them_those_that_empty_an_instance() {
    let mut world = running(6);
    let ids: Vec<_> = world.containers().into_iter().map(|container| container.id).collect();
    world.report("a", Sample { idle: [0, 1, 4].map(|index| ids[index].clone()).into(), ..load(6000) });
    world.put("a", graceful(4));
    assert_eq!(draining(&world), ids[..2]);
    world.put("a", graceful(3));
    assert_eq!(draining(&world), [0, 1, 4].map(|index| ids[index].clone()));
    world.put("a", graceful(2));
    assert!(draining(&world).contains(&ids[5]));
}

#[test]
fn an_interrupted_instance_is_replaced_at_once_and_drained_until_its_time_is_up() {
    let mut world = running(2);
    world.interrupt("vm-1", 2 * MINUTE).unwrap();
    world.run_for(SECOND);
    let group = world.cluster("a").groups.remove(0);
    assert_eq!((group.running, group.draining, world.times_of("signal").len()), (2, 2, 2));
    assert_eq!(world.instances()[0].reason.as_ref().unwrap().code, "interrupted");

    world.restart();
    world.interrupt("vm-1", 60 * MINUTE).unwrap();
    assert!(world.undrain("vm-1").is_err());
    assert_eq!(world.run_until("its end", |world| world.alive() == ["vm-2"]), 2 * MINUTE - SECOND);
    assert_eq!(world.interrupt("vm-9", MINUTE).unwrap_err().code, "not-found");
}

#[test]
fn an_interrupted_instance_is_given_back_as_soon_as_it_is_empty() {
    let mut world = running(2);
    world.fates.clear();
    world.run_for(2 * MINUTE);
    world.interrupt("vm-1", 2 * MINUTE).unwrap();
    assert_eq!(world.run_until("its end", |world| world.alive() == ["vm-2"]), 0);
}

#[test]
fn shrinking_spares_the_container_that_others_started_after() {
    let mut world = running(3);
    let ids: Vec<_> = world.containers().into_iter().map(|container| container.id).collect();
    world.submit_run(run_spec("job", Home::Shared("a".into()), None, json!({"after": "worker"}))).unwrap();
    world.report("a", Sample { idle: vec![ids[0].clone()], ..load(3000) });
    world.put("a", graceful(1));
    world.run_for(10 * MINUTE);
    assert_eq!(world.run("job").state, "running");
}

#[test]
fn on_a_notice_containers_with_no_drain_step_run_until_their_replacements_do_or_the_time_is_up() {
    for (boot_time, expected) in [(MINUTE, MINUTE), (5 * MINUTE, 2 * MINUTE)] {
        let mut world = World::default();
        world.up_and_running("a", 2);
        world.run_for(2 * MINUTE);
        let old = world.running("a");
        world.cloud.behaviour.boot_time = boot_time;
        world.interrupt("vm-1", 2 * MINUTE).unwrap();
        world.run_for(SECOND);
        world.restart();
        let lasted = world.run_until("their end", |world| !old.iter().all(|id| world.running("a").contains(id)));
        assert_eq!(lasted + SECOND, expected);
        world.wait("a", "running");
        world.run_for(SECOND);
        assert_eq!((world.running("a").len(), world.alive()), (2, vec!["vm-2".to_owned()]));
    }
}

#[test]
fn a_spot_type_that_has_just_been_reclaimed_is_left_alone_for_a_while() {
    let mut world = World::new(
        "instance_types = [
            { name = 'a', market = 'spot', resources.memory = '30g', price = 1 },
            { name = 'b', market = 'spot', resources.memory = '30g', price = 2 },
        ]
        fleet.objective = 'cost'",
    );
    let newest = |world: &World| world.instances().pop().unwrap().instance_type;
    world.up_and_running("one", 1);
    world.run_for(2 * MINUTE);
    assert_eq!(newest(&world), "a");
    world.interrupt("vm-1", 2 * MINUTE).unwrap();
    world.run_for(5 * MINUTE);
    assert_eq!(newest(&world), "b");
    world.run_for(10 * MINUTE);
    world.up_and_running("two", 1);
    assert_eq!(newest(&world), "a");
}
