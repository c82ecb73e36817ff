//! Scarce capacity goes by weighted Dominant Resource Fairness.

use fastrand::Rng;
use serde_json::json;

use crate::world::{Fate, SECOND, World, owned, ranked, sized};

/// A tenant's weight, and the size of its containers in GiB and CPUs.
#[derive(Clone, Copy, Debug)]
struct Bidder {
    weight: u64,
    size: [u64; 2],
}

/// How many containers each gets, when all want more than there is and one instance comes free.
fn divide(pool: [u64; 2], bidders: &[Bidder]) -> Vec<u64> {
    let amounts = |[memory, cpus]: [u64; 2]| json!({"memory": format!("{memory}g"), "cpus": cpus});
    let tenants =
        bidders.iter().enumerate().map(|(name, bidder)| format!("tenants.t{name}.weight = {}\n", bidder.weight));
    let mut world = World::new(&format!(
        "instance_types = [{{ name = 'pool', resources = {{ memory = '{}g', cpus = {} }} }}]
        fleet.max_instances = 1
        {}",
        pool[0],
        pool[1],
        tenants.collect::<String>()
    ));
    world.put("holder", owned("default", 1, 1, amounts(pool)));
    world.wait("holder", "running");
    let names: Vec<_> = (0..bidders.len()).map(|name| format!("t{name}")).collect();
    for (name, bidder) in names.iter().zip(bidders) {
        world.put(name, owned(name, 1000, 1, amounts(bidder.size)));
    }
    world.down("holder");
    world.run_for(SECOND);
    names.iter().map(|name| world.running(name).len() as u64).collect()
}

fn random_case(seed: u64) -> ([u64; 2], Vec<Bidder>, Rng) {
    let mut random = Rng::with_seed(seed);
    let pool = [random.u64(20..120), random.u64(20..120)];
    let largest = [3, 8, 20][random.usize(..3)];
    let bidders = (0..random.usize(2..6))
        .map(|_| Bidder { weight: random.u64(1..4), size: [random.u64(1..=largest), random.u64(1..=largest)] });
    (pool, bidders.collect(), random)
}

fn how_many(size: [u64; 2], capacity: [u64; 2]) -> u64 {
    (capacity[0] / size[0]).min(capacity[1] / size[1])
}

#[test]
fn the_drf_papers_example_gives_three_and_two() {
    let [a, b] = [[4, 1], [1, 3]].map(|size| Bidder { weight: 1, size });
    assert_eq!((divide([18, 9], &[a, b]), divide([18, 9], &[b, a])), (vec![3, 2], vec![2, 3]));
}

#[test]
fn with_one_scarce_resource_capacity_goes_by_weight() {
    let bidders = [1, 2, 3].map(|weight| Bidder { weight, size: [1, 0] });
    assert_eq!(divide([600, 1], &bidders), [100, 200, 300]);
}

#[test]
fn each_gets_what_fits_its_own_slice_and_no_capacity_idles_while_something_fits() {
    for seed in 0..100 {
        let (pool, bidders, _) = random_case(seed);
        let counts = divide(pool, &bidders);
        let weights: u64 = bidders.iter().map(|bidder| bidder.weight).sum();
        let used = |resource: usize| {
            bidders.iter().zip(&counts).map(|(bidder, count)| bidder.size[resource] * count).sum::<u64>()
        };
        for (bidder, count) in bidders.iter().zip(&counts) {
            let slice = pool.map(|whole| whole * bidder.weight / weights);
            assert!(*count >= how_many(bidder.size, slice), "seed {seed}: {bidders:?} got {counts:?} of {pool:?}");
            assert_eq!(how_many(bidder.size, [pool[0] - used(0), pool[1] - used(1)]), 0, "seed {seed}: capacity idles");
        }
    }
}

/// What is left when the next container of each rival no longer fits goes to whoever can use it, so a liar can gain
/// the capacity of one container, the largest, and no more.
#[test]
fn overstating_a_demand_does_not_pay() {
    for seed in 0..100 {
        let (pool, mut bidders, mut random) = random_case(seed);
        let (honest, truth) = (divide(pool, &bidders)[0], bidders[0].size);
        let lie = [0, 1].map(|resource| (truth[resource] + random.u64(..=2 * truth[resource])).min(pool[resource]));
        bidders[0].size = lie;
        let useful = divide(pool, &bidders)[0] * how_many(truth, lie);
        assert!(
            useful <= honest + how_many(truth, lie),
            "seed {seed}: {useful} for {honest}, by {bidders:?} on {pool:?}"
        );
    }
}

#[test]
fn capacity_that_comes_free_goes_to_the_tenant_that_has_least_whoever_asked_first() {
    let mut world = World::new("fleet.max_instances = 2");
    for (name, tenant) in [("a1", "a"), ("a2", "a"), ("a3", "a"), ("a4", "a"), ("a5", "a"), ("b1", "b")] {
        world.put(name, ranked(tenant, 0, 1, 1));
    }
    world.restart();
    world.down("a1");
    assert_eq!(world.counts(["a5", "b1"]), [0, 1]);
    let (a, b) = (world.tenant("a"), world.tenant("b"));
    assert_eq!(
        (a.share, a.queued_clusters, b.share, b.dominant_resource),
        (750_000, 1, 250_000, Some("memory".into()))
    );
}

