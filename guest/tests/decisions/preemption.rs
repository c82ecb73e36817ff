//! Higher priorities and guarantees take capacity, where launching cannot help.

use berth_guest::wit::Home;
use fastrand::Rng;
use serde_json::json;

use crate::world::{Fate, MINUTE, SECOND, World, assert_contains, owned, ranked, run_spec, spec};

/// Clusters `c0`, `c1`, ... of priority 0 with these counts and minimums, which fill a fleet of one instance.
fn full_of(clusters: &[(u32, u32)]) -> World {
    let memory = 30 * clusters.iter().map(|(count, _)| count).sum::<u32>();
    let mut world = World::new(&format!(
        "instance_types = [{{ name = 't', resources.memory = '{memory}g' }}]\nfleet.max_instances = 1"
    ));
    for (name, (count, min_count)) in clusters.iter().enumerate() {
        world.put(&format!("c{name}"), ranked("low", 0, *count, *min_count));
    }
    world.run_for(SECOND);
    world
}

#[test]
fn nothing_is_preempted_while_a_launch_would_do() {
    let mut world = World::new("fleet.max_instances = 2");
    world.put("low", ranked("a", 0, 2, 0));
    world.put("high", ranked("b", 1, 2, 2));
    assert_eq!((world.counts(["low", "high"]), world.times_of("unplace").len()), ([2, 2], 0));
}

#[test]
fn what_can_be_launched_is_and_only_the_rest_is_taken() {
    let mut world = World::new("fleet.max_instances = 2");
    world.put("low", ranked("a", 0, 2, 0));
    world.wait("low", "running");
    world.put("high", ranked("b", 1, 3, 3));
    assert_eq!(world.counts(["low", "high"]), [1, 3]);
}

#[test]
fn a_victim_queues_again_and_comes_back() {
    let mut world = full_of(&[(2, 2)]);
    world.put("high", ranked("b", 1, 1, 1));
    world.restart();
    assert_eq!((world.counts(["c0", "high"]), world.cluster("c0").state), ([0, 1], "queued".to_owned()));
    assert_contains(&world.reason("c0"), "preempted");
    let told = world.events.iter().find(|event| event.code == "preempted").unwrap();
    assert!(told.tenant.as_deref() == Some("low") && !told.message.contains("high"), "{told:?}");

    world.down("high");
    world.wait("c0", "running");
}

#[test]
fn a_victim_shrinks_to_its_minimum_before_it_goes_whole() {
    let mut world = full_of(&[(4, 2)]);
    world.put("high", ranked("b", 1, 2, 2));
    assert_eq!((world.counts(["c0", "high"]), world.cluster("c0").state), ([2, 2], "resizing".to_owned()));
    world.put("higher", ranked("b", 1, 1, 1));
    assert_eq!(world.counts(["c0", "high", "higher"]), [0, 2, 1]);
}

#[test]
fn nobody_is_evicted_unless_the_request_then_fits() {
    let mut world = full_of(&[(2, 0), (2, 2)]);
    world.put("c1", ranked("low", 5, 2, 2));
    world.put("high", ranked("b", 5, 3, 3));
    assert_eq!((world.counts(["c0", "c1", "high"]), world.times_of("unplace").len()), ([2, 2, 0], 0));

    world.put("c1", ranked("low", 4, 2, 2));
    assert_eq!(world.counts(["c0", "c1", "high"]), [1, 0, 3]);
}

#[test]
fn the_lowest_priority_goes_first() {
    let mut world = full_of(&[(1, 1), (1, 1), (1, 1)]);
    world.put("c1", ranked("low", -1, 1, 1));
    world.put("high", ranked("b", 1, 1, 1));
    assert_eq!(world.counts(["c0", "c1", "c2", "high"]), [1, 0, 1, 1]);
}

#[test]
fn victims_are_all_on_the_one_instance_where_the_fewest_free_enough() {
    let mut world = World::new("fleet.max_instances = 2");
    world.put("many", owned("a", 4, 0, json!({"memory": "15g"})));
    world.put("few", owned("a", 2, 0, json!({"memory": "30g"})));
    let mut high = owned("a", 1, 1, json!({"memory": "60g"}));
    high["priority"] = json!(1);
    world.run_for(SECOND);
    world.put("high", high);
    assert_eq!(world.counts(["many", "few", "high"]), [4, 0, 1]);
}

