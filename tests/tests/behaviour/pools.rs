//! A preferred rack of two small instances, and the pool `default` for the overflow. Both have the same ids.

use berth_host::internals::contract::{CallError, ErrorKind, Home};
use berth_host::internals::effect::Action;
use berth_host::internals::sim::Cloud;
use berth_tests::world::{Fate, MINUTE, SECOND, World, config, method, run_spec, spec, take_pool, workers};
use serde_json::json;

const POOLS: &str = "pools.rack = { priority = 1, max_instances = 2, provider.kind = 'sim' }
    instance_types = [
        { name = 'large', resources.memory = '240g', price = 1 },
        { name = 'a', pool = 'rack', resources.memory = '30g' },
        { name = 'b', pool = 'rack', resources.memory = '30g' },
    ]";

fn world(more: &str) -> World {
    let mut world = World::new(&format!("{POOLS}\n{more}"));
    world.network.pools.insert("rack".to_owned(), Cloud::new("vm", Default::default()));
    world
}

/// How many of its containers run in the rack, and how many elsewhere.
fn places(world: &mut World, cluster: &str) -> (usize, usize) {
    let own = world.containers().into_iter().filter(|own| own.cluster == cluster && own.state == "running");
    let (rack, other): (Vec<_>, Vec<_>) = own.partition(|own| own.provider_id.as_ref().unwrap().starts_with("rack:"));
    (rack.len(), other.len())
}

fn afflict_rack(world: &mut World, methods: &'static [&str], error: CallError) {
    world.chance = Some(Box::new(move |action: &Action| {
        let is_hit = methods.contains(&method(action)) && take_pool(&mut action.clone()).is_some();
        if is_hit { Fate::refused(error.clone()) } else { Fate::default() }
    }));
}

#[test]
fn room_comes_first_then_priority_and_a_cluster_stays_in_one_pool() {
    let mut world = world("");
    for (name, count, wanted) in [("first", 1, (1, 0)), ("too-large", 2, (0, 2)), ("fits-the-room", 1, (0, 1))] {
        world.up_and_running(name, count);
        assert_eq!(places(&mut world, name), wanted, "{name}");
    }
    world.up("first", 3);
    world.run_for(MINUTE);
    assert_eq!(places(&mut world, "first"), (2, 0));
    assert!(world.reason("first").contains("pool rack has 2 instances"), "{}", world.reason("first"));
}

#[test]
fn work_that_may_span_pools_fills_the_preferred_one_though_that_takes_more_instances() {
    let mut world = world("");
    world.put("wide", json!({"multi_pool": true, "groups": workers(5)["groups"]}));
    world.wait("wide", "running");
    assert_eq!((places(&mut world, "wide"), world.instances().len()), ((2, 3), 3));
}

#[test]
fn a_label_or_a_tenants_pools_overrule_the_priority() {
    let mut world = world("tenants.red.pools = ['default']");
    world.put("asked", json!({"groups": [{"name": "w", "count": 1, "placement": {"require": {"pool": "default"}}}]}));
    world.wait("asked", "running");
    assert_eq!(places(&mut world, "asked"), (0, 1));
    let kept_out =
        json!({"tenant": "red", "groups": [{"name": "w", "count": 1, "placement": {"require": {"pool": "rack"}}}]});
    assert!(world.apply("red", kept_out, false).unwrap_err().message.contains("not open to this tenant"));
}

#[test]
fn a_pool_that_is_down_throttled_or_full_holds_up_no_other() {
    for (methods, error) in [
        (&["launch", "list_instances"][..], CallError::unknown("down")),
        (&["launch"], CallError::unknown("lost")),
        (&["launch"], CallError::throttled("later", 60 * MINUTE)),
        (&["launch"], CallError::new(ErrorKind::NoCapacity, "sold out")),
        (&["place"], CallError::new(ErrorKind::NoCapacity, "no node")),
    ] {
        let mut world = world("");
        afflict_rack(&mut world, methods, error.clone());
        world.up("etl", 1);
        assert!(world.wait("etl", "running") < 45 * SECOND, "{error:?}");
        assert_eq!(places(&mut world, "etl"), (0, 1), "{error:?}");
    }
}

