//! Every hour of an instance is charged once: to the clusters on it, or as idle.

use serde_json::json;

use crate::world::{MINUTE, World, sized};

const PRICED: &str = "instance_types = [{ name = 't', resources = { memory = '60g', cpus = 10 }, price = 6 }]
    fleet.reconcile_every = '10m'";

/// In whole units, by name, and then idle.
fn spent(world: &World) -> Vec<f64> {
    let bill = world.bill();
    bill.clusters
        .iter()
        .map(|cluster| cluster.spend)
        .chain([bill.idle])
        .map(|spend| (spend.amount as f64 / 1e4).round() / 100.0)
        .collect()
}

#[test]
fn clusters_pay_for_their_share_and_the_rest_is_idle_even_while_the_manager_is_down() {
    let mut world = World::new(PRICED);
    world.up_and_running("a", 1);
    world.put("b", sized(1, "15g"));
    world.run_for(60 * MINUTE);
    assert_eq!((world.cluster("a").price, world.manager().get_fleet().price), (3_000_000, 6_000_000));
    assert_eq!(spent(&world), [3.0, 1.5, 1.5]);

    world.down("b");
    world.wait("b", "stopped");
    world.crash();
    world.run_for(60 * MINUTE);
    world.restart();
    assert_eq!(spent(&world), [6.0, 1.5, 4.5]);

    world.down("a");
    world.release("vm-1", true).unwrap();
    world.run_for(120 * MINUTE);
    assert_eq!(spent(&world), [6.0, 1.5, 4.5]);
}

#[test]
fn an_instance_is_as_much_in_use_as_its_fullest_resource() {
    let mut world = World::new(PRICED);
    world.put("a", json!({"groups": [{"name": "w", "count": 1, "resources": {"memory": "6g", "cpus": 10}}]}));
    world.up_and_running("b", 1);
    world.run_for(60 * MINUTE);
    assert_eq!(spent(&world), [4.0, 2.0, 0.0]);
}

#[test]
fn an_old_account_is_merged_and_not_lost() {
    let mut world = World::new(PRICED);
    world.up_and_running("a", 2);
    world.run_for(60 * MINUTE);
    world.down("a");
    world.wait("a", "stopped");
    world.now += 91 * 24 * 60 * MINUTE;
    world.run_for(MINUTE);
    assert_eq!((world.bill().clusters.len(), world.bill().earlier), (0, 6_000_000));
}
