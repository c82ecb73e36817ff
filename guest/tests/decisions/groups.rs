//! Ports, readiness, and groups that start after another: what Spark is built from.

use std::collections::BTreeSet;

use berth_guest::wit::ContainerRequest;
use serde_json::json;

use crate::world::{Fate, MINUTE, SECOND, World, assert_contains, spark, unknown};

fn requests(world: &World, group: &str) -> Vec<ContainerRequest> {
    let running = world.running("etl").into_iter().map(|id| world.network.started[&id].1.clone());
    running.filter(|request| request.group == group).collect()
}

fn master_url(world: &World) -> String {
    let endpoint = world.cluster("etl").groups.remove(0).endpoint.unwrap();
    let rpc = endpoint.ports.iter().find(|port| port.name == "rpc").unwrap();
    format!("spark://{}:{}", endpoint.address, rpc.number)
}

#[test]
fn workers_start_once_the_master_is_ready_and_run_once_they_are() {
    let mut world = World::default();
    world.fates.insert("await_ready", Fate::taking(10 * SECOND));
    world.put("etl", spark(2));
    world.run_for(9 * SECOND);
    assert_eq!(requests(&world, "worker").len(), 0);
    assert_contains(&world.reason("etl"), "to become ready");

    assert_eq!(world.wait("etl", "running"), 11 * SECOND);
    let url = master_url(&world);
    assert!(url.starts_with("spark://vm-1.example:2"), "{url}");
    assert_eq!(
        requests(&world, "worker").iter().map(|worker| worker.command.last()).collect::<Vec<_>>(),
        [Some(&url); 2]
    );
}

#[test]
fn a_master_that_dies_comes_back_at_its_address_with_new_workers() {
    let mut world = World::default();
    world.put("etl", spark(2));
    world.wait("etl", "running");
    let url = master_url(&world);

    world.kill(&requests(&world, "master")[0].id, 137, true);
    world.wait("etl", "resizing");
    world.wait("etl", "running");
    assert_eq!((master_url(&world), world.network.started.len(), world.cloud.launched()), (url, 6, 1));
}

#[test]
fn workers_follow_a_master_that_moves_even_across_a_crash() {
    let mut world = World::default();
    world.put("etl", spark(4));
    world.wait("etl", "running");
    let old_url = master_url(&world);
    let home = world.network.started[&requests(&world, "master")[0].id].0.clone();

    world.cloud.lose(world.now, &home);
    world.wait("etl", "resizing");
    world.restart();
    world.wait("etl", "running");
    let url = master_url(&world);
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
    world.fates.insert("await_ready", Fate::refused(unknown("connection refused")));
    world.put("etl", spark(1));
    world.wait("etl", "failed");
    assert_contains(&world.reason("etl"), "did not become ready within boot_timeout = 1m (connection refused)");
}
