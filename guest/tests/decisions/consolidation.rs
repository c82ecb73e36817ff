//! Which instances are consolidated, and when.

use berth_guest::wit::{ExtensionValue, Home, Property};
use serde_json::json;

use crate::world::*;

fn markets(spot_price: f64) -> String {
    format!(
        "fleet.objective = 'cost'
        instance_types = [
            {{ name = 't', market = 'on-demand', resources.memory = '60g', price = 2 }},
            {{ name = 't', market = 'spot', resources.memory = '60g', price = {spot_price} }},
        ]"
    )
}

/// The cluster `a` runs on demand, since spot is sold out.
fn off_spot(spot_price: f64, more: serde_json::Value) -> World {
    let mut world = World::new(&markets(spot_price));
    world.cloud.behaviour.stock.insert("t//spot".to_owned(), 0);
    world.put("a", movable(2, more));
    world.wait("a", "running");
    assert_eq!(world.layout("a"), [("t/on-demand".to_owned(), 2)]);
    world
}

fn figure(world: &World, name: &str) -> i64 {
    match world.bill().extensions.into_iter().find(|extension| extension.name == name).unwrap().value {
        ExtensionValue::Integer(value) => value,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_instance_is_emptied_into_spare_capacity_once_that_has_lasted_for_each_container() {
    for (count, memory, minutes) in [(1, "30g", 20), (3, "10g", 60)] {
        let mut world = World::decayed(PRICED, movable(count, json!({"resources": {"memory": memory}})));
        world.run_for((minutes - 1) * MINUTE);
        assert_eq!(world.count_events("consolidating"), 0);
        world.run_for(5 * MINUTE);
        assert_eq!((world.alive(), world.running("a").len()), (vec!["vm-2".to_owned()], count as usize));
        assert_contains(
            world.last_event("consolidating"),
            "node-1 (vm-1), since its containers fit on other instances",
        );
        assert_contains(world.last_event("consolidating"), "saving 2.00 an hour");
        assert_eq!(
            (world.count_events("container-moved"), world.count_events("cluster-resizing")),
            (count as usize, 0)
        );
    }
}

#[test]
fn capacity_that_is_needed_now_and_then_is_not_spare() {
    let mut world = World::decayed(PRICED, movable(3, json!({"resources": {"memory": "10g"}})));
    for _ in 0..10 {
        world.run_for(45 * MINUTE);
        world.up_and_running("burst", 1);
        world.run_for(5 * MINUTE);
        world.down("burst");
    }
    assert_eq!((world.count_events("consolidating"), world.cloud.launched()), (0, 2));
}

#[test]
fn an_instance_is_replaced_by_a_smaller_one() {
    let mut world = World::new(SIZES);
    world.put("a", movable(2, json!({})));
    world.wait("a", "running");
    world.put("a", movable(1, json!({})));
    world.run_for(3 * HOUR);
    assert_eq!((world.layout("a"), world.alive().len()), (vec![("small".to_owned(), 1)], 1));
    assert_eq!(world.count_events("consolidating"), 1);
}

#[test]
fn several_instances_are_replaced_by_one_even_if_the_budget_lets_only_one_go_at_a_time() {
    let mut world = World::new(&SIZES.replace("price = 2", "price = 1.4"));
    for name in ["a", "b"] {
        world.put(name, movable(1, json!({})));
        world.wait(name, "running");
    }
    assert_eq!(world.layout("a"), [("small".to_owned(), 1)]);
    let limit = world.now + 5 * HOUR;
    while world.tick(limit) {
        assert!(world.instances().iter().filter(|instance| instance.state == "draining").count() <= 1);
    }
    assert_eq!((world.alive(), world.cloud.launched()), (vec!["vm-3".to_owned()], 3));
    assert!(figure(&world, "saved-per-hour").abs_diff(600_000) <= 2);
}

#[test]
fn containers_go_back_to_spot_when_it_can_be_had_again() {
    let mut world = off_spot(1.0, json!({}));
    let before = world.running("a");
    world.run_for(10 * HOUR);
    assert_eq!((world.running("a"), world.times_of("place").len()), (before, 2));
    assert!((2..12).contains(&world.count_events("consolidation-abandoned")));

    world.cloud.behaviour.stock.clear();
    world.run_for(2 * HOUR);
    assert_eq!((world.layout("a"), world.alive().len()), (vec![("t/spot".to_owned(), 2)], 1));
}

#[test]
fn a_preferred_type_is_worth_a_higher_price_and_is_never_left_for_a_lower() {
    let mut world = off_spot(3.0, json!({"placement": {"prefer": {"market": "spot"}}}));
    world.cloud.behaviour.stock.clear();
    world.run_for(48 * HOUR);
    assert_eq!((world.layout("a"), world.count_events("consolidating")), (vec![("t/spot".to_owned(), 2)], 1));
    assert_eq!(figure(&world, "saved"), 0);
}

#[test]
fn prices_that_wobble_by_a_percent_move_nothing() {
    let mut world = World::new(&markets(2.02));
    world.put("a", movable(2, json!({})));
    for day in 0..6 {
        world.config = config(&markets([1.98, 2.02][day % 2]));
        world.config.reconcile_every = HOUR;
        world.restart();
        world.run_for(20 * 24 * HOUR);
    }
    world.consolidate().unwrap();
    world.run_for(HOUR);
    assert_eq!((world.cloud.launched(), world.times_of("place").len()), (1, 2));
}

#[test]
fn a_drifted_instance_is_replaced_even_if_it_costs_nothing() {
    let mut world = World::default();
    world.put("a", movable(2, json!({})));
    world.wait("a", "running");
    world.config.offerings[0].parameters = vec![Property { name: "image".into(), value: "new".into() }];
    world.restart();
    world.run_for(2 * HOUR);
    assert_eq!((world.alive(), world.running("a").len()), (vec!["vm-2".to_owned()], 2));
    assert_contains(world.last_event("consolidating"), "drifted");
}

#[test]
fn nothing_moves_off_an_instance_that_would_be_kept_or_with_a_budget_of_zero() {
    for settings in [String::new(), format!("{PRICED}fleet.disruption_budget = 0")] {
        let mut world = World::decayed(&settings, movable(1, json!({})));
        assert_eq!(world.consolidate().is_ok(), settings.is_empty());
        world.run_for(5 * HOUR);
        assert_eq!(world.times_of("place").len(), 4);
    }
}

#[test]
fn what_is_not_movable_stays_and_is_named_with_its_cost() {
    let mut world = World::decayed(PRICED, workers(1));
    world.run_for(5 * HOUR);
    let survey = world.get_survey();
    let blockers: Vec<_> = survey.blockers.iter().map(|one| (&*one.cluster, &*one.reason.code, one.per_hour)).collect();
    assert_eq!((blockers, survey.steps.len()), (vec![("a", "not-movable", 2_000_000)], 0));
    assert_eq!((figure(&world, "bound-per-hour"), world.alive().len()), (2_000_000, 2));

    // The flag alone changes no container.
    let before = world.running("a");
    world.put("a", movable(1, json!({})));
    assert_eq!(world.running("a"), before);
    assert!(world.run_until("the move", |world| world.alive().len() == 1) <= 25 * MINUTE);
}

#[test]
fn a_run_or_a_group_that_others_follow_keeps_its_instance() {
    for (more, cause) in [(json!({}), "runs-to-completion"), (json!({"after": "worker"}), "followed")] {
        let mut world = World::new(PRICED);
        world.put("a", movable(1, json!({"resources": {"memory": "29g"}})));
        world.submit_run(run_spec("r", Home::Shared("a".into()), None, more)).unwrap();
        world.wait_for_run("r", "running");
        world.up_and_running("filler", 1);
        world.put("b", sized(3, "10g"));
        world.wait("b", "running");
        world.down("filler");
        world.run_for(5 * HOUR);
        assert_eq!((world.count_events("consolidating"), world.run("r").state), (0, "running".to_owned()));
        assert!(world.get_survey().blockers.iter().any(|one| one.reason.code == cause), "{:?}", world.get_survey());
    }
}

#[test]
fn the_survey_lists_the_moves_that_a_command_then_makes_at_once() {
    let mut world = World::decayed(PRICED, movable(1, json!({})));
    world.run_for(5 * MINUTE);
    let (survey, calls) = (world.get_survey(), world.times_of("place").len());
    let [step] = &survey.steps[..] else { panic!("{survey:?}") };
    assert_eq!((&*step.cause.code, step.saving, step.due_in), ("spare", Some(2_000_000), 15 * MINUTE));
    let only = &step.moves[0];
    assert_eq!(
        (&only.container, &*only.source, only.target.as_deref()),
        (&world.running("a")[0], "node-1", Some("node-2"))
    );
    assert_eq!(world.times_of("place").len(), calls);

    world.consolidate().unwrap();
    assert!(world.run_until("the move", |world| world.alive().len() == 1) <= 10 * SECOND);
    // The hurry ends with the moves that there were.
    world.decay(&[("c", movable(1, json!({}))), ("d", workers(1))]);
    world.run_for(15 * MINUTE);
    assert_eq!(world.count_events("consolidating"), 1);
}

#[test]
fn the_budget_bounds_the_instances_that_are_being_emptied() {
    for (setting, most) in [("", 2), ("fleet.disruption_budget = 3", 3)] {
        let mut world = World::new(&format!("{PRICED}{setting}"));
        let names: Vec<_> = (0..12).map(|number| format!("c{number}")).collect();
        world.decay(&Vec::from_iter(names.iter().map(|name| (&**name, movable(1, json!({}))))));
        let (limit, mut peak) = (world.now + 3 * HOUR, 0);
        while world.tick(limit) {
            peak = peak.max(world.instances().iter().filter(|instance| instance.state == "draining").count());
        }
        assert_eq!((peak, world.alive().len(), world.count_events("container-moved")), (most, 6, 6));
    }
}

#[test]
fn no_move_begins_in_the_quiet_hours_of_the_local_time() {
    let mut world = World::decayed(PRICED, movable(1, json!({})));
    // It is Monday, 13:46 in UTC, and two hours later here. The quiet hours are from 15:00 to 17:00.
    let pair =
        |name: &str, value: &str| ExtensionValue::Properties(vec![Property { name: name.into(), value: value.into() }]);
    world.config.extensions =
        vec![extension("quiet-hours", pair("900", "1020")), extension("utc-offsets", pair("0", "7200"))];
    world.restart();
    world.run_for(70 * MINUTE);
    assert_eq!((world.alive().len(), world.get_survey().hold.unwrap().code), (2, "quiet-hours".to_owned()));
    assert!(world.run_until("the move", |world| world.alive().len() == 1) <= 7 * MINUTE);
}

#[test]
fn moves_obey_constraints_spreading_and_quotas() {
    let two = |placement| movable(2, json!({"resources": {"memory": "20g"}, "placement": placement}));
    for placement in [json!({"max_per_instance": 1}), json!({"spread": true})] {
        let mut world = World::new(PRICED);
        world.decay(&[("x", workers(1)), ("y", workers(1))]);
        world.put("a", two(placement));
        world.wait("a", "running");
        ["x", "y"].into_iter().for_each(|name| world.down(name));
        world.run_for(5 * HOUR);
        assert_eq!((world.layout("a").len(), world.count_events("consolidating")), (2, 0));
    }
    for (quota, instances) in [("59g", 2), ("60g", 1)] {
        let mut body = movable(1, json!({}));
        body["tenant"] = json!("team");
        let mut world = World::decayed(&format!("{PRICED}tenants.team.quota.memory = '{quota}'"), body);
        world.run_for(5 * HOUR);
        assert_eq!(world.alive().len(), instances);
    }
}

#[test]
fn a_cluster_does_not_leave_its_zone_for_a_move() {
    let mut world = World::new(
        "instance_types = [
            { name = 't', zone = 'east', resources.memory = '60g', price = 2 },
            { name = 't', zone = 'west', resources.memory = '60g', price = 2 },
        ]",
    );
    world.put("a", movable(1, json!({})));
    world.put("b", json!({"groups": [{"name": "g", "count": 1, "placement": {"require": {"zone": "west"}}}]}));
    world.run_for(5 * HOUR);
    assert_eq!((world.layout("a"), world.alive().len()), (vec![("t/east".to_owned(), 1)], 2));
}

#[test]
fn a_saving_counts_across_a_restart_until_its_containers_go_or_the_fleet_grows_again() {
    for end in [|world: &mut World| world.down("a"), |world: &mut World| world.up("c", 1)] {
        let mut world = World::decayed(PRICED, movable(1, json!({})));
        world.run_until("the move", |world| world.alive().len() == 1);
        world.run_for(HOUR);
        world.restart();
        world.run_for(HOUR);
        assert_eq!((figure(&world, "saved"), figure(&world, "saved-per-hour")), (4_000_000, 2_000_000));
        end(&mut world);
        world.run_for(HOUR);
        assert_eq!(figure(&world, "saved-per-hour"), 0);
        assert!((4_000_000..4_100_000).contains(&figure(&world, "saved")));
    }
}

#[test]
fn best_effort_work_keeps_its_instance_unless_it_is_movable_too() {
    for (is_movable, instances) in [(false, 2), (true, 1)] {
        let mut world = World::decayed(PRICED, movable(1, json!({})));
        world.put("lent", movable(1, json!({"best_effort": true, "movable": is_movable})));
        world.wait("lent", "running");
        assert_eq!(world.containers().pop().unwrap().instance, "node-1");
        world.run_for(2 * HOUR);
        assert_eq!(world.alive().len(), instances);
    }
}
