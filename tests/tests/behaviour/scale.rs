//! What only a large fleet shows: shared records, and listings that come in pages.

use berth_host::internals::engine::Store;
use berth_tests::world::{MINUTE, World, sized};

fn with_cluster(count: u32, memory: &str) -> World {
    let mut world = World::new("fleet.max_instances = 10000");
    world.put("a", sized(count, memory));
    world.wait("a", "running");
    world
}

#[test]
fn identical_containers_share_their_records_and_come_back_as_they_were() {
    let mut world = with_cluster(3000, "6g");
    let mut records = 0;
    let count = world.disk.load(&mut |some| {
        records += some.len();
        Ok(())
    });
    assert!(count.is_ok() && records < 100, "{records}");
    let before = (world.containers(), world.instances());
    world.restart();
    assert!(before == (world.containers(), world.instances()));
}

#[test]
fn a_listing_of_several_pages_misses_only_what_is_gone() {
    let mut world = with_cluster(2100, "60g");
    let alive = world.alive();
    [&alive[0], &alive[2099]].into_iter().for_each(|id| world.cloud.lose(world.now, id));
    world.run_until("two replacements", |world| world.cloud.launched() >= 2102);
    world.run_for(3 * MINUTE);
    assert_eq!((world.cloud.launched(), world.running("a").len()), (2102, 2100));
    assert!(world.instances().iter().all(|instance| instance.reason.is_none()));
}

/// The host counts containers for itself, and after a start it reads them a page at a time.
#[test]
fn containers_that_go_while_the_host_catches_up_leave_their_capacity_free() {
    let mut world = with_cluster(5000, "1200m");
    let launched = world.cloud.launched();
    world.restart();
    world.down("a");
    world.put("b", sized(launched as u32, "60g"));
    world.wait("b", "running");
    assert_eq!((world.cloud.launched(), world.times_of("place").len() as u64), (launched, 5000 + launched));
}
