//! A container that runs to completion is started at most once, and its outcome is kept.

use berth_guest::wit::{Home, RunStatus};
use serde_json::json;

use crate::world::{Fate, MINUTE, Millis, SECOND, World, assert_contains, fatal, run_spec, sized, spec, workers};

const DAY: Millis = 24 * 60 * MINUTE;

/// Returns the run's container.
fn start(world: &mut World, home: Home, timeout: Option<Millis>) -> String {
    world.submit_run(run_spec("job", home, timeout, json!({"after": "worker"}))).unwrap();
    world.wait_for_run("job", "running").container.unwrap()
}

fn on_shared_cluster(timeout: Option<Millis>) -> (World, String) {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let container = start(&mut world, Home::Shared("a".into()), timeout);
    (world, container)
}

fn code(run: RunStatus) -> String {
    run.reason.unwrap().code
}

#[test]
fn an_exit_decides_the_outcome_and_leaves_the_cluster_as_it_was() {
    for (exit_code, state, pushed) in [(0, "succeeded", true), (3, "failed", true), (0, "succeeded", false)] {
        let (mut world, container) = on_shared_cluster(None);
        world.put("a", workers(1));
        world.restart();
        world.kill(&container, exit_code, pushed);
        assert_eq!(world.wait_for_run("job", state).exit.unwrap().code, Some(exit_code));
        world.run_for(MINUTE);
        assert_eq!((world.network.started.len(), world.containers().len()), (2, 1));
        assert_eq!((world.count_events("cluster-resizing"), world.cluster("a").last_death), (0, None));
    }
}

#[test]
fn a_name_is_an_idempotency_key_for_seven_days() {
    let (mut world, container) = on_shared_cluster(None);
    let again = || run_spec("job", Home::Shared("a".into()), None, json!({}));
    world.submit_run(again()).unwrap();
    world.kill(&container, 0, true);
    world.wait_for_run("job", "succeeded");
    for (days, state) in [(6, "succeeded"), (2, "running")] {
        world.now += days * DAY;
        world.restart();
        world.run_for(SECOND);
        world.submit_run(again()).unwrap();
        world.run_for(SECOND);
        assert_eq!(world.run("job").state, state);
    }
}

#[test]
fn an_ephemeral_cluster_ends_with_its_run_even_if_that_ended_while_the_manager_was_down() {
    let mut world = World::default();
    let container = start(&mut world, Home::Ephemeral(spec("a", workers(2))), Some(10 * MINUTE));
    world.crash();
    world.kill(&container, 0, false);
    world.run_for(60 * MINUTE);
    world.restart();
    world.wait("a", "stopped");
    assert_eq!((world.run("job").state.as_str(), world.running("a").len()), ("succeeded", 0));
}

#[test]
fn an_ephemeral_cluster_never_takes_over_one_that_exists() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let refusal =
        world.submit_run(run_spec("job", Home::Ephemeral(spec("a", workers(1))), None, json!({}))).unwrap_err();
    assert_eq!((refusal.code.as_str(), world.manager().get_run("job")), ("in-use", None));
}

#[test]
fn a_run_times_out_on_schedule_across_a_restart_and_can_be_cancelled() {
    let (mut world, _) = on_shared_cluster(Some(10 * MINUTE));
    world.run_for(4 * MINUTE);
    world.restart();
    let run = world.wait_for_run("job", "timed-out");
    assert_eq!((run.ended_at.unwrap() - run.created_at, world.running("a").len()), (10 * MINUTE, 1));

    let (mut world, _) = on_shared_cluster(None);
    world.cancel_run("job").unwrap();
    world.wait_for_run("job", "cancelled");
    assert_eq!(world.running("a").len(), 1);
}

