//! `berth consolidate`, and what `berth cost` says of waste.

use std::time::Duration;

use berth_tests::sandbox::assert_contains;
use berth_tests::{sandbox, within};

const FLEET: &str = "provider.kind = 'sim'
instance_types = [{ name = 't', resources.memory = '60g', price = 2 }]
";

#[test]
fn cost_names_the_group_in_the_way_and_once_that_is_movable_a_command_moves_it_across_a_kill() {
    let mut sandbox = sandbox!(FLEET);
    sandbox.serve();
    for name in ["a", "filler", "b"] {
        sandbox.run(&["up", name, "--memory", "30g", "--", "serve"]);
    }
    sandbox.run(&["down", "filler"]);
    let cost = sandbox.run(&["cost"]);
    assert_contains(&cost, "Up to 2.00 an hour is wasted");
    assert_contains(&cost, "it is not movable");
    let blocker = sandbox.json(&["cost"])["consolidation"]["blockers"][0].take();
    assert_eq!((&blocker["cluster"], &blocker["price_per_hour"]), (&"a".into(), &2.0.into()));

    sandbox.run(&["up", "a", "--memory", "30g", "--movable", "--", "serve"]);
    let listed = sandbox.run(&["consolidate", "--dry-run"]);
    assert_contains(
        &listed,
        "Empty node-1: its containers fit on other instances. That saves 2.00 an hour. It is due in 20m.",
    );
    assert_eq!(sandbox.json(&["status"])["containers"], 2);

    sandbox.run(&["consolidate"]);
    sandbox.kill_server().serve();
    within(Duration::from_secs(60), "the release", || (sandbox.json(&["status"])["instances"] == 1).then_some(()));
    assert_contains(&sandbox.run(&["cost"]), "now saves 2.00 an hour");
    assert_contains(&sandbox.run(&["events"]), "which is being emptied since its containers fit on other instances");
    assert_contains(&sandbox.run(&["consolidate"]), "No moves");
}

#[test]
fn the_settings_reach_the_component_and_wrong_ones_are_refused_with_an_example() {
    for (setting, code) in
        [("quiet_hours = ['Mon-Sun', '09:00-10:00']", "quiet-hours"), ("disruption_budget = 0", "off")]
    {
        let mut sandbox = sandbox!(format!("{FLEET}fleet.{setting}"));
        assert_eq!(sandbox.serve().json(&["consolidate", "--dry-run"])["reason_code"], code);
    }
    for (setting, example) in [
        ("quiet_hours = ['9 to 5']", "Mon-Fri 22:00-06:00"),
        ("disruption_budget = 0.1", "10%"),
        ("time_zone = 'Mars/Olympus'", "Europe/Berlin"),
    ] {
        assert_contains(&sandbox!(format!("{FLEET}fleet.{setting}")).fail(1, &["config", "check"]), example);
    }
}
