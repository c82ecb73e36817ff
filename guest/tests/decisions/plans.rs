//! A plan says what a request would do, and changes nothing.

use berth_guest::wit::Plan;

use crate::world::{SECOND, World, awkward, sized, workers};

/// Kept, reused, new instances, waiting.
fn summary(plan: &Plan) -> [u32; 4] {
    let launched = plan.launches.iter().map(|launch| launch.count).sum();
    [plan.kept_containers, plan.reused_containers, launched, plan.waiting_containers]
}

#[test]
fn a_plan_changes_nothing_and_the_request_then_does_as_it_said() {
    let mut world = World::default();
    world.put("other", sized(1, "35g"));
    world.wait("other", "running");
    let events = world.events.len();
    let plan = world.plan("a", awkward(12), false).unwrap();
    assert_eq!((summary(&plan), plan.value, plan.bound), ([0, 1, 12, 0], 12, 12));

    world.run_for(SECOND);
    assert_eq!((world.clusters().len(), world.cloud.launched(), world.events.len()), (1, 1, events));
    world.put("a", awkward(12));
    world.wait("a", "running");
    assert_eq!(world.cloud.launched(), 13);
}

#[test]
fn a_plan_for_a_cluster_that_exists_counts_what_stays_and_the_capacity_that_it_frees() {
    let mut world = World::default();
    world.up_and_running("a", 3);
    assert_eq!(summary(&world.plan("a", workers(6), false).unwrap()), [3, 1, 1, 0]);
    assert_eq!(summary(&world.plan("a", workers(1), false).unwrap()), [1, 0, 0, 0]);
    assert_eq!(world.plan("a", sized(3, "60g"), false).unwrap_err().code, "template-changed");
    assert_eq!(summary(&world.plan("a", sized(3, "60g"), true).unwrap()), [0, 2, 1, 0]);
}

#[test]
fn a_plan_says_what_would_wait_and_why() {
    let mut world = World::new("fleet.max_instances = 6");
    assert_eq!(summary(&world.plan("a", awkward(6), false).unwrap()), [0, 0, 6, 0]);
    world.up_and_running("other", 2);
    for body in [workers(12), awkward(6)] {
        let plan = world.plan("a", body, false).unwrap();
        assert_eq!((plan.launches.len(), plan.reason.unwrap().code.as_str()), (0, "max-instances"));
    }
}
