//! The component stays within its memory, and can always be told to end things.

use berth_host::internals::contract::{Extension, ExtensionValue};
use berth_tests::sandbox::assert_contains;
use berth_tests::world::{MINUTE, World, job_spec, sized};
use serde_json::json;

fn used_mib(world: &mut World) -> usize {
    world.read(|session| Ok(session.memory_bytes())) >> 20
}

fn within(mib: usize) -> World {
    let mut world = World::new("");
    let value = ExtensionValue::Integer((mib << 20) as i64);
    world.config.extensions.push(Extension { name: "memory".to_owned(), value });
    world.restart();
    world
}

#[test]
fn whatever_fills_it_is_refused_in_time_and_can_then_be_stopped() {
    const MIB: usize = 24;
    let bulky = json!({"groups": [{"name": "worker", "count": 1, "env": {"A": "x".repeat(100_000)}}]});
    for body in [sized(500, "1g"), sized(500, "60g"), sized(1, "1g"), bulky] {
        let mut world = within(MIB);
        let mut accepted = 0;
        let refusal = loop {
            match world.apply(&format!("c{accepted}"), body.clone(), false) {
                Ok(()) => accepted += 1,
                Err(refusal) => break refusal,
            }
            world.run_for(1);
        };
        assert_contains(&refusal.message, "component.memory = 24MiB");
        world.run_for(MINUTE);
        let before = used_mib(&mut world);
        world.restart();
        assert!(accepted > 3 && world.clusters().len() == accepted, "{accepted}");
        (0..accepted).for_each(|number| world.down(&format!("c{number}")));
        world.run_for(MINUTE);
        let peak = before.max(used_mib(&mut world));
        assert!(peak <= MIB && world.containers().is_empty(), "{peak} MiB");
    }
}

#[test]
fn a_job_that_would_outgrow_it_runs_as_many_tasks_as_fit() {
    let mut world = within(24);
    world.submit_job(job_spec("j", 12_000, json!({"resources": {"memory": "1g"}}))).unwrap();
    world.run_for(MINUTE);
    assert_contains(&world.job("j").reason.unwrap().message, "component.memory");
    assert!(world.running("job.j").len() > 1000 && used_mib(&mut world) <= 24);
}

#[test]
fn a_large_environment_is_not_held_once_for_each_container() {
    let mut world = World::default();
    let group = json!({"name": "worker", "count": 200, "env": {"A": "x".repeat(1 << 20)}});
    world.put("a", json!({"groups": [group]}));
    let mut most_in_flight = 0;
    world.run_until("the cluster", |world| {
        let places = world.times_of("place").len();
        most_in_flight = most_in_flight.max(places - world.cluster("a").groups[0].running as usize);
        world.cluster("a").state == "running"
    });
    assert!(most_in_flight <= 16 && used_mib(&mut world) < 40, "{most_in_flight}");
}