#[test]
fn no_more_are_evicted_than_the_best_choice_would() {
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let clusters: Vec<_> = (0..random.usize(1..5))
            .map(|_| random.u32(1..6))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|count| (count, random.u32(1..=count)))
            .collect();
        let wanted = random.u32(1..=clusters.iter().map(|(count, _)| count).sum());
        let totals = clusters.iter().fold(vec![0], |totals: Vec<u32>, (count, min_count)| {
            totals
                .iter()
                .flat_map(|total| (0..=count - min_count).chain([*count]).map(move |lost| total + lost))
                .collect()
        });
        let mut world = full_of(&clusters);
        world.put("high", ranked("b", 1, wanted, wanted));
        assert_eq!(world.counts(["high"]), [wanted as usize], "seed {seed}");
        let fewest = totals.into_iter().filter(|total| *total >= wanted).min().unwrap();
        assert_eq!(world.times_of("unplace").len(), fewest as usize, "seed {seed}: {wanted} from {clusters:?}");
    }
}

#[test]
fn a_victim_gets_its_grace_and_nobody_else_gets_its_capacity_even_across_a_crash() {
    let mut world = World::new("fleet.max_instances = 1");
    let mut low = ranked("a", 0, 2, 2);
    low["groups"][0]["drain"] = json!({"signal": "PWR", "until": {"url": "tcp://${BERTH_HOST}:1"}, "grace": "1m"});
    world.put("low", low);
    world.wait("low", "running");
    world.fates.insert("await_ready", Fate::hanging());
    world.put("high", ranked("b", 1, 2, 2));
    world.restart();
    world.put("rival", ranked("c", 1, 1, 1));
    assert_eq!(world.counts(["low", "high", "rival"]), [2, 0, 0]);
    assert!(!world.times_of("signal").is_empty());
    assert!(world.wait("high", "running") > MINUTE - 2 * SECOND);
    assert_eq!(world.counts(["low", "high", "rival"]), [0, 2, 0]);
}

#[test]
fn a_higher_priority_preempts_within_its_own_tenants_quota() {
    let mut world = World::new("tenants.a.quota.memory = '90g'\ntenants.b = {}");
    world.put("other", ranked("b", -1, 2, 0));
    world.put("low", ranked("a", 0, 3, 0));
    world.run_for(SECOND);
    world.put("high", ranked("a", 1, 2, 2));
    assert_eq!(world.counts(["other", "low", "high"]), [2, 1, 2]);
}

#[test]
fn a_tenant_takes_back_its_guarantee_and_no_more_and_then_keeps_it() {
    let mut world =
        World::new("fleet.max_instances = 3\ntenants.owner.guarantee.memory = '120g'\ntenants.borrower = {}");
    world.put("borrowed", ranked("borrower", 9, 6, 0));
    assert_eq!(world.counts(["borrowed"]), [6]);
    world.put("own", ranked("owner", 0, 6, 1));
    assert_eq!(world.counts(["borrowed", "own"]), [2, 4]);
    world.run_for(60 * MINUTE);
    assert_eq!(world.times_of("unplace").len(), 4);
}

/// The large one could take both of the owner's, the small one of which could then take its capacity back.
#[test]
fn guarantee_and_priority_do_not_take_turns_for_ever() {
    let mut world = World::new("fleet.max_instances = 5\ntenants.owner.guarantee.memory = '120g'\ntenants.b = {}");
    world.put("five", ranked("owner", 0, 5, 5));
    world.put("one", ranked("owner", 0, 1, 1));
    world.run_for(SECOND);
    world.put("large", ranked("b", 9, 10, 10));
    assert_eq!((world.counts(["five", "one", "large"]), world.times_of("unplace").len()), ([5, 1, 0], 0));
}

