//! A run with retries starts again, and every run knows what it has cost.

use berth_guest::wit::{Extension, ExtensionValue, Home, RunStatus};
use serde_json::json;

use crate::world::*;

const PRICE_OF_ONE: &str = "instance_types = [{ name = 't', resources = { memory = '60g' }, price = 6 }]";

fn submit(world: &mut World, name: &str, home: Home, extensions: Vec<Extension>) {
    let run = run_spec(name, home, None, json!({"resources": {"memory": "10g"}}));
    world.submit_run(berth_guest::wit::RunSpec { extensions, ..run }).unwrap();
}

fn with_retries(count: i64, is_ephemeral: bool) -> World {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let home = if is_ephemeral { Home::Ephemeral(spec("own", workers(1))) } else { Home::Shared("a".into()) };
    submit(&mut world, "job", home, vec![extension("retries", ExtensionValue::Integer(count))]);
    world
}

fn next_attempt(world: &mut World) -> String {
    world.wait_for_run("job", "running").container.unwrap()
}

fn integer(run: &RunStatus, name: &str) -> Option<i64> {
    run.extensions.iter().find_map(|extension| match extension.value {
        ExtensionValue::Integer(value) if extension.name == name => Some(value),
        _ => None,
    })
}

fn cents(run: &RunStatus) -> i64 {
    (integer(run, "cost").unwrap() + 5000) / 10_000
}

#[test]
fn each_failure_spends_a_retry_across_restarts_and_the_last_attempt_decides() {
    for (is_ephemeral, last_code, state) in [(false, 0, "succeeded"), (false, 7, "failed"), (true, 7, "failed")] {
        let (mut world, mut containers) = (with_retries(2, is_ephemeral), Vec::new());
        for code in [1, 1, last_code] {
            containers.push(next_attempt(&mut world));
            world.kill(containers.last().unwrap(), code, true);
            world.run_for(SECOND);
            world.restart();
        }
        let run = world.wait_for_run("job", state);
        assert_eq!((run.exit.unwrap().code, run.container), (Some(last_code), containers.pop()));
        assert!(run.extensions.contains(&extension("earlier-containers", ExtensionValue::Texts(containers))));
        world.run_for(HOUR);
        assert_eq!((world.count_events("run-retrying"), world.containers().len()), (2, 1));
    }
}

#[test]
fn a_lost_instance_spends_no_retry_but_the_tenth_ends_the_run() {
    let mut world = with_retries(0, false);
    for _ in 0..10 {
        next_attempt(&mut world);
        let instance = world.alive().pop().unwrap();
        world.cloud.lose(world.now, &instance);
        world.run_until("the loss", |world| world.run("job").state != "running");
    }
    assert_eq!(world.wait_for_run("job", "failed").reason.unwrap().code, "instance-lost");
    assert_eq!(world.count_events("run-retrying"), 9);
}

#[test]
fn a_preempted_run_starts_again_once_there_is_capacity() {
    let mut world = World::new("fleet.max_instances = 1");
    submit(
        &mut world,
        "job",
        Home::Ephemeral(spec("own", workers(1))),
        vec![extension("retries", ExtensionValue::Integer(0))],
    );
    let first = next_attempt(&mut world);
    world.put("urgent", ranked("default", 10, 2, 2));
    world.wait("urgent", "running");
    assert_eq!(world.run("job").state, "queued");
    world.down("urgent");
    assert_ne!(next_attempt(&mut world), first);
}

#[test]
fn a_run_that_is_cancelled_between_attempts_starts_no_more() {
    let mut world = with_retries(5, false);
    let container = next_attempt(&mut world);
    world.kill(&container, 1, true);
    world.run_for(SECOND);
    world.cancel_run("job").unwrap();
    world.run_for(HOUR);
    assert_eq!((&*world.run("job").state, world.network.started.len()), ("cancelled", 2));
}

#[test]
fn runs_that_need_the_workers_share_them_and_others_pay_for_their_container_alone() {
    let mut world = World::new(PRICE_OF_ONE);
    world.up_and_running("a", 1);
    let needs = || vec![extension("needs-group", ExtensionValue::Text("worker".into()))];
    for (name, extensions) in [("long", needs()), ("short", needs()), ("plain", vec![])] {
        submit(&mut world, name, Home::Shared("a".into()), extensions);
    }
    world.run_for(HOUR);
    world.cancel_run("short").unwrap();
    world.restart();
    world.run_for(HOUR);
    for name in ["long", "plain"] {
        world.cancel_run(name).unwrap();
    }
    world.run_for(HOUR);
    // An hour of the Worker costs 3, and of a run's container 1.
    let costs = ["short", "long", "plain"].map(|name| cents(&world.run(name)));
    assert_eq!(costs, [250, 650, 200]);
}

#[test]
fn an_ephemeral_run_costs_what_its_cluster_does_from_the_launch_on() {
    let mut world = World::new(PRICE_OF_ONE);
    world.cloud.behaviour.boot_time = 3 * MINUTE;
    submit(&mut world, "job", Home::Ephemeral(spec("own", workers(1))), Vec::new());
    world.run_for(HOUR);
    world.cancel_run("job").unwrap();
    let run = world.wait_for_run("job", "cancelled");
    assert_eq!((integer(&run, "cost"), cents(&run)), (Some(world.bill().clusters[0].spend.amount as i64), 400));
    assert_eq!(integer(&run, "bound-at"), Some((run.started_at.unwrap() - 3 * MINUTE) as i64));
}

#[test]
fn a_run_on_an_instance_with_no_price_has_no_cost() {
    let mut world = with_retries(0, false);
    next_attempt(&mut world);
    assert_eq!(integer(&world.run("job"), "cost"), None);
}

#[test]
fn neither_the_next_attempt_nor_the_end_comes_while_an_attempt_is_being_stopped() {
    for cancels in [false, true] {
        let mut world = with_retries(1, false);
        let first = next_attempt(&mut world);
        world.fates.insert("unplace", Fate::taking(50 * SECOND));
        world.kill(&first, 1, true);
        world.run_for(SECOND);
        if cancels {
            world.cancel_run("job").unwrap();
        }
        world.run_for(40 * SECOND);
        assert_eq!(
            (&*world.run("job").state, world.network.started.len()),
            (if cancels { "stopping" } else { "queued" }, 2)
        );
        world.run_for(20 * SECOND);
        assert_eq!(world.run("job").state, if cancels { "cancelled" } else { "running" });
    }
}
