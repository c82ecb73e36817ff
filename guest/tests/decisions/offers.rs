//! Frameworks that are offered capacity.

use berth_guest::wit::{Amount, Assignment, FrameworkSpec, Offer};
use serde_json::json;

use crate::world::{SECOND, World, amount_of, assignment, framework, transaction};

/// Frameworks that become active together, on a fleet of empty instances of 60 GiB.
fn market(settings: &str, instances: u32, frameworks: Vec<FrameworkSpec>) -> World {
    let mut world = World::new(settings);
    world.up_and_running("seed", 2 * instances);
    world.down("seed");
    world.wait("seed", "stopped");
    frameworks.iter().for_each(|spec| world.register(spec.clone()).unwrap());
    world.batch(|manager, now| {
        for spec in frameworks {
            manager.take_offers(now, &spec.name, None, 0).unwrap();
        }
    });
    world
}

fn gibibytes(offers: &[Offer]) -> Vec<u64> {
    offers.iter().map(|offer| amount_of(&offer.resources, "memory").unwrap() >> 10).collect()
}

/// Returns the outcome, or the code of the conflict.
fn accept(world: &mut World, framework: &str, offer: &Offer, memory: &str) -> String {
    let part = assignment(&format!("t{memory}"), &offer.instance.id, json!({"resources": {"memory": memory}}));
    let verdict = world
        .commit(transaction(framework, vec![Assignment { offer: Some(offer.id.clone()), ..part }]))
        .unwrap()
        .remove(0);
    verdict.conflict.map_or(verdict.outcome, |conflict| conflict.code)
}

#[test]
fn free_capacity_is_divided_by_tenants_weights_and_then_among_their_frameworks() {
    let frameworks = vec![framework("a1", "a"), framework("a2", "a"), framework("b", "b")];
    let mut world = market("tenants = { a.weight = 2, b.weight = 1 }", 12, frameworks);
    assert_eq!(["a1", "a2", "b"].map(|name| world.offers(name).len()), [4, 4, 4]);
}

#[test]
fn what_is_not_accepted_goes_to_the_framework_with_the_lower_share() {
    let mut world = market("", 1, vec![framework("a", "a"), framework("b", "b")]);
    let offer = world.offers("a").remove(0);
    assert_eq!(
        [("b", "10g"), ("a", "61g"), ("a", "20g")].map(|(name, size)| accept(&mut world, name, &offer, size)),
        ["offer-gone", "beyond-offer", "placed"]
    );
    assert_eq!((gibibytes(&world.offers("a")), gibibytes(&world.offers("b"))), (vec![], vec![40]));
    assert_eq!(
        [("a", "20g"), ("a", "1g")].map(|(name, size)| accept(&mut world, name, &offer, size)),
        ["already-placed", "offer-gone"]
    );
}

#[test]
fn a_declined_offer_stays_away_until_its_filter_ends_or_there_is_more() {
    let mut world = market("", 1, vec![framework("a", "a")]);
    world.up_and_running("own", 1);
    for more_comes_free in [false, true] {
        let offers = world.offers("a");
        assert_eq!(gibibytes(&offers), [30]);
        world.decline("a", &offers, 10 * SECOND);
        world.run_for(9 * SECOND);
        assert!(world.offers("a").is_empty());
        if more_comes_free {
            world.down("own");
        }
        world.run_for(if more_comes_free { 1 } else { SECOND });
    }
    assert_eq!(gibibytes(&world.offers("a")), [60]);
}

#[test]
fn an_offer_is_taken_back_when_berth_needs_the_capacity_and_never_causes_a_launch() {
    let mut world = market("", 1, vec![framework("a", "a")]);
    let offer = world.offers("a").remove(0);
    world.up_and_running("own", 1);
    assert_eq!((world.cloud.launched(), accept(&mut world, "a", &offer, "10g")), (1, "offer-gone".to_owned()));
    assert_eq!(gibibytes(&world.offers("a")), [30]);
}

#[test]
fn an_offer_expires_and_a_framework_that_has_gone_quiet_gets_no_more() {
    let mut world = market("", 2, vec![framework("quiet", "a"), framework("live", "b")]);
    world.run_for(29 * SECOND);
    let ignored = world.offers("live");
    world.run_for(2 * SECOND);
    let active: Vec<_> =
        world.manager().list_frameworks(None).iter().map(|known| (known.is_active, known.offers)).collect();
    assert_eq!(active, [(true, 1), (false, 0)]);
    assert_ne!(world.offers("live")[0].instance.id, ignored[0].instance.id);
}

#[test]
fn offers_keep_within_a_quota_and_above_a_minimum() {
    let minimum = vec![Amount { name: "memory".into(), value: 61 << 10 }];
    let frameworks = vec![framework("capped", "a"), FrameworkSpec { minimum, ..framework("picky", "b") }];
    let mut world = market("tenants = { a.quota.memory = '70g', b = {} }", 3, frameworks);
    assert_eq!((gibibytes(&world.offers("capped")), world.offers("picky").len()), (vec![60, 10], 0));
}

#[test]
fn a_framework_outlasts_a_crash_and_its_offers_do_not() {
    let mut world = market("", 1, vec![framework("a", "a")]);
    let offer = world.offers("a").remove(0);
    world.restart();
    assert!(world.offers("a").is_empty());
    assert_eq!((accept(&mut world, "a", &offer, "1g"), world.offers("a").len()), ("offer-gone".to_owned(), 1));
    assert_eq!(world.register(framework("a", "b")).unwrap_err().code, "in-use");
}

#[test]
fn what_the_warm_pool_needs_is_not_offered() {
    let mut world = market("fleet = { warm_instances = 2, max_instances = 2 }", 2, vec![framework("a", "a")]);
    assert!(world.offers("a").is_empty());
}

#[test]
fn frameworks_that_ignore_their_offers_do_not_keep_capacity_from_another() {
    let mut world = market("", 1, ["a", "b", "c"].map(|name| framework(name, name)).into());
    let mut has_its_turn = |_| {
        world.run_for(10 * SECOND);
        ["a", "b", "c"].map(|name| world.offers(name).len())[2] == 1
    };
    assert!((0..9).any(&mut has_its_turn));
}

#[test]
fn a_framework_that_unregisters_loses_its_offers_and_keeps_its_containers() {
    let mut world = market("", 1, vec![framework("a", "a")]);
    let offer = world.offers("a").remove(0);
    assert_eq!(accept(&mut world, "a", &offer, "20g"), "placed");
    world.register(framework("b", "b")).unwrap();
    assert_eq!((world.offers("a").len(), world.offers("b").len()), (1, 0));

    world.unregister("a").unwrap();
    assert_eq!(gibibytes(&world.offers("b")), [40]);
    world.restart();
    assert_eq!(world.unregister("a").unwrap_err().code, "not-found");
    world.wait_for_run("a.t20g", "running");
}
