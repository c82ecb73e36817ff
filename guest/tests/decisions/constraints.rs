//! Where containers may go, where they would rather go, and how that is explained.

use berth_guest::wit::{Explanation, Tally};
use serde_json::{Value, json};

use crate::world::{Fate, World, assert_contains, fatal, workers};

const TYPES: &str = "instance_types = [
    { name = 'intel', resources.memory = '60g', price = 2, labels.arch = 'x86_64' },
    { name = 'arm', resources.memory = '60g', price = 3, labels = { arch = 'arm64', disk = 'ssd' } },
    { name = 'gpu', resources = { memory = '60g', gpus = 4 }, price = 1, taints = ['gpu'] },
]";

fn placed(count: u32, placement: Value) -> Value {
    json!({"groups": [{"name": "worker", "count": count, "resources": {"memory": "10g"}, "placement": placement}]})
}

fn layout(world: &mut World, name: &str, body: Value) -> Vec<String> {
    world.put(name, body);
    world.wait(name, "running");
    world.layout(name).into_iter().map(|(kind, count)| format!("{count} on {kind}")).collect()
}

fn explain(world: &World, name: &str) -> Explanation {
    world.manager().explain(name).unwrap().remove(0)
}

fn counts(tallies: &[Tally]) -> Vec<(&str, u32)> {
    tallies.iter().map(|tally| (tally.code.as_str(), tally.count)).collect()
}

#[test]
fn each_hard_constraint_picks_its_type_and_keeps_off_the_others_capacity() {
    for (placement, expected) in [
        (json!({}), "intel"),
        (json!({"require": {"arch": "arm64"}}), "arm"),
        (json!({"require": {"disk": ["ssd", "nvme"]}}), "arm"),
        (json!({"require": {"disk": []}}), "arm"),
        (json!({"exclude": {"type": "intel"}}), "arm"),
        (json!({"tolerate": ["gpu"]}), "gpu"),
    ] {
        let mut world = World::new(TYPES);
        if expected == "arm" {
            world.up_and_running("other", 1);
        }
        assert_eq!(layout(&mut world, "a", placed(1, placement.clone())), [format!("1 on {expected}")], "{placement}");
    }
}

#[test]
fn a_tainted_instance_keeps_its_capacity_for_those_who_tolerate_it() {
    let mut world = World::new(TYPES);
    layout(&mut world, "tolerant", placed(1, json!({"tolerate": ["gpu"]})));
    assert_eq!(layout(&mut world, "plain", workers(1)), ["1 on intel"]);
}

#[test]
fn a_placement_that_no_type_suits_is_refused_with_what_ruled_each_out() {
    let refusal = World::new(TYPES).apply("a", placed(1, json!({"exclude": {"arch": []}})), false).unwrap_err();
    assert_eq!(refusal.code, "never-fits");
    assert_contains(&refusal.message, "2 ruled out by the need for no label arch, 1 ruled out by the taint gpu");
}

#[test]
fn max_per_instance_holds_across_growth_and_a_restart() {
    let mut world = World::default();
    let pairs = |count| placed(count, json!({"max_per_instance": 2}));
    assert_eq!(layout(&mut world, "a", pairs(3)), ["1 on standard", "2 on standard"]);
    world.restart();
    assert_eq!(layout(&mut world, "a", pairs(5)), ["1 on standard", "2 on standard", "2 on standard"]);
    assert_eq!(world.apply("a", placed(5, json!({})), false).unwrap_err().code, "template-changed");
}

#[test]
fn a_preference_chooses_the_launch_and_the_capacity_but_buys_nothing_extra() {
    let prefers_ssd = |count| placed(count, json!({"prefer": {"disk": "ssd"}}));
    let mut world = World::new(TYPES);
    world.up_and_running("other", 1);
    assert_eq!(layout(&mut world, "a", prefers_ssd(4)), ["1 on arm", "3 on intel"]);
    world.down("a");
    world.wait("a", "stopped");
    assert_eq!(layout(&mut world, "b", prefers_ssd(1)), ["1 on arm"]);
}

