//! A large cluster does not starve.

use serde_json::json;

use crate::world::{MINUTE, World, assert_contains, owned, ranked};

/// Small clusters of one tenant come and go, one a minute, and always fill the fleet. Returns the minute in which the
/// large one, which needs all of it, starts.
fn minute_of_start(settings: &str, small_tenant: &str) -> Option<u32> {
    let mut world = World::new(settings);
    (0..4).for_each(|number| world.put(&format!("s{number}"), ranked(small_tenant, 0, 1, 1)));
    world.put("large", owned("a", 2, 2, json!({"memory": "60g"})));
    (0..30).find(|minute| {
        world.run_for(MINUTE);
        world.down(&format!("s{minute}"));
        world.put(&format!("s{}", minute + 4), ranked(small_tenant, 0, 1, 1));
        if minute % 2 == 0 {
            world.restart();
        }
        world.counts(["large"]) == [2]
    })
}

#[test]
fn capacity_is_reserved_for_a_cluster_that_has_waited_long() {
    let limited = "fleet.max_instances = 2\n";
    assert_eq!(minute_of_start(&format!("{limited}fleet.hold_after = 'never'"), "a"), None);
    assert_eq!(minute_of_start(limited, "a"), Some(17));
    for tenant in ["a", "b"] {
        assert_eq!(minute_of_start(&format!("{limited}fleet.hold_after = '10m'"), tenant), Some(12));
    }
    assert_eq!(minute_of_start(&format!("{limited}tenants.a = {{}}"), "a"), Some(17));
}

#[test]
fn so_is_its_tenants_quota() {
    assert_eq!(minute_of_start("tenants.a.quota.memory = '120g'\nfleet.hold_after = '10m'", "a"), Some(12));
}

#[test]
fn a_reservation_says_so_spares_what_the_cluster_cannot_use_and_ends_with_it() {
    let mut world = World::new(
        "instance_types = [
            { name = 'big', resources.memory = '60g', max_instances = 1 },
            { name = 'small', resources.memory = '30g', max_instances = 1 },
        ]
        fleet.hold_after = '1m'",
    );
    world.put("holder", owned("a", 1, 1, json!({"memory": "31g"})));
    world.put("large", owned("a", 1, 1, json!({"memory": "60g"})));
    world.run_for(MINUTE);
    world.put("late", owned("a", 3, 1, json!({"memory": "15g"})));
    assert_eq!(world.counts(["late"]), [2]);
    assert_contains(&world.reason("late"), "hold_after = 1m");

    world.down("large");
    assert_eq!(world.counts(["late"]), [3]);
}

#[test]
fn nothing_is_reserved_for_a_cluster_that_the_fleet_could_not_take_even_when_empty() {
    let mut world = World::new(
        "instance_types = [{ name = 't', resources.memory = '60g', max_instances = 1 }]
        fleet.hold_after = '1m'",
    );
    let master = json!({"name": "master", "count": 1, "resources": {"memory": "1g"}});
    world.put("large", json!({"tenant": "a", "groups": [master, {"name": "worker", "count": 2}]}));
    world.run_for(5 * MINUTE);
    world.put("small", ranked("a", 0, 1, 1));
    assert_eq!(world.counts(["large", "small"]), [0, 1]);
}

#[test]
fn a_tenant_above_its_share_reserves_nothing_against_one_below() {
    let mut world = World::new("fleet = { max_instances = 2, hold_after = '1m' }");
    world.put("hog", ranked("a", 0, 3, 3));
    world.put("large", ranked("a", 0, 2, 2));
    world.run_for(2 * MINUTE);
    world.put("own", ranked("a", 0, 1, 1));
    world.put("other", ranked("b", 0, 1, 1));
    assert_eq!(world.counts(["own", "other"]), [0, 1]);
}

#[test]
fn growing_an_older_cluster_is_no_way_past_a_reservation() {
    let mut world = World::new("fleet = { max_instances = 1, hold_after = '1m' }");
    world.put("old", ranked("a", 0, 1, 1));
    world.put("large", ranked("a", 0, 2, 2));
    world.run_for(2 * MINUTE);
    world.put("old", ranked("a", 0, 2, 2));
    assert_eq!((world.counts(["old"]), world.cluster("old").reason.unwrap().code), ([1], "held".to_owned()));
}

#[test]
fn a_reservation_that_gets_nowhere_lapses_and_is_tried_again_for_longer() {
    let mut world = World::new("fleet = { max_instances = 1, hold_after = '10m' }");
    world.put("lasting", ranked("a", 0, 1, 1));
    world.put("large", ranked("a", 0, 2, 2));
    let reserved_minutes = (0..200).filter(|minute| {
        let (began, name) = (world.now, format!("small-{minute}"));
        world.put(&name, ranked("a", 0, 1, 1));
        let is_reserved = world.counts([&name]) == [0];
        world.down(&name);
        world.run_for(began + MINUTE - world.now);
        is_reserved
    });
    assert_eq!(reserved_minutes.collect::<Vec<_>>(), (10..30).chain(70..110).collect::<Vec<_>>());
    assert_eq!(world.count_events("hold-lapsed"), 2);
}
