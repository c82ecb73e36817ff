//! Outside schedulers that work on shared state.

use berth_guest::wit::{Assignment, Changes, Transaction};
use serde_json::json;

use crate::world::{MINUTE, SECOND, World, amount_of, assert_contains, assignment, framework, sized, transaction};

/// Two empty instances of 60 GiB, `node-1` and `node-2`.
fn two_instances(settings: &str) -> World {
    let mut world = World::new(settings);
    world.up_and_running("seed", 4);
    world.down("seed");
    world.wait("seed", "stopped");
    world
}

fn on(name: &str, instance: &str, memory: &str) -> Assignment {
    assignment(name, instance, json!({"resources": {"memory": memory}}))
}

/// Each one's outcome, or the code of its conflict.
fn outcomes(world: &mut World, transaction: Transaction) -> Vec<String> {
    let verdicts = world.commit(transaction).unwrap();
    verdicts.into_iter().map(|verdict| verdict.conflict.map_or(verdict.outcome, |conflict| conflict.code)).collect()
}

fn changes(world: &mut World, since: Option<&Changes>, limit: u32) -> Changes {
    world.manager_mut().read_changes(None, since.map(|changes| &*changes.version), limit).unwrap()
}

#[test]
fn a_snapshot_comes_in_pages_and_is_followed_by_only_what_has_changed() {
    let mut world = two_instances("");
    let first = changes(&mut world, None, 1);
    let second = changes(&mut world, Some(&first), 1);
    assert_eq!(
        [&first, &second].map(|page| (page.is_reset, page.instances.len(), page.has_more)),
        [(true, 1, true), (false, 1, false)]
    );
    assert!(changes(&mut world, Some(&second), 9).instances.is_empty());

    world.commit(transaction("s", vec![on("a", "node-2", "10g")])).unwrap();
    world.release("node-1", false).unwrap();
    world.run_for(SECOND);
    let news = changes(&mut world, Some(&second), 9);
    let free: Vec<_> =
        news.instances.iter().map(|instance| (&*instance.id, amount_of(&instance.free, "memory"))).collect();
    assert_eq!((free, &news.removed), (vec![("node-2", Some(50 << 10))], &vec!["node-1".to_owned()]));

    world.restart();
    let afresh = changes(&mut world, Some(&news), 9);
    assert_eq!((afresh.is_reset, afresh.instances.len(), afresh.removed.len()), (true, 1, 0));
}

#[test]
fn a_change_to_an_instance_is_no_conflict_but_overcommitting_it_is() {
    let mut world = two_instances("");
    world.commit(transaction("rival", vec![on("a", "node-1", "30g")])).unwrap();
    let wanted =
        vec![on("a", "node-1", "20g"), on("b", "node-1", "20g"), on("c", "node-2", "60g"), on("d", "node-9", "1g")];
    let verdicts = world.commit(transaction("s", wanted)).unwrap();
    assert_eq!(
        verdicts.iter().map(|verdict| &*verdict.outcome).collect::<Vec<_>>(),
        ["placed", "conflict", "placed", "conflict"]
    );
    assert_contains(
        &verdicts[1].conflict.as_ref().unwrap().message,
        "memory = 20GiB, and instance node-1 has 10GiB left",
    );
    world.wait_for_run("s.c", "running");
    assert_eq!((world.cloud.launched(), world.clusters().len()), (2, 1));
}

#[test]
fn an_atomic_transaction_places_all_or_nothing() {
    let mut world = two_instances("");
    let atomic = |second| Transaction {
        is_atomic: true,
        ..transaction("s", vec![on("a", "node-1", "40g"), on("b", second, "40g")])
    };
    assert_eq!(
        (outcomes(&mut world, atomic("node-1")), world.containers().len()),
        (vec!["aborted".into(), "overcommit".into()], 0)
    );
    assert_eq!(outcomes(&mut world, atomic("node-2")), ["placed", "placed"]);
}

