//! Resizing, changing and stopping a cluster.

use berth_guest::wit::{Extension, ExtensionValue};
use serde_json::json;

use crate::world::{Fate, MINUTE, SECOND, World, assert_contains, fatal, sized, spec, workers};

#[test]
fn a_resize_works_both_ways_and_leaves_the_other_containers_alone() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    let first = world.running("a");
    for count in [5, 2] {
        world.up("a", count);
        assert_eq!(world.cluster("a").state, "resizing");
        world.wait("a", "running");
        assert_eq!(world.running("a").len(), count as usize);
    }
    assert_eq!(world.running("a"), first);
    world.up_and_running("a", 0);
    assert!(world.running("a").is_empty());
}

#[test]
fn a_resize_below_the_minimum_lowers_the_minimum() {
    let mut world = World::default();
    world.put("a", json!({"groups": [{"name": "w", "count": 4, "min_count": 3}]}));
    world.resize("a", "w", 2).unwrap();
    let group = world.cluster("a").groups.remove(0);
    assert_eq!((group.count, group.min_count), (2, 2));
}

#[test]
fn repeating_a_request_changes_nothing_even_when_it_would_no_longer_be_accepted() {
    let mut world = World::default();
    world.up_and_running("a", 6);
    world.config.max_instances = Some(1);
    world.restart();
    let events = world.events.len();
    world.up("a", 6);
    assert_eq!((world.cluster("a").state.as_str(), world.events.len()), ("running", events));

    world.up_and_running("a", 4);
    assert_eq!(world.apply("a", workers(5), false).unwrap_err().code, "never-fits");
}

#[test]
fn a_changed_template_is_refused_by_name_unless_it_is_to_replace() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    let before = world.running("a");
    for (body, field) in [
        (sized(2, "20g"), "resources.memory of group worker"),
        (json!({"groups": [{"name": "worker", "count": 2, "command": ["x"]}]}), "command of group worker"),
        (json!({"groups": [{"name": "renamed", "count": 2}]}), "group worker is left out"),
    ] {
        let refusal = world.apply("a", body, false).unwrap_err();
        assert_eq!(refusal.code, "template-changed");
        assert_contains(&refusal.message, field);
    }
    assert_eq!(world.running("a"), before);

    world.apply("a", sized(3, "20g"), true).unwrap();
    world.wait("a", "running");
    assert!(world.running("a").iter().all(|id| !before.contains(id)));
    assert_eq!((world.running("a").len(), world.cloud.launched()), (3, 1));
}

#[test]
fn what_can_never_fit_is_refused_with_the_cause_and_changes_nothing() {
    let mut world = World::new(
        "fleet.max_instances = 2
        instance_types = [
            { name = 'memory', resources = { memory = '60g', cpus = 2 } },
            { name = 'compute', resources = { memory = '8g', cpus = 32 } },
        ]",
    );
    let one = |resources| json!({"groups": [{"name": "w", "count": 1, "resources": resources}]});
    for (body, cause) in [
        (sized(1, "61g"), "memory = 61GiB, but the most that an instance type has is 60GiB"),
        (one(json!({"gpus": 1})), "gpus = 1, but the most that an instance type has is 0"),
        (one(json!({"memory": "30g", "cpus": 16})), "no instance type has all of that"),
        (workers(5), "5 containers of these sizes cannot fit within max_instances = 2"),
    ] {
        assert_contains(&world.apply("a", body, false).unwrap_err().message, cause);
    }
    assert_eq!((world.clusters().len(), world.events.len()), (0, 0));
}

#[test]
fn an_extension_that_the_component_does_not_know_is_refused() {
    let mut spec = spec("a", workers(1));
    spec.groups[0].extensions.push(Extension { name: "gang".into(), value: ExtensionValue::Flag(true) });
    let refusal = World::default().batch(|manager, now| manager.apply(now, spec, false));
    assert_contains(&refusal.unwrap_err().message, "\"gang\"");
}

#[test]
fn a_shutdown_works_from_every_state() {
    type Preparation = fn(&mut World);
    let stories: [(&str, Preparation); 8] = [
        ("queued", |world| world.up("holder", 3)),
        ("starting", |world| drop(world.fates.insert("launch", Fate::hanging()))),
        ("starting", |world| world.cloud.behaviour.boot_time = MINUTE),
        ("starting", |world| drop(world.fates.insert("place", Fate::answer_lost()))),
        ("running", |_| ()),
        ("resizing", |world| {
            world.up_and_running("a", 4);
            world.fates.insert("unplace", Fate::taking(10 * SECOND));
        }),
        ("stopping", |world| {
            world.fates.insert("place", Fate::refused(fatal("no")));
            world.fates.insert("unplace", Fate::taking(10 * SECOND));
        }),
        ("failed", |world| drop(world.fates.insert("place", Fate::refused(fatal("no"))))),
    ];
    for (state, prepare) in stories {
        let mut world = World::new("fleet.max_instances = 2");
        prepare(&mut world);
        world.up("a", 2);
        world.run_for(SECOND);
        assert_eq!(world.cluster("a").state, state);

        world.down("a");
        world.down("a");
        world.wait("a", "stopped");
        world.run_for(2 * MINUTE);
        assert!(world.running("a").is_empty(), "from {state}");
    }
}

#[test]
fn a_name_is_taken_while_it_stops_and_forgotten_an_hour_after() {
    let mut world = World::default();
    world.fates.insert("unplace", Fate::taking(SECOND));
    world.up_and_running("a", 1);
    world.down("a");
    assert_eq!(world.apply("a", workers(1), false).unwrap_err().code, "stopping");

    world.wait("a", "stopped");
    world.put("a", sized(1, "1g"));
    world.wait("a", "running");
    world.down("a");
    world.run_for(59 * MINUTE);
    assert_eq!(world.clusters().len(), 1);
    world.run_for(2 * MINUTE);
    assert_eq!(world.clusters().len(), 0);
}

#[test]
fn a_cluster_can_have_a_thousand_groups() {
    let groups: Vec<_> =
        (0..1000).map(|n| json!({"name": format!("g{n}"), "count": 1, "resources": {"memory": "6g"}})).collect();
    let mut world = World::default();
    world.put("a", json!({"groups": groups}));
    world.wait("a", "running");
    assert_eq!((world.cloud.launched(), world.cluster("a").groups[999].name.as_str()), (100, "g999"));
}

#[test]
fn scheduling_comes_to_rest_wherever_the_memory_runs_out() {
    // A container and its instance take some 3,000 bytes, so these leave every kind of remainder.
    for extra in (0..4000).step_by(400) {
        let mut world = World::default();
        let bytes = ((8 << 20) + 50_000 + extra) / 3 * 4;
        world.config.extensions.push(Extension { name: "memory".to_owned(), value: ExtensionValue::Integer(bytes) });
        world.restart();
        world.put("a", sized(20, "60g"));
        world.run_for(MINUTE);
        let cluster = world.cluster("a");
        assert_eq!(cluster.reason.unwrap().code, "component-memory");
        assert!(cluster.groups[0].running >= 13 && world.instances().len() == cluster.groups[0].running as usize);
    }
}
