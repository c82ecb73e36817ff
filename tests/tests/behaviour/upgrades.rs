//! A later host may make another spec of the same request.

use berth_host::internals::contract::Refusal;
use berth_tests::world::{MINUTE, World, spec};
use serde_json::{Value, json};

fn apply(world: &mut World, origin: &str, groups: Value, replace: bool) -> Result<(), Refusal> {
    let mut spec = spec("a", json!({"groups": groups}));
    spec.origin = Some(origin.to_owned());
    world.write(move |session| session.apply(&spec, replace)).unwrap()
}

#[test]
fn the_same_request_keeps_its_containers_however_it_is_expanded_now() {
    let mut world = World::default();
    let earlier = json!([{"name": "w", "count": 2, "command": ["old"]}, {"name": "dropped", "count": 1}]);
    let later = |count| json!([{"name": "w", "count": count, "command": ["new"]}, {"name": "added", "count": 1}]);
    apply(&mut world, "one", earlier, false).unwrap();
    world.wait("a", "running");
    let before = (world.running("a"), world.cluster("a").groups);

    for replace in [false, true] {
        apply(&mut world, "one", later(2), replace).unwrap();
        world.run_for(MINUTE);
        assert_eq!((world.running("a"), world.cluster("a").groups), before);
    }
    apply(&mut world, "one", later(3), false).unwrap();
    world.wait("a", "running");
    let old = world.network.started.values().filter(|(_, request)| request.command == ["old"]);
    assert_eq!(old.count(), 3, "it grows with containers like those that it has");

    assert_eq!(apply(&mut world, "another", later(3), false).unwrap_err().code, "template-changed");
}