#[test]
fn a_repeated_commit_places_nothing_twice_even_after_a_crash_or_the_containers_end() {
    let mut world = two_instances("");
    let same = || transaction("s", vec![on("a", "node-1", "10g")]);
    world.commit(same()).unwrap();
    world.restart();
    assert_eq!(outcomes(&mut world, same()), ["already-placed"]);
    let container = world.wait_for_run("s.a", "running").container.unwrap();
    world.kill(&container, 0, true);
    world.wait_for_run("s.a", "succeeded");
    assert_eq!((outcomes(&mut world, same()), world.containers().len()), (vec!["already-placed".into()], 0));
    assert_eq!(outcomes(&mut world, Transaction { tenant: Some("other".into()), ..same() }), ["name-taken"]);
}

#[test]
fn constraints_quotas_and_closed_instances_are_conflicts() {
    let mut world = two_instances("tenants.a.quota.memory = '15g'");
    world.drain("node-2").unwrap();
    let picky = assignment("p", "node-1", json!({"placement": {"require": {"disk": "ssd"}}}));
    let wanted = vec![picky, on("q", "node-2", "1g"), on("r", "node-1", "10g"), on("s", "node-1", "10g")];
    let found = outcomes(&mut world, Transaction { tenant: Some("a".into()), ..transaction("s", wanted) });
    assert_eq!(found, ["constraint", "closed", "placed", "quota"]);
}

#[test]
fn a_placement_stays_where_it_was_put_or_fails_and_never_causes_a_launch() {
    let mut world = two_instances("");
    world.cloud.behaviour.boot_time = 5 * MINUTE;
    world.put("a", sized(3, "50g"));
    world.commit(transaction("s", vec![on("a", "node-3", "10g")])).unwrap();
    world.run_for(MINUTE);
    assert_eq!(world.run("s.a").state, "queued");

    world.down("a");
    world.drain("node-3").unwrap();
    assert_eq!(world.wait_for_run("s.a", "failed").reason.unwrap().code, "room-lost");
    assert_eq!(world.cloud.launched(), 3);
}

#[test]
fn a_malformed_transaction_places_nothing() {
    let mut world = two_instances("");
    let spread = assignment("b", "node-1", json!({"placement": {"spread": true}}));
    for (scheduler, second, cause) in [
        ("s", on("a", "node-2", "1g"), "two placements"),
        ("s", spread, "placement 1"),
        ("s.t", on("b", "node-1", "1g"), "no dots"),
    ] {
        let refusal = world.commit(transaction(scheduler, vec![on("a", "node-1", "1g"), second])).unwrap_err();
        assert_contains(&refusal.message, cause);
    }
    assert!(world.containers().is_empty());
}

#[test]
fn a_framework_can_neither_take_nor_lock_another_tenants_scheduler() {
    let mut world = World::new("fleet.warm_instances = 1\ntenants = { a = {}, b = {} }");
    world.run_for(SECOND);
    let place = |scheduler: &str, offer| Transaction {
        tenant: Some("a".into()),
        ..transaction(
            scheduler,
            vec![Assignment { offer, ..assignment("x", "node-1", json!({"resources": {"memory": "1g"}})) }],
        )
    };
    assert_eq!(outcomes(&mut world, place("busy", None)), ["placed"]);
    assert_eq!(world.register(framework("busy", "b")).unwrap_err().code, "in-use");

    world.register(framework("idle", "b")).unwrap();
    world.offers("idle");
    world.run_for(SECOND);
    let offer = world.offers("idle").remove(0).id;
    assert_eq!(outcomes(&mut world, place("idle", Some(offer))), ["offer-gone"]);
    assert_eq!(outcomes(&mut world, place("idle", None)), ["placed"]);
    assert_eq!(world.manager().list_frameworks(None)[0].used, []);

    let refusal = world.manager_mut().read_changes(Some("c"), None, 1).unwrap_err();
    assert!(refusal.message.contains("tenant"), "{refusal:?}");
}