#[test]
fn whatever_else_ends_a_run_is_named_and_it_is_not_started_again() {
    let (mut world, _) = on_shared_cluster(None);
    world.cloud.lose(world.now, "vm-1");
    assert_eq!(code(world.wait_for_run("job", "failed")), "instance-lost");
    world.wait("a", "running");
    assert_eq!(world.running("a").len(), 1);

    let (mut world, container) = on_shared_cluster(None);
    let leader = world.running("a").into_iter().find(|id| *id != container).unwrap();
    world.kill(&leader, 1, true);
    assert_eq!(code(world.wait_for_run("job", "failed")), "leader-lost");

    let (mut world, _) = on_shared_cluster(None);
    world.apply("a", json!({"groups": [{"name": "other", "count": 1}]}), true).unwrap();
    assert_eq!(code(world.wait_for_run("job", "failed")), "leader-lost");

    let (mut world, _) = on_shared_cluster(None);
    world.down("a");
    assert_eq!(code(world.wait_for_run("job", "cancelled")), "cluster-stopped");
}

#[test]
fn a_run_that_cannot_start_fails_alone() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    world.fates.insert("place", Fate::refused(fatal("no such image")));
    world.submit_run(run_spec("job", Home::Shared("a".into()), None, json!({}))).unwrap();
    assert_contains(&world.wait_for_run("job", "failed").reason.unwrap().message, "no such image");
    assert_eq!(world.cluster("a").state, "running");
}

#[test]
fn a_run_waits_for_capacity_with_a_reason_and_then_goes_before_its_clusters_growth() {
    let mut world = World::new("fleet.max_instances = 1");
    world.up_and_running("other", 1);
    world.put("a", json!({"groups": [{"name": "worker", "count": 2, "min_count": 1}]}));
    world.submit_run(run_spec("job", Home::Shared("a".into()), None, json!({}))).unwrap();
    assert_eq!(code(world.run("job")), "max-instances");
    world.down("other");
    world.wait_for_run("job", "running");

    world.put("whole", sized(1, "60g"));
    let refusal = world.submit_run(run_spec("never", Home::Shared("whole".into()), None, json!({}))).unwrap_err();
    assert_eq!(refusal.code, "never-fits");
}

#[test]
fn draining_an_instance_lets_its_run_finish() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    world.submit_run(run_spec("job", Home::Shared("a".into()), None, json!({}))).unwrap();
    let container = world.wait_for_run("job", "running").container.unwrap();
    world.release("vm-1", true).unwrap();
    world.run_for(20 * MINUTE);
    assert_eq!((world.run("job").state.as_str(), world.alive().len()), ("running", 2));
    world.kill(&container, 0, true);
    world.run_until("its release", |world| world.alive() == ["vm-2"]);
}

#[test]
fn runs_that_wait_start_in_the_order_of_their_arrival() {
    let mut world = World::new("fleet.max_instances = 1");
    world.up_and_running("a", 1);
    for name in ["m", "z", "a"] {
        world
            .submit_run(run_spec(name, Home::Shared("a".into()), None, json!({"resources": {"memory": "30g"}})))
            .unwrap();
    }
    for name in ["m", "z", "a"] {
        let container = world.wait_for_run(name, "running").container.unwrap();
        world.kill(&container, 0, true);
    }
}

#[test]
fn runs_are_listed_by_cluster_and_by_whether_they_have_ended() {
    let mut world = World::default();
    for (name, cluster) in [("x", "a"), ("y", "a"), ("z", "b")] {
        world.up_and_running(cluster, 1);
        world.submit_run(run_spec(name, Home::Shared(cluster.into()), None, json!({}))).unwrap();
    }
    world.cancel_run("x").unwrap();
    world.wait_for_run("x", "cancelled");
    let names = |cluster, ended, after| -> String {
        world.manager().list_runs(None, cluster, ended, after, 9).into_iter().map(|run| run.name).collect()
    };
    assert_eq!([None, Some(false), Some(true)].map(|ended| names(None, ended, None)), ["xyz", "yz", "x"]);
    assert_eq!([names(Some("a"), None, None), names(None, None, Some("y"))], ["xy", "z"]);
}
