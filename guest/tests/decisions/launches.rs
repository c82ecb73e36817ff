//! One launch per need, whatever the provider answers.

use berth_guest::Request;
use berth_guest::wit::{LaunchRequest, Property};

use crate::world::{Fate, MINUTE, SECOND, World, assert_contains, fatal, throttled, unknown};

const TWO_TYPES: &str = "instance_types = [
    { name = 'large', resources = { memory = '60g' } },
    { name = 'small', resources = { memory = '30g' } },
]";

fn launches(world: &World) -> Vec<LaunchRequest> {
    let launch = |request: &Request| if let Request::Launch(launch) = request { Some(launch.clone()) } else { None };
    world.calls.iter().filter_map(|(_, request)| launch(request)).collect()
}

#[test]
fn a_retry_repeats_the_committed_call_even_after_the_configuration_has_changed() {
    let mut world = World::default();
    world.cloud.behaviour.list_lag = MINUTE;
    world.fates.insert("launch", Fate::answer_lost());
    world.up("a", 4);
    world.run_for(SECOND);

    world.config.offerings[0].instance_type = "renamed".into();
    world.config.offerings[0].parameters = vec![Property { name: "image".into(), value: "new".into() }];
    world.config.max_instances = Some(1);
    world.fates.clear();
    world.restart();
    assert_eq!(world.wait("a", "running"), 0);
    let launches = launches(&world);
    assert_eq!((launches.len(), &launches[0], world.cloud.launched()), (2, &launches[1], 2));
}

#[test]
fn instances_listed_under_a_recorded_token_are_adopted_without_any_reply() {
    let mut world = World::default();
    world.fates.insert("launch", Fate::answer_lost());
    world.run_for(0);
    world.up("a", 4);
    assert_eq!(world.wait("a", "running"), 10 * SECOND);
    world.run_for(20 * MINUTE);
    assert_eq!((launches(&world).len(), world.cloud.launched()), (1, 2));
}

#[test]
fn a_launch_with_no_known_outcome_counts_until_listings_have_missed_it() {
    let mut world = World::new("fleet.max_instances = 1");
    world.fates.insert("launch", Fate::refused(unknown("bad gateway")));
    world.up("a", 2);
    world.run_for(5 * SECOND);
    assert_contains(&world.reason("a"), "bad gateway");

    world.run_until("giving up", |world| world.count_events("launch-unknown") == 1);
    assert_contains(&world.reason("a"), "missing_grace");
    world.fates.clear();
    assert!(world.wait("a", "running") >= 5 * MINUTE);
    let mut tokens: Vec<_> = launches(&world).into_iter().map(|launch| launch.token).collect();
    tokens.dedup();
    assert_eq!((tokens.len(), world.cloud.launched()), (2, 1));
}

#[test]
fn a_launch_that_nothing_needs_any_more_is_not_pursued() {
    for error in [unknown("bad gateway"), throttled("slow down", SECOND)] {
        let mut world = World::default();
        world.fates.insert("launch", Fate::refused(error));
        world.up("a", 200);
        world.run_for(5 * SECOND);
        world.down("a");
        world.fates.clear();
        world.run_for(10 * MINUTE);
        assert_eq!((world.cloud.launched(), world.instances().len()), (0, 0));
    }
}

#[test]
fn a_throttle_is_waited_out_by_every_launch() {
    let mut world = World::default();
    world.fates.insert("launch", Fate::refused(throttled("slow down", 30 * SECOND)));
    world.up("a", 2);
    world.run_for(0);
    world.fates.clear();
    world.up("b", 2);
    assert_contains(&world.reason("b"), "slow down");
    assert_eq!(world.wait("b", "running"), 30 * SECOND + 1);
    assert_eq!(world.cloud.launched(), 2);
}

#[test]
fn what_one_type_cannot_supply_comes_from_another_at_once() {
    let mut world = World::new(TWO_TYPES);
    world.cloud.behaviour.stock.insert("large".into(), 1);
    world.up("a", 4);
    assert_eq!(world.wait("a", "running"), 0);
    let asked: Vec<_> = launches(&world).into_iter().map(|launch| (launch.instance_type, launch.count)).collect();
    assert_eq!(asked, [("large".to_owned(), 2), ("small".to_owned(), 2)]);
}

#[test]
fn a_sold_out_type_is_tried_again_under_new_tokens_and_ever_more_slowly() {
    let mut world = World::default();
    world.cloud.behaviour.stock.insert("standard".into(), 0);
    world.up("a", 2);
    world.run_for(10 * SECOND);
    assert_contains(&world.reason("a"), "sold out");
    let times = world.times_of("launch");
    assert_eq!(times.iter().map(|at| (at - times[0]) / SECOND).collect::<Vec<_>>(), [0, 1, 3, 7]);

    world.cloud.behaviour.stock.clear();
    world.wait("a", "running");
    assert_eq!(world.cloud.launched(), 1);
}

#[test]
fn a_fatal_launch_fails_a_new_cluster_but_spares_one_that_runs() {
    let mut world = World::default();
    world.up_and_running("old", 2);
    world.fates.insert("launch", Fate::refused(fatal("the image does not exist")));
    world.up("old", 4);
    world.up("new", 2);
    world.wait("new", "failed");
    assert_contains(&world.reason("new"), "the image does not exist");
    assert_contains(&world.reason("old"), "the image does not exist");
    assert_eq!((world.cluster("old").state.as_str(), world.running("old").len()), ("resizing", 2));

    world.fates.clear();
    world.wait("old", "running");
    world.up_and_running("new", 2);
}

#[test]
fn one_container_does_not_revive_a_large_launch_that_is_in_doubt() {
    for pause in [0, MINUTE] {
        let mut world = World::default();
        world.fates.insert("launch", Fate::refused(unknown("bad gateway")));
        world.up("a", 200);
        world.run_for(5 * SECOND);
        world.down("a");
        world.fates.clear();
        world.run_for(pause);
        world.restart();
        world.up("b", 1);
        let took = world.wait("b", "running");
        assert_eq!((world.cloud.launched(), took == 0), (1, pause > 0));
    }
}

#[test]
fn a_throttle_and_a_back_off_outlast_a_restart() {
    let mut world = World::default();
    world.fates.insert("launch", Fate::refused(throttled("slow down", 30 * SECOND)));
    world.up("a", 2);
    world.run_for(SECOND);
    world.fates.clear();
    world.restart();
    world.wait("a", "running");
    let times = world.times_of("launch");
    assert_eq!((times.len(), times[1] - times[0]), (2, 30 * SECOND + 1));

    let [steady, restarted] = [false, true].map(|restarts| {
        let mut world = World::default();
        world.cloud.behaviour.stock.insert("standard".into(), 0);
        world.up("a", 2);
        for _ in 0..20 {
            world.run_for(10 * SECOND + 100);
            restarts.then(|| world.restart());
        }
        world.times_of("launch")
    });
    assert!(steady.len() > 5 && steady == restarted, "{steady:?} {restarted:?}");
}