#[test]
fn growing_an_admitted_cluster_is_no_way_past_other_tenants() {
    let mut world = World::new("fleet.max_instances = 2");
    world.put("holder", ranked("c", 0, 3, 3));
    world.put("a", ranked("a", 0, 1, 1));
    world.put("a", ranked("a", 0, 4, 4));
    world.put("b", ranked("b", 0, 2, 2));
    world.down("holder");
    assert_eq!(world.counts(["a", "b"]), [2, 2]);
}

#[test]
fn a_cluster_that_does_not_fit_keeps_neither_others_nor_its_tenants_small_ones_waiting() {
    let mut world = World::new("fleet.max_instances = 3");
    world.up("stays", 2);
    world.up("goes", 4);
    world.put("huge", ranked("a", 0, 6, 6));
    world.put("small", ranked("a", 0, 9, 0));
    world.put("other", ranked("b", 0, 9, 0));
    world.down("goes");
    assert_eq!(world.counts(["huge", "small", "other"]), [0, 2, 2]);
}

#[test]
fn within_a_tenant_priority_comes_first_and_then_arrival() {
    let mut world = World::new("fleet.max_instances = 1");
    world.put("holder", ranked("a", 9, 2, 2));
    for (name, priority) in [("z-first", 0), ("second", 0), ("urgent", 1)] {
        world.put(name, ranked("a", priority, 1, 1));
    }
    world.down("holder");
    assert_eq!((world.counts(["z-first", "second", "urgent"]), world.count_events("preempted")), ([1, 0, 1], 0));
}

#[test]
fn twelve_clusters_on_capacity_for_twelve_containers_run_as_four_whole_ones() {
    let mut world = World::new("fleet.max_instances = 6");
    world.put("holder", sized(6, "60g"));
    let groups = json!([{"name": "master", "count": 1}, {"name": "worker", "count": 2, "after": "master"}]);
    let names: Vec<_> = (0..12).map(|number| format!("c{number}")).collect();
    for (number, name) in names.iter().enumerate() {
        world.put(name, json!({"tenant": format!("t{}", number / 3), "groups": groups}));
    }
    world.down("holder");
    world.run_for(SECOND);
    for (number, name) in names.iter().enumerate() {
        let cluster = world.cluster(name);
        let placed: u32 = cluster.groups.iter().map(|group| group.placed).sum();
        assert_eq!((&*cluster.state, placed), if number % 3 == 0 { ("running", 3) } else { ("queued", 0) }, "{name}");
    }
}

/// Such a division takes many steps, and between them the capacity that is being freed comes free.
#[test]
fn a_large_division_is_even_although_the_capacity_changes_meanwhile() {
    const TENANTS: u32 = 40;
    const SHARE: u32 = 100;
    for longest_unplace in [3, 10, 30] {
        let mut world = World::new(&format!("fleet.max_instances = {}", TENANTS * SHARE / 2));
        world.up_and_running("holder", TENANTS * SHARE);
        let names: Vec<_> = (0..TENANTS).map(|tenant| format!("t{tenant}")).collect();
        names.iter().for_each(|name| world.put(name, ranked(name, 0, 2 * SHARE, 1)));

        let mut random = Rng::with_seed(longest_unplace);
        world.chance = Some(Box::new(move |_| Fate::taking(random.u64(..longest_unplace))));
        world.down("holder");
        for _ in 0..100 {
            world.now += 1;
            world.step();
        }
        let counts: Vec<_> = names.iter().map(|name| world.cluster(name).groups[0].running).collect();
        assert_eq!(counts, [SHARE; TENANTS as usize], "with unplaces of up to {longest_unplace} ms");
    }
}

/// So many containers take several steps to place.
#[test]
fn capacity_that_comes_free_while_a_cluster_is_being_placed_is_not_lost_to_a_tenant_that_has_more() {
    let whole = |tenant, count| owned(tenant, count, count, json!({"memory": "61408m"}));
    // With a lower priority about, those that wait look for victims too. This one is too small to be of use.
    for lowest_priority in [0, -1] {
        let mut world = World::new("fleet.max_instances = 56");
        let mut tiny = owned("other", 1, 1, json!({"memory": "32m"}));
        tiny["priority"] = json!(lowest_priority);
        let earlier =
            [("has", whole("rich", 30)), ("tiny", tiny), ("first", whole("other", 25)), ("second", whole("other", 1))];
        for (name, body) in earlier {
            world.put(name, body);
            world.wait(name, "running");
        }
        world.put("wants", whole("rich", 1));
        world.put("many", owned("poor", 30_000, 1, json!({"memory": "64m"})));

        world.down("first");
        let placed = |world: &World| world.cluster("many").groups[0].placed;
        assert!((1..25 * 960).contains(&placed(&world)));
        world.down("second");
        world.run_for(SECOND);
        let outcome = (world.cluster("wants").state, placed(&world));
        assert_eq!(outcome, ("queued".to_owned(), 26 * 960), "with a priority of {lowest_priority}");
    }
}
