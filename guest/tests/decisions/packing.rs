//! The fewest instances, or the cheapest, for containers of mixed sizes.

use berth_guest::wit::{Amount, Objective};
use serde_json::{Value, json};

use crate::world::{MINUTE, World, assert_contains, awkward, sized, spec, workers};

const TWO_TYPES: &str = "instance_types = [
    { name = 'large', resources.memory = '120g', price = 5 },
    { name = 'small', resources.memory = '30g', price = 1 },
]";

/// 300 sizes that fill 100 instances exactly, in threes. Finding those keeps a search busy.
fn hard() -> Value {
    let mut random = fastrand::Rng::with_seed(1);
    let mut split = |whole: u32| {
        let [first, second] = [(); 2].map(|()| random.u32(whole * 27 / 100..whole * 40 / 100));
        [first, second, whole - first - second]
    };
    let sizes = (0..100).flat_map(|_| split(60 << 10).into_iter().zip(split(100)));
    let group = |(index, (memory, cpus))| json!({"name": format!("g{index}"), "count": 1, "resources": {"memory": format!("{memory}m"), "cpus": cpus}});
    json!({"groups": sizes.enumerate().map(group).collect::<Vec<_>>()})
}

const LARGE: &str = "instance_types = [{ name = 't', resources = { memory = '60g', cpus = 100 } }]";

fn launched_for(config: &str, body: Value) -> World {
    let mut world = World::new(config);
    world.put("a", body);
    world.wait("a", "running");
    world
}

#[test]
fn mixed_sizes_get_the_optimum_that_first_fit_decreasing_misses() {
    assert_eq!(launched_for("", awkward(60)).cloud.launched(), 60);
}

#[test]
fn a_cluster_that_comes_back_is_packed_into_the_instances_that_it_left() {
    let mut world = launched_for("", awkward(6));
    world.down("a");
    world.wait("a", "stopped");
    world.put("a", awkward(6));
    world.wait("a", "running");
    assert_eq!(world.cloud.launched(), 6);
}

#[test]
fn a_cluster_that_fits_the_limit_only_when_packed_well_is_admitted() {
    let mut world = launched_for("fleet.max_instances = 6", awkward(6));
    assert_eq!(world.apply("b", awkward(7), false).unwrap_err().code, "never-fits");
}

#[test]
fn the_objective_chooses_between_fewest_and_cheapest() {
    let types = |settings: &str| {
        let layout = launched_for(&format!("{TWO_TYPES}\n{settings}"), workers(9)).layout("a");
        ["large", "small"].map(|name| layout.iter().filter(|(kind, _)| kind == name).count())
    };
    assert_eq!(types(""), [2, 1]);
    assert_eq!(types("fleet.objective = 'cost'"), [0, 9]);
    assert_eq!(types("fleet = { objective = 'cost', max_instances = 6 }"), [1, 5]);
}

#[test]
fn the_cheapest_cannot_be_asked_for_without_prices() {
    let mut world = World::default();
    world.config.objective = Objective::Cost;
    assert_contains(&world.try_restart().unwrap_err().message, "standard has none");
}

#[test]
fn the_reserve_is_kept_free() {
    let mut world = launched_for("fleet.reserve.memory = '1g'", workers(2));
    assert_eq!(world.cloud.launched(), 2);
    assert_contains(&world.apply("b", sized(1, "60g"), false).unwrap_err().message, "after a reserve of memory = 1GiB");
}

#[test]
fn a_type_that_is_smaller_than_promised_causes_no_launch_loop() {
    let mut world = World::default();
    let measured = vec![Amount { name: "memory".into(), value: 58 << 10 }];
    world.cloud.behaviour.measured.insert("standard".into(), measured);
    world.put("whole", sized(1, "60g"));
    world.run_for(10 * MINUTE);
    world.restart();
    world.run_for(10 * MINUTE);
    assert_eq!(world.cloud.launched(), 1);
    assert_contains(&world.reason("whole"), "reported only memory = 58GiB of 60GiB");

    world.up_and_running("halves", 4);
    assert_eq!(world.layout("halves").len(), 4);
    assert_eq!((world.cloud.launched(), world.times_of("launch").len()), (4, 2));

    world.cloud.behaviour.measured.clear();
    world.resume_launches();
    world.wait("whole", "running");
}

#[test]
fn a_small_request_is_decided_at_once_while_a_large_one_is_being_packed() {
    let mut world = World::new(&format!("{LARGE}\nfleet.search_budget = '100ms'"));
    world.put("large", hard());
    world.up("small", 1);
    let placed = |world: &World, name| world.cluster(name).groups.iter().map(|group| group.placed).sum::<u32>();
    assert_eq!((placed(&world, "small"), placed(&world, "large")), (1, 0));
    world.wait("large", "running");
}

#[test]
fn a_small_request_does_not_wait_for_a_huge_one_that_came_with_it() {
    let mut world = World::new("fleet.max_instances = 10000");
    world.batch(|manager, now| {
        manager.apply(now, spec("huge", sized(50_000, "6g")), false).unwrap();
        manager.apply(now, spec("small", sized(1, "1g")), false).unwrap();
    });
    let placed = |name| world.cluster(name).groups[0].placed;
    assert_eq!((placed("small"), placed("huge") < 50_000), (1, true));
}

#[test]
fn a_search_keeps_its_place_under_the_limit() {
    let mut world = World::new(&format!("{LARGE}\nfleet = {{ max_instances = 130, search_budget = '100ms' }}"));
    world.put("first", hard());
    assert_eq!(world.instances().len(), 0, "the search is over already");
    world.put("second", sized(40, "60g"));
    world.wait("first", "running");
    assert_eq!(world.cluster("second").state, "queued");
}

#[test]
fn a_request_that_changes_during_its_search_gets_only_what_it_needs_now() {
    let mut world = World::new(&format!("{LARGE}\nfleet.search_budget = '100ms'"));
    world.put("a", hard());
    world.apply("a", workers(2), true).unwrap();
    world.wait("a", "running");
    world.run_for(MINUTE);
    assert_eq!(world.cloud.launched(), 1);
}

#[test]
fn a_search_for_the_cheapest_does_not_take_the_whole_limit() {
    let priced = LARGE.replace("name = 't'", "name = 't', price = 1");
    let settings = "objective = 'cost', max_instances = 200, search_budget = '100ms'";
    let mut world = World::new(&format!("{priced}\nfleet = {{ {settings} }}"));
    world.put("large", hard());
    world.up("small", 1);
    assert_eq!(world.instances().len(), 1);
}
