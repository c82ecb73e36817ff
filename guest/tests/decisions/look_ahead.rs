//! Placement keeps what will stay apart from what will soon go, and chooses types for the requests to come.

use berth_guest::wit::{Configuration, JobSpec, Trial};
use serde_json::json;

use crate::world::*;

fn instance_of(world: &World, cluster: &str) -> String {
    world.containers().into_iter().find(|container| container.cluster == cluster).unwrap().instance
}

fn task(name: &str, memory: &str) -> JobSpec {
    job_spec(name, 1, json!({"resources": {"memory": memory}}))
}

#[test]
fn a_service_joins_other_services_even_where_a_task_leaves_a_tighter_fit() {
    let mut world = World::default();
    world.submit_job(JobSpec { timeout: Some(30 * MINUTE), ..task("short", "45g") }).unwrap();
    world.run_for(MINUTE);
    world.up_and_running("old", 1);
    world.put("new", sized(1, "10g"));
    assert_eq!(instance_of(&world, "new"), instance_of(&world, "old"));
}

#[test]
fn the_age_of_its_containers_counts_and_not_that_of_an_instance() {
    let mut world = World::default();
    world.put("gone", sized(1, "60g"));
    world.run_for(60 * MINUTE);
    world.put("old", sized(1, "35g"));
    world.run_for(48 * 60 * MINUTE);
    world.down("gone");
    world.wait("gone", "stopped");
    world.put("young", sized(1, "40g"));
    world.run_for(MINUTE);
    world.put("new", sized(1, "10g"));
    assert_eq!(instance_of(&world, "new"), instance_of(&world, "old"));
}

#[test]
fn a_long_task_joins_one_that_its_timeout_or_its_history_shows_to_be_long() {
    for uses_history in [false, true] {
        let mut world = World::default();
        for (name, memory, minutes) in [("short", "45g", 10), ("long", "35g", 600), ("new", "10g", 300)] {
            let configuration = Configuration { instance_type: "standard".to_owned(), instances: 1 };
            let runtime = minutes * MINUTE;
            let past =
                Trial { workload: name.to_owned(), configuration, runtime, is_complete: true, extensions: vec![] };
            world.import_trials(None, Vec::from_iter(uses_history.then_some(past))).unwrap();
            let timeout = (!uses_history).then_some(runtime);
            world.submit_job(JobSpec { timeout, annotations: workload(name), ..task(name, memory) }).unwrap();
            world.run_for(SECOND);
            world.restart();
        }
        assert_eq!(instance_of(&world, "job.new"), instance_of(&world, "job.long"));
    }
}

#[test]
fn a_trickle_of_small_requests_gets_a_large_type_if_that_is_far_cheaper_for_them_all() {
    for (price, pause, expected) in [(2, MINUTE, "large"), (7, MINUTE, "small"), (2, 30 * MINUTE, "small")] {
        let mut world = World::new(&format!(
            "instance_types = [
                {{ name = 'small', resources.memory = '4g', price = 1 }},
                {{ name = 'large', resources.memory = '32g', price = {price} }},
            ]"
        ));
        for number in 0..4 {
            world.put(&format!("c{number}"), sized(1, "4g"));
            world.run_for(pause);
        }
        assert!(world.instances().iter().all(|instance| instance.instance_type == "small"));
        assert_eq!(world.plan("next", sized(1, "4g"), false).unwrap().launches[0].instance_type, expected);
        world.put("next", sized(1, "4g"));
        world.wait("next", "running");
        assert_eq!(world.layout("next"), [(expected.to_owned(), 1)]);
    }
}
