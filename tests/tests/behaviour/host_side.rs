//! Stories that turn on the host's part: its Spark preset, its defaults and a commit that seems to fail.

use berth_host::internals::contract::ContainerRequest;
use berth_tests::sandbox::assert_contains;
use berth_tests::world::{DiskMode, Fate, MINUTE, SECOND, World};
use serde_json::json;

fn requests(world: &World, group: &str) -> Vec<ContainerRequest> {
    let running = world.running("etl").into_iter().map(|id| world.network.started[&id].1.clone());
    running.filter(|request| request.group == group).collect()
}

fn spark(world: &mut World, workers: u32) {
    world.put("etl", json!({"spark": {"workers": workers}}));
}

fn master_url(world: &mut World) -> String {
    berth_host::view::Cluster::from(world.cluster("etl")).spark.unwrap().master_url
}

#[test]
fn a_spark_master_costs_no_instance_unless_it_is_given_capacity_of_its_own() {
    for workers in 1..=6 {
        let mut world = World::default();
        spark(&mut world, workers);
        world.wait("etl", "running");
        assert_eq!(world.cloud.launched(), u64::from(workers.div_ceil(2)), "{workers} Workers");
    }
    let mut world = World::default();
    world.put("etl", json!({"spark": {"workers": 2, "master_memory": "1g"}}));
    world.wait("etl", "running");
    assert_eq!(world.cloud.launched(), 2);
}

#[test]
fn workers_start_once_the_master_is_ready_and_run_once_they_are() {
    let mut world = World::default();
    world.fates.insert("await_ready", Fate::taking(10 * SECOND));
    spark(&mut world, 2);
    world.run_for(9 * SECOND);
    assert_eq!(requests(&world, "worker").len(), 0);
    assert_contains(&world.reason("etl"), "to become ready");

    assert_eq!(world.wait("etl", "running"), 11 * SECOND);
    let url = master_url(&mut world);
    assert!(url.starts_with("spark://vm-1.example:2"), "{url}");
    assert_eq!(
        requests(&world, "worker").iter().map(|worker| worker.command.last()).collect::<Vec<_>>(),
        [Some(&url); 2]
    );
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

#[test]
fn a_release_is_finished_after_a_crash() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    world.disk.set_mode(DiskMode::Unconfirmed);
    assert!(world.write(|session| session.release("node-1", true)).is_err());
    world.disk.set_mode(DiskMode::Healthy);
    world.fates.insert("terminate", Fate::hanging());
    world.restart();
    world.run_for(SECOND);

    world.fates.clear();
    world.restart();
    world.run_for(SECOND);
    assert_eq!((world.alive(), world.running("a").len()), (vec!["vm-2".to_owned()], 1));
}
