//! Empty instances are kept ready, so that a cluster starts with no boot.

use crate::world::{Fate, MINUTE, World, mixed, sized, unknown};

fn warm(settings: &str) -> World {
    let mut world = World::new(settings);
    world.cloud.behaviour.boot_time = MINUTE;
    world.run_for(2 * MINUTE);
    world
}

#[test]
fn a_cluster_starts_with_no_boot_and_the_pool_is_refilled_and_trimmed() {
    let mut world = warm("fleet = { warm_instances = 2, release_idle_after = '5m' }");
    world.run_for(20 * MINUTE);
    world.restart();
    world.up("a", 3);
    assert_eq!((world.wait("a", "running"), world.alive().len()), (0, 4));
    world.down("a");
    world.run_for(20 * MINUTE);
    assert_eq!((world.alive().len(), world.cloud.launched(), world.times_of("launch").len()), (2, 4, 2));
}

#[test]
fn the_pool_stays_within_the_limit_and_makes_way_for_a_cluster_that_needs_another_type() {
    let mut world = warm(
        "instance_types = [{ name = 'large', resources.memory = '60g' }, { name = 'small', resources.memory = '8g' }]
         fleet = { warm_instances = 2, warm_type = 'small', max_instances = 3, release_idle_after = '1m' }",
    );
    world.put("a", sized(2, "60g"));
    world.wait("a", "running");
    world.run_for(20 * MINUTE);
    let mut types: Vec<_> = world.instances().into_iter().map(|instance| instance.instance_type).collect();
    types.sort();
    assert_eq!(types, ["large", "large", "small"]);
    assert!(world.cloud.launched() <= 5);
}

#[test]
fn a_refill_whose_answer_is_lost_is_not_launched_twice() {
    let mut world = World::new("fleet.warm_instances = 2");
    world.fates.insert("launch", Fate::answer_lost());
    world.fates.insert("list_instances", Fate::refused(unknown("down")));
    world.run_for(30 * MINUTE);
    world.restart();
    world.fates.clear();
    world.run_for(30 * MINUTE);
    assert_eq!((world.cloud.launched(), world.instances().len()), (2, 2));
}

#[test]
fn a_pool_that_cannot_be_is_refused() {
    for (count, name, cause) in [(3, None, "max_instances"), (1, Some("typo"), "typo")] {
        let mut world = World::new("fleet.max_instances = 2");
        (world.config.warm_instances, world.config.warm_type) = (count, name.map(Into::into));
        assert!(world.try_restart().unwrap_err().message.contains(cause));
    }
}

#[test]
fn a_refill_does_not_take_the_places_of_a_cluster_whose_type_has_sold_out() {
    let mut world = warm(
        "instance_types = [{ name = 'small', resources.memory = '8g' }, { name = 'large', resources.memory = '60g' }]
         fleet = { warm_instances = 1, max_instances = 2 }",
    );
    world.cloud.behaviour.stock.insert("large".into(), 0);
    world.put("a", mixed(&[(1, 8), (1, 60)]));
    world.run_for(MINUTE);
    world.cloud.behaviour.stock.clear();
    world.wait("a", "running");
}

#[test]
fn the_pool_keeps_what_ordinary_work_can_use_and_releases_the_rest() {
    let mut world = warm(
        "instance_types = [
            { name = 'cheap', resources.memory = '60g', price = 1 },
            { name = 'gpu', resources = { memory = '60g', gpus = 8 }, taints = ['gpu'], price = 30 },
        ]
        fleet.warm_instances = 1",
    );
    let group =
        serde_json::json!({"name": "worker", "count": 1, "resources": {"gpus": 1}, "placement": {"tolerate": ["gpu"]}});
    world.put("a", serde_json::json!({"groups": [group]}));
    world.wait("a", "running");
    world.down("a");
    world.run_for(40 * MINUTE);
    let types: Vec<_> = world.instances().into_iter().map(|instance| instance.instance_type).collect();
    assert_eq!((types, world.cloud.launched()), (vec!["cheap".to_owned()], 2));
}
