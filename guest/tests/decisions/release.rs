//! Nothing bills by surprise: idle release, draining, drift, and the brakes on launching.

use berth_guest::Request;
use berth_guest::wit::{ErrorKind, Property};

use crate::world::{Fate, MINUTE, OWNER, SECOND, World, assert_contains, error, sized, spark, unknown};

const IDLE: &str = "fleet.release_idle_after = '10m'";

fn change_the_image(world: &mut World) {
    world.config.offerings[0].parameters = vec![Property { name: "image".into(), value: "new".into() }];
    world.restart();
}

#[test]
fn an_instance_is_released_once_it_has_been_empty_for_the_whole_time() {
    let mut world = World::new(IDLE);
    world.up_and_running("kept", 2);
    for _ in 0..2 {
        world.up_and_running("a", 1);
        world.down("a");
        world.run_for(6 * MINUTE);
    }
    world.restart();
    assert_eq!(world.run_until("the release", |world| world.alive().len() == 1), 4 * MINUTE);
    world.run_for(30 * MINUTE);
    assert_eq!((world.alive(), world.cloud.launched()), (vec!["vm-1".to_owned()], 2));
}

#[test]
fn an_instance_that_has_only_a_bound_container_is_not_idle() {
    let mut world = World::new("fleet.release_idle_after = '1s'");
    world.fates.insert("await_ready", Fate::taking(50 * SECOND));
    // The Workers wait for the Master, one of them on an instance of its own.
    world.put("etl", spark(3));
    world.wait("etl", "running");
    assert_eq!((world.cloud.launched(), world.times_of("terminate").len()), (2, 0));
}

#[test]
fn a_request_that_arrives_at_the_deadline_gets_the_idle_instance() {
    let mut world = World::new(IDLE);
    world.up_and_running("a", 1);
    world.down("a");
    world.wait("a", "stopped");
    world.run_for(10 * MINUTE - 1);
    world.now += 1;
    world.up_and_running("b", 2);
    assert_eq!(world.cloud.launched(), 1);
}

#[test]
fn a_release_is_finished_after_a_crash() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    // The release is stored, and none of its calls leave.
    world.chance = Some(Box::new(|_| Fate::hanging()));
    world.release("node-1", true).unwrap();
    world.chance = None;
    world.fates.insert("terminate", Fate::hanging());
    world.restart();
    world.run_for(SECOND);

    world.fates.clear();
    world.restart();
    world.run_for(SECOND);
    assert_eq!((world.alive(), world.running("a").len()), (vec!["vm-2".to_owned()], 1));
}

#[test]
fn a_drained_instance_is_emptied_and_kept_until_it_is_released_or_undrained() {
    let mut world = World::new(IDLE);
    world.up_and_running("a", 2);
    assert_contains(&world.release("vm-1", false).unwrap_err().message, "has 2 containers; ask to drain");
    assert_eq!(world.release("vm-9", false).unwrap_err().code, "not-found");

    world.drain("node-1").unwrap();
    world.run_for(30 * MINUTE);
    assert_eq!((world.cloud.list_containers("vm-1").len(), world.running("a").len(), world.alive().len()), (0, 2, 2));
    assert_eq!(world.instances()[0].state, "draining");

    world.undrain("node-1").unwrap();
    world.up_and_running("b", 2);
    assert_eq!(world.cloud.launched(), 2);
}

#[test]
fn an_instance_can_be_released_before_the_provider_has_answered() {
    let mut world = World::default();
    world.fates.insert("launch", Fate::taking(5 * SECOND));
    world.up("a", 1);
    world.down("a");
    world.release("node-1", false).unwrap();
    world.run_for(MINUTE);
    assert_eq!((world.cloud.launched(), world.alive().len(), world.instances().len()), (1, 0, 0));
}

#[test]
fn an_orphan_is_ended_on_request_but_another_owners_instance_is_not() {
    let mut world = World::new(IDLE);
    for owner in [OWNER, "them"] {
        world.cloud.launch_for(world.now, owner);
    }
    world.run_for(30 * MINUTE);
    assert_eq!(world.release("vm-2", true).unwrap_err().code, "not-found");
    world.release("vm-1", false).unwrap();
    world.restart();
    world.run_for(MINUTE);
    assert_eq!(world.cloud.alive().map(|(id, _)| id.as_str()).collect::<Vec<_>>(), ["vm-2"]);
    assert_eq!((world.instances().len(), world.manager().get_fleet().orphans.len()), (0, 0));
}

#[test]
fn a_drifted_instance_keeps_its_containers_takes_no_more_and_goes_when_empty() {
    let changes: [fn(&mut World); 3] = [
        change_the_image,
        |world| world.config.offerings[0].instance_type = "renamed".into(),
        |world| world.config.offerings[0].resources[0].value *= 2,
    ];
    for change in changes {
        let mut world = World::default();
        world.up_and_running("old", 1);
        change(&mut world);
        world.restart();
        world.up_and_running("new", 1);
        assert_eq!((world.running("old").len(), world.cloud.launched(), world.network.started.len()), (1, 2, 2));
        assert_eq!(world.instances()[0].state, "draining");

        world.down("old");
        world.run_for(SECOND);
        assert_eq!(world.alive(), ["vm-2"]);
    }
}

