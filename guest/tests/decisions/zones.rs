//! One zone for each cluster, and falling back when a type sells out.

use serde_json::json;

use crate::world::{Fate, MINUTE, SECOND, World, spec, workers};

const ZONES: &str = "instance_types = [
    { name = 't', zone = 'a', resources.memory = '60g', price = 2 },
    { name = 't', zone = 'b', resources.memory = '60g', price = 3 },
    { name = 't', zone = 'b', market = 'spot', resources.memory = '60g', price = 1 },
]";

fn with_stock(stock: &[(&str, usize)]) -> World {
    let mut world = World::new(ZONES);
    world.cloud.behaviour.stock = stock.iter().map(|(name, count)| ((*name).to_owned(), *count)).collect();
    world
}

fn kinds(world: &World, cluster: &str) -> Vec<String> {
    world.layout(cluster).into_iter().map(|(kind, _)| kind).collect()
}

#[test]
fn a_cluster_takes_the_cheapest_zone_and_grows_only_there() {
    let mut world = with_stock(&[("t/b/spot", 1)]);
    world.up_and_running("a", 2);
    world.restart();
    world.up("a", 4);
    assert_eq!(world.wait("a", "running"), 0);
    assert_eq!(kinds(&world, "a"), ["t/b", "t/b/spot"]);
    assert_eq!(world.cluster("a").zone.as_deref(), Some("b"));
}

#[test]
fn capacity_in_another_zone_is_used_by_a_new_cluster_but_not_by_one_that_has_its_zone() {
    let mut world = World::new(ZONES);
    world.up_and_running("settled", 2);
    world.put("pinned", json!({"groups": [{"name": "w", "count": 1, "placement": {"require": {"zone": "a"}}}]}));
    world.up_and_running("settled", 4);
    assert_eq!(kinds(&world, "settled"), ["t/b/spot"; 2]);
    world.up_and_running("new", 1);
    assert_eq!((kinds(&world, "new"), world.cloud.launched()), (vec!["t/a".to_owned()], 3));
}

#[test]
fn a_cluster_whose_zone_sells_out_under_it_starts_again_in_another() {
    let mut world = with_stock(&[("t/b", 1)]);
    world.cloud.behaviour.boot_time = 10 * SECOND;
    world.up("a", 6);
    assert_eq!(world.wait("a", "running"), 10 * SECOND);
    assert_eq!(kinds(&world, "a"), ["t/a"; 3]);
}

#[test]
fn a_cluster_that_has_run_waits_for_its_zone_and_tries_it_again() {
    let mut world = with_stock(&[("t/b", 1)]);
    world.up_and_running("a", 2);
    world.up("a", 4);
    world.run_for(MINUTE);
    assert_eq!(world.cloud.launched(), 1);
    world.cloud.behaviour.stock.clear();
    world.wait("a", "running");
    assert!(kinds(&world, "a").iter().all(|kind| kind.starts_with("t/b")));
}

#[test]
fn a_multi_zone_cluster_takes_what_there_is() {
    let mut world = with_stock(&[("t/b", 1)]);
    let mut body = workers(4);
    body["multi_zone"] = json!(true);
    world.put("a", body);
    world.wait("a", "running");
    assert_eq!((kinds(&world, "a"), world.cluster("a").zone), (vec!["t/a".to_owned(), "t/b/spot".to_owned()], None));
}

#[test]
fn groups_that_share_no_zone_are_refused() {
    let group = |zone| json!({"name": zone, "count": 1, "placement": {"require": {"zone": zone}}});
    let refusal = World::new(ZONES).apply("a", json!({"groups": [group("a"), group("b")]}), false).unwrap_err();
    assert!(refusal.message.contains("multi_zone"), "{refusal:?}");
}

#[test]
fn a_cluster_gives_a_zone_that_nearly_sufficed_a_few_more_tries() {
    let mut world = with_stock(&[("t/b", 4)]);
    world.up("a", 10);
    world.run_for(10 * SECOND);
    assert_eq!(world.cloud.launched(), 4);
    assert!(world.wait("a", "running") < MINUTE);
    assert_eq!(kinds(&world, "a"), ["t/a"; 5]);
}

#[test]
fn a_cluster_leaves_its_zone_only_for_one_that_the_limit_lets_it_fit_in() {
    let mut world = World::new(&format!("{ZONES}\nfleet.max_instances = 3"));
    world.cloud.behaviour.stock.insert("t/b".into(), 1);
    world.up("a", 6);
    world.run_for(5 * MINUTE);
    world.cloud.behaviour.stock.clear();
    world.wait("a", "running");
    assert_eq!((world.cloud.launched(), world.count_events("zone-left")), (3, 0));
}

#[test]
fn a_cluster_can_return_to_a_zone_that_it_has_left() {
    let mut world = with_stock(&[("t/b", 1), ("t/a", 0)]);
    world.up("a", 6);
    world.run_for(5 * MINUTE);
    world.cloud.behaviour.stock.remove("t/b");
    world.wait("a", "running");
}

#[test]
fn the_zone_must_suit_the_groups_that_are_still_empty_and_those_that_come_later() {
    let only_in_a = |count| json!({"name": "special", "count": count, "placement": {"require": {"zone": "a"}}});
    let body = |special| json!({"groups": [{"name": "worker", "count": 1}, only_in_a(special)]});
    let mut world = World::new(ZONES);
    world.up_and_running("settled", 2);
    assert_eq!(world.apply("settled", body(1), false).unwrap_err().code, "never-fits");
    world.put("a", body(0));
    assert_eq!(kinds(&world, "a"), ["t/a"]);
}

#[test]
fn a_cluster_chooses_again_at_once_when_an_earlier_one_takes_the_capacity_that_it_chose_its_zone_for() {
    let mut world = with_stock(&[("t/a", 2)]);
    let in_a = |count| json!({"groups": [{"name": "w", "count": count, "placement": {"require": {"zone": "a"}}}]});
    for (name, count) in [("earlier", 2), ("leaving", 2), ("earlier", 10)] {
        world.put(name, in_a(count));
        world.run_for(SECOND);
    }
    // So that no confirmed unplace has it planned for again.
    world.fates.insert("unplace", Fate::taking(10 * SECOND));
    let new = spec("new", workers(2));
    let both = world.batch(|manager, now| [manager.stop(now, "leaving"), manager.apply(now, new, false)]);
    assert_eq!(both, [Ok(()), Ok(())]);
    assert_eq!(world.wait("new", "running"), 0);
    assert_eq!(world.cluster("new").zone.as_deref(), Some("b"));
}