#[test]
fn a_group_spreads_over_the_instances_that_there_are_anyway() {
    let web = json!({"name": "web", "count": 3, "resources": {"memory": "5g"}, "placement": {"spread": true}});
    let heavy = json!({"name": "heavy", "count": 3, "resources": {"memory": "40g"}});
    let mut world = World::default();
    assert_eq!(layout(&mut world, "new", json!({"groups": [web, heavy]})), ["2 on standard"; 3]);
    assert_eq!(layout(&mut world, "reused", json!({"groups": [web]})), ["1 on standard"; 3]);
    assert_eq!(layout(&mut World::default(), "alone", json!({"groups": [web]})), ["3 on standard"]);
}

#[test]
fn containers_on_one_instance_get_different_devices_and_a_successor_the_freed_one() {
    let group = json!({"name": "worker", "count": 2, "resources": {"memory": "1g", "gpus": 2}, "placement": {"tolerate": ["gpu"]}});
    let mut world = World::new(TYPES);
    layout(&mut world, "a", json!({"groups": [group]}));
    let devices = |world: &World| {
        let of =
            |id: &String| world.network.started[id].1.env.iter().find(|variable| variable.name == "BERTH_DEVICES_GPUS");
        world.running("a").iter().map(|id| of(id).unwrap().value.clone()).collect::<Vec<_>>()
    };
    assert_eq!(devices(&world), ["0,1", "2,3"]);

    world.restart();
    world.kill(&world.running("a")[0], 1, true);
    world.run_until("a successor", |world| world.running("a").len() == 2);
    assert_eq!(devices(&world), ["2,3", "0,1"]);
}

#[test]
fn a_wait_is_explained_by_what_rules_out_each_instance() {
    let mut world = World::new(&format!("{TYPES}\nfleet.max_instances = 4"));
    layout(&mut world, "tainted", placed(1, json!({"require": {"type": "gpu"}, "tolerate": ["gpu"]})));
    layout(&mut world, "full", workers(2));
    layout(&mut world, "arm", placed(1, json!({"require": {"arch": "arm64"}})));
    let mut body = placed(3, json!({"exclude": {"arch": "arm64"}, "max_per_instance": 1}));
    body["groups"][0]["min_count"] = json!(1);
    world.put("a", body);

    let explanation = explain(&world, "a");
    assert_eq!((explanation.unplaced, explanation.reasons[0].code.as_str()), (2, "max-instances"));
    assert_eq!(
        counts(&explanation.instances),
        [("selector", 1), ("taint", 1), ("max-per-instance", 1), ("resource", 1)]
    );
    assert_eq!(counts(&explanation.offerings), [("selector", 1), ("taint", 1), ("max-instances", 1)]);
}

#[test]
fn a_container_says_how_it_came_by_its_instance_even_after_a_restart() {
    let mut world = World::new(TYPES);
    layout(&mut world, "first", placed(1, json!({"require": {"arch": "arm64"}})));
    layout(&mut world, "second", placed(1, json!({"prefer": {"disk": "ssd"}})));
    world.restart();
    let codes = |world: &World, cluster| {
        let id = world.running(cluster).remove(0);
        explain(world, &id).reasons.into_iter().map(|reason| reason.code).collect::<Vec<_>>()
    };
    assert_eq!(codes(&world, "first"), ["launched", "instance", "selector"]);
    assert_eq!(codes(&world, "second"), ["reused", "instance", "preference"]);
    assert_eq!(world.manager().explain("nobody").unwrap_err().code, "not-found");
}

#[test]
fn max_per_instance_holds_when_a_preference_can_be_met_only_in_part() {
    let mut world = World::new(
        "instance_types = [
            { name = 'ssd', resources.memory = '60g', labels.disk = 'ssd', max_instances = 2 },
            { name = 'plain', resources.memory = '60g' },
        ]",
    );
    let mut body = placed(4, json!({"max_per_instance": 1, "prefer": {"disk": "ssd"}}));
    body["groups"][0]["min_count"] = json!(2);
    assert_eq!(layout(&mut world, "a", body), ["1 on plain", "1 on plain", "1 on ssd", "1 on ssd"]);
}

#[test]
fn a_successor_goes_elsewhere_if_the_only_place_allowed_stays_taken() {
    let mut world = World::default();
    layout(&mut world, "a", placed(1, json!({"max_per_instance": 1})));
    world.fates.insert("unplace", Fate::refused(fatal("busy")));
    world.kill(&world.running("a")[0], 1, true);
    world.run_until("a successor", |world| world.running("a").len() == 1);
    assert_eq!(world.cloud.launched(), 2);
}
