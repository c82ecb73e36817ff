//! A container and its sidecars share an instance, and live and die together.

use serde_json::{Value, json};

use crate::world::{MINUTE, SECOND, World, sized};

fn pods(count: u32, sidecar_memory: &str) -> Value {
    let worker = json!({"name": "worker", "count": count, "resources": {"memory": "25g"}, "ports": ["ui"]});
    let command = ["watch", "${BERTH_MAIN_HOST}:${BERTH_MAIN_PORT_UI}"];
    let agent =
        json!({"name": "agent", "sidecar_of": "worker", "resources": {"memory": sidecar_memory}, "command": command});
    json!({"groups": [worker, agent]})
}

fn running(count: u32) -> World {
    let mut world = World::default();
    world.put("a", pods(count, "10g"));
    world.wait("a", "running");
    world
}

fn sizes(world: &World) -> Vec<usize> {
    world.layout("a").into_iter().map(|(_, containers)| containers).collect()
}

#[test]
fn a_pod_is_packed_as_one_and_its_sidecar_knows_the_main_container() {
    let world = running(3);
    assert_eq!(sizes(&world), [2, 2, 2]);
    let [main, sidecar] = &world.containers()[..2] else { unreachable!() };
    let endpoint = main.endpoint.as_ref().unwrap();
    assert_eq!(
        world.network.started[&sidecar.id].1.command[1],
        format!("{}:{}", endpoint.address, endpoint.ports[0].number)
    );
}

#[test]
fn the_death_of_either_replaces_both_and_nothing_else() {
    for victim in [0, 1] {
        let mut world = running(2);
        let before: Vec<_> = world.containers().into_iter().map(|container| container.id).collect();
        world.restart();
        world.kill(&before[victim], 1, true);
        world.run_for(MINUTE);
        let after = world.running("a");
        assert_eq!(before.iter().map(|id| after.contains(id)).collect::<Vec<_>>(), [false, false, true, true]);
        assert_eq!((sizes(&world), world.cloud.launched()), (vec![2, 2], 2));
    }
}

#[test]
fn sidecars_follow_their_group_when_it_is_resized_or_changed() {
    let mut world = running(3);
    world.resize("a", "worker", 1).unwrap();
    world.wait("a", "running");
    assert_eq!(sizes(&world), [2]);
    let refusal = world.resize("a", "agent", 2).unwrap_err();
    assert!(refusal.message.contains("resize group worker"), "{refusal:?}");

    world.apply("a", pods(2, "5g"), true).unwrap();
    world.run_for(MINUTE);
    assert_eq!((sizes(&world), world.cluster("a").state), (vec![4], "running".to_owned()));
    assert_eq!(world.apply("b", pods(1, "36g"), false).unwrap_err().code, "never-fits");
}

#[test]
fn a_waiting_pod_moves_whole_and_only_to_capacity_for_all_of_it() {
    let mut world = World::default();
    for (name, memory) in [("half", "30g"), ("most", "29g")] {
        world.put(name, sized(1, memory));
        world.wait(name, "running");
    }
    world.cloud.behaviour.boot_time = 5 * MINUTE;
    world.put("a", pods(1, "10g"));
    world.down("most");
    world.run_for(SECOND);
    assert!(world.running("a").is_empty());
    world.down("half");
    assert_eq!(world.wait("a", "running"), 0);
    assert_eq!(sizes(&world), [2]);
}