#[test]
fn a_change_of_price_is_no_drift() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    world.config.offerings[0].price = Some(1);
    world.restart();
    world.up_and_running("b", 1);
    assert_eq!(world.cloud.launched(), 1);
}

#[test]
fn repeated_boot_failures_halt_launching_until_an_operator_or_new_settings_resume_it() {
    let resume = |world: &mut World| {
        assert_eq!(world.resume_launches(), ["standard"]);
    };
    for resume in [resume, change_the_image] {
        let mut world = World::new("fleet.boot_timeout = '1m'");
        world.cloud.behaviour.boot_time = 1000 * MINUTE;
        world.up("a", 20);
        world.run_for(20 * MINUTE);
        world.restart();
        world.run_for(20 * MINUTE);
        assert_eq!((world.cloud.launched(), world.alive().len()), (30, 0));
        assert_contains(&world.reason("a"), "halted, because 3 in a row failed to boot (instance node-21");
        assert_contains(&format!("{:?}", world.manager().get_fleet().warnings), "halted");

        world.cloud.behaviour.boot_time = 0;
        resume(&mut world);
        assert_eq!(world.wait("a", "running"), 0);
    }
}

#[test]
fn instances_that_are_lost_right_after_their_boot_are_replaced_ever_more_slowly() {
    let mut world = World::default();
    world.fates.insert("place", Fate::refused(error(ErrorKind::NotFound, "gone")));
    world.up("a", 1);
    world.run_for(MINUTE);
    assert_eq!(world.cloud.launched(), 8);
    assert_contains(&world.reason("a"), "lost right after its boot: gone");
}

#[test]
fn types_that_are_limited_are_planned_around_and_waited_for() {
    let mut world = World::new(
        "instance_types = [{ name = 'a', resources.memory = '60g' }, { name = 'b', resources.memory = '30g' }]",
    );
    world.config.offerings.iter_mut().for_each(|offering| offering.max_instances = Some(1));
    world.restart();
    world.up_and_running("first", 1);
    world.put("second", sized(3, "30g"));
    assert_eq!((world.cluster("second").state.as_str(), world.cloud.launched()), ("queued", 1));
    assert_contains(&world.reason("second"), "add a machine");

    world.down("first");
    world.wait("second", "running");
    assert_eq!(world.cloud.launched(), 2);
}

#[test]
fn an_unreachable_instance_takes_no_new_containers_and_is_lost_only_after_the_grace() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    world.network.unreachable.insert("vm-1".into());
    world.run_for(4 * MINUTE);
    assert_contains(&world.instances()[0].reason.clone().unwrap().message, "cannot be reached");
    world.up_and_running("b", 2);
    world.up_and_running("c", 1);
    assert_eq!(world.cloud.launched(), 3);

    world.network.unreachable.clear();
    world.run_for(10 * MINUTE);
    assert_eq!((world.instances()[0].reason.is_none(), world.count_events("instance-lost")), (true, 0));

    world.network.unreachable.insert("vm-1".into());
    world.run_for(6 * MINUTE);
    assert_eq!((world.alive().len(), world.running("a").len(), world.cloud.launched()), (2, 1, 3));
}

/// As when its engine has died, while the provider goes on listing it.
fn silence(world: &mut World, id: &'static str) {
    world.chance = Some(Box::new(move |request| match request {
        Request::Place(instance, _) | Request::Unplace(instance, _) | Request::Inspect { instance, .. }
            if instance.id == id =>
        {
            Fate::refused(unknown("connection refused"))
        }
        _ => Fate::default(),
    }));
}

#[test]
fn an_instance_that_answers_nothing_stops_taking_containers_and_can_still_go_idle() {
    let mut world = World::new(IDLE);
    world.up_and_running("old", 1);
    silence(&mut world, "vm-1");
    world.run_for(MINUTE);
    world.down("old");
    world.run_for(SECOND);
    assert_contains(&world.instances()[0].reason.clone().unwrap().message, "neither listed nor changed");

    world.up("new", 1);
    assert_eq!(world.wait("new", "running"), 0);
    world.wait("old", "stopped");
    world.run_for(SECOND);
    assert_eq!(world.alive(), ["vm-2"]);
}

#[test]
fn a_release_does_not_wait_for_ever_for_unplaces() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    world.fates.insert("unplace", Fate::hanging());
    world.release("vm-1", true).unwrap();
    assert_eq!(world.run_until("the terminate", |world| world.alive() == ["vm-2"]), MINUTE);
}

#[test]
fn by_default_an_instance_that_costs_money_goes_after_thirty_idle_minutes_and_others_stay() {
    let mut world = World::new(
        "instance_types = [{ name = 'own', resources.memory = '30g' }, { name = 'rented', resources.memory = '30g', price = 1 }]",
    );
    for name in ["own", "rented"] {
        let group = serde_json::json!({"name": "worker", "count": 1, "placement": {"require": {"type": name}}});
        world.put(name, serde_json::json!({"groups": [group]}));
        world.wait(name, "running");
        world.down(name);
    }
    assert_eq!(world.run_until("a release", |world| world.alive().len() == 1), 30 * MINUTE);
    world.run_for(24 * 60 * MINUTE);
    assert_eq!(world.instances()[0].instance_type, "own");
}
