//! Ports, readiness, and groups that start after another: what Spark is built from.

use std::collections::BTreeSet;

use berth_host::internals::contract::{CallError, ContainerRequest};
use berth_tests::sandbox::assert_contains;
use berth_tests::world::{Fate, MINUTE, SECOND, World};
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
fn a_spark_master_costs_no_instance_unless_it_is_given_room_of_its_own() {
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
fn a_master_that_dies_comes_back_at_its_address_with_new_workers() {
    let mut world = World::default();
    spark(&mut world, 2);
    world.wait("etl", "running");
    let url = master_url(&mut world);

    world.kill(&requests(&world, "master")[0].id, 137, true);
    world.wait("etl", "resizing");
    world.wait("etl", "running");
    assert_eq!((master_url(&mut world), world.network.started.len(), world.cloud.launched()), (url, 6, 1));
}

#[test]
fn workers_follow_a_master_that_moves_even_across_a_crash() {
    let mut world = World::default();
    spark(&mut world, 4);
    world.wait("etl", "running");
    let old_url = master_url(&mut world);
    let home = world.network.started[&requests(&world, "master")[0].id].0.clone();

    world.cloud.lose(world.now, &home);
    world.wait("etl", "resizing");
    world.restart();
    world.wait("etl", "running");
    let url = master_url(&mut world);
    assert_ne!(url, old_url);
    assert_eq!(
        requests(&world, "worker").iter().map(|worker| worker.command.last()).collect::<Vec<_>>(),
        [Some(&url); 4]
    );
}

#[test]
fn ports_stay_distinct_across_a_restart_and_running_out_is_a_reason() {
    let mut world = World::new("fleet = { ports = '5000-5002', max_instances = 1 }");
    let servers = |count| json!({"groups": [{"name": "web", "count": count, "min_count": 2, "resources": {"memory": "1g"}, "ports": ["http"]}]});
    world.put("etl", servers(2));
    world.wait("etl", "running");
    world.restart();
    world.put("etl", servers(4));
    world.run_for(MINUTE);

    let ports: BTreeSet<_> = requests(&world, "web").iter().map(|request| request.ports[0].number).collect();
    assert_eq!((ports, world.running("etl").len()), ([5000, 5001, 5002].into(), 3));
    assert_contains(&world.reason("etl"), "max_instances = 1");
}

#[test]
fn a_container_that_never_becomes_ready_fails_its_cluster_with_the_probes_message() {
    let mut world = World::new("fleet.boot_timeout = '1m'");
    world.fates.insert("await_ready", Fate::refused(CallError::unknown("connection refused")));
    spark(&mut world, 1);
    world.wait("etl", "failed");
    assert_contains(&world.reason("etl"), "did not become ready within boot_timeout = 1m (connection refused)");
}