#[test]
fn a_run_that_finds_no_room_has_not_started() {
    let mut world = world("");
    afflict_rack(&mut world, &["place"], CallError::new(ErrorKind::NoCapacity, "no node"));
    let run = run_spec("once", Home::Ephemeral(spec("own", workers(1))), None, json!({}));
    world.write(move |session| session.submit_run(&run)).unwrap().unwrap();
    world.run_for(MINUTE);
    assert_eq!(world.read(|session| session.get_run("once")).unwrap().state, "running");
}

#[test]
fn one_pools_listings_say_nothing_of_anothers_instances() {
    let mut world = world("");
    world.up_and_running("home", 2);
    world.up_and_running("away", 2);
    afflict_rack(&mut world, &["list_instances", "list_containers"], CallError::unknown("down"));
    world.run_for(30 * MINUTE);
    assert_eq!((world.count_events("instance-lost"), world.count_events("orphan")), (0, 0));
    world.cloud.terminate(world.now, "vm-1").unwrap();
    world.run_for(10 * MINUTE);
    assert_eq!((world.count_events("instance-lost"), places(&mut world, "away")), (1, (0, 2)));

    world.config = config("");
    assert!(format!("{:#}", world.try_restart().unwrap_err()).contains("pool rack is no longer configured"));
}

#[test]
fn a_cluster_comes_home_only_as_a_whole() {
    let mut world = world("");
    world.up_and_running("one", 1);
    world.up_and_running("two", 1);
    world.put(
        "burst",
        json!({"groups": [{"name": "w", "count": 2, "movable": true, "placement": {"max_per_instance": 1}}]}),
    );
    world.wait("burst", "running");
    for (leaving, wanted) in [("one", (0, 2)), ("two", (2, 0))] {
        world.down(leaving);
        world.run_for(180 * MINUTE);
        assert_eq!(places(&mut world, "burst"), wanted);
    }
    assert!(world.alive().is_empty());
}

#[test]
fn a_cluster_stays_away_as_a_whole_if_a_part_of_it_cannot_start_at_home() {
    let mut world = world("");
    world.up_and_running("first", 2);
    let group = json!({"name": "w", "count": 2, "movable": true, "placement": {"max_per_instance": 1}});
    world.put("burst", json!({"groups": [group]}));
    world.wait("burst", "running");
    world.chance = Some(Box::new(|action: &Action| match action {
        Action::Place { instance, .. } if instance.id == "rack:vm-2" => {
            Fate::refused(CallError::fatal("no such image"))
        }
        _ => Fate::default(),
    }));
    world.down("first");
    world.run_for(180 * MINUTE);
    assert!(world.count_events("consolidation-abandoned") > 0);
    assert_eq!((world.count_events("container-moved"), places(&mut world, "burst").1), (0, 2));
}

#[test]
fn the_free_capacity_of_a_pool_that_is_down_takes_no_work() {
    let mut world = world("");
    world.up_and_running("first", 1);
    world.down("first");
    world.wait("first", "stopped");
    afflict_rack(&mut world, &["launch", "list_instances", "list_containers", "place"], CallError::unknown("down"));
    world.run_for(MINUTE);
    world.up("etl", 1);
    assert!(world.wait("etl", "running") < 5 * SECOND);
}

#[test]
fn a_container_that_never_finds_room_keeps_no_other_out() {
    let mut world = world("");
    world.chance = Some(Box::new(|action: &Action| match action {
        Action::Place { container, .. } if container.cluster == "huge" => {
            Fate::refused(CallError::new(ErrorKind::NoCapacity, "no node"))
        }
        _ => Fate::default(),
    }));
    let on_a = |memory| json!({"groups": [{"name": "w", "count": 1, "resources": {"memory": memory}, "placement": {"require": {"type": "a"}}}]});
    world.put("huge", on_a("20g"));
    world.run_for(5 * MINUTE);
    assert!((5..40).contains(&world.count_events("no-capacity")));
    assert!(!world.reason("huge").contains("fail"), "{}", world.reason("huge"));
    world.put("small", on_a("1g"));
    assert!(world.wait("small", "running") < SECOND);
}