#[test]
fn a_type_that_is_sold_out_gets_a_few_more_tries_first() {
    let mut world = World::default();
    world.cloud.behaviour.stock.insert("standard".to_owned(), 1);
    world.put("low", ranked("a", 0, 2, 0));
    world.wait("low", "running");
    world.put("high", ranked("a", 1, 1, 1));
    assert!((10 * SECOND..MINUTE).contains(&world.wait("high", "running")));
}

#[test]
fn a_run_that_has_started_fails_with_its_cluster_and_says_why() {
    let mut world = World::new("fleet.max_instances = 1");
    world.up("low", 1);
    world.submit_run(run_spec("r", Home::Shared("low".to_owned()), None, json!({}))).unwrap();
    world.wait_for_run("r", "running");
    world.put("high", ranked("default", 1, 2, 2));
    assert_eq!(world.wait_for_run("r", "failed").reason.unwrap().code, "preempted");
    assert_eq!(world.counts(["high"]), [2]);
}

#[test]
fn work_within_a_guarantee_is_safe_even_with_no_minimum() {
    let mut world = World::new(
        "instance_types = [{ name = 't', resources.memory = '120g', max_instances = 1 }]
        tenants = { a.guarantee.memory = '30g', b.guarantee.memory = '30g', c = {} }",
    );
    world.put("c", ranked("c", 0, 3, 3));
    world.put("a", ranked("a", 0, 1, 0));
    world.run_for(SECOND);
    world.put("b", ranked("b", 0, 1, 0));
    assert_eq!((world.counts(["a", "b", "c"]), world.count_events("preempted")), ([1, 1, 0], 1));
}

#[test]
fn a_run_that_waits_does_not_cost_its_cluster_its_guarantee() {
    let mut world = World::new(
        "instance_types = [{ name = 't', resources.memory = '60g', max_instances = 1 }]
        tenants = { a.guarantee.memory = '60g', b = {} }",
    );
    world.put("a", ranked("a", 0, 2, 2));
    world.submit_run(run_spec("r", Home::Shared("a".to_owned()), None, json!({}))).unwrap();
    world.put("b", ranked("b", 9, 2, 2));
    assert_eq!((world.counts(["a", "b"]), world.count_events("preempted")), ([2, 0], 0));
}

#[test]
fn a_run_is_not_started_in_capacity_that_is_about_to_be_taken() {
    let mut world = full_of(&[(1, 1), (1, 1)]);
    world.put("c1", ranked("low", 9, 1, 1));
    world.put("high", ranked("b", 5, 2, 2));
    let home = Home::Ephemeral(spec("e", ranked("low", 0, 0, 0)));
    world.submit_run(run_spec("r", home, None, json!({}))).unwrap();
    world.down("c1");
    assert_eq!((world.counts(["high"]), world.run("r").state), ([2], "queued".to_owned()));
}

/// `small` could take capacity from `rival`, lose it to `large`, which `rival` could take it from again.
#[test]
fn a_guarantee_is_first_for_its_tenants_higher_priorities() {
    let mut world = World::new("fleet.max_instances = 1\ntenants = { a.guarantee.memory = '30g', b = {} }");
    world.put("rival", ranked("b", 5, 2, 2));
    world.put("large", ranked("a", 1, 2, 2));
    world.put("small", ranked("a", 0, 1, 1));
    assert_eq!((world.counts(["rival", "large", "small"]), world.count_events("preempted")), ([2, 0, 0], 0));
    world.down("large");
    assert_eq!(world.counts(["rival", "small"]), [0, 1]);
}

/// Were `small` taken while its tenant is above the guarantee, and then `large`, it could take its capacity back.
#[test]
fn what_a_guarantee_covers_stays_even_while_its_tenant_has_more() {
    let mut world = World::new("fleet.max_instances = 2\ntenants = { a.guarantee.memory = '40g', b = {} }");
    world.put("large", owned("a", 1, 1, json!({"memory": "60g"})));
    world.put("small", owned("a", 1, 1, json!({"memory": "40g"})));
    world.run_for(SECOND);
    world.put("rival", ranked("b", 1, 4, 1));
    assert_eq!((world.counts(["small", "large", "rival"]), world.count_events("preempted")), ([1, 0, 2], 1));
}
