//! Tenants: their names, quotas, own instance types and bills.

use serde_json::json;

use crate::world::{
    Fate, MINUTE, SECOND, World, amount_of, assert_contains, config, framework, owned, ranked, workers,
};

const CAPPED: &str = "tenants.a.quota = { memory = '90g' }\ntenants.b = {}";

#[test]
fn a_quota_caps_a_tenant_and_is_named_by_what_waits_on_it() {
    let mut world = World::new(CAPPED);
    world.put("first", ranked("a", 0, 2, 2));
    world.put("second", ranked("a", 0, 2, 2));
    world.put("elastic", ranked("a", 0, 5, 0));
    world.put("other", ranked("b", 0, 9, 9));
    assert_eq!(world.counts(["first", "second", "elastic", "other"]), [2, 0, 1, 9]);
    assert_contains(&world.reason("second"), "tenant a has 90GiB in use of its quota of memory = 90GiB");
    assert_eq!(world.plan("more", ranked("a", 0, 1, 1), false).unwrap().reason.unwrap().code, "quota");

    world.down("elastic");
    world.down("first");
    assert_eq!(world.counts(["second"]), [2]);
    assert_eq!(amount_of(&world.tenant("a").used, "memory"), Some(60 << 10));
}

#[test]
fn what_could_never_fit_a_quota_is_refused() {
    let mut world = World::new(
        "instance_types = [{ name = 't', resources = { memory = '60g', gpus = 1 } }]
        tenants.a.quota = { memory = '90g', gpus = 0 }",
    );
    for (body, cause) in [(ranked("a", 0, 4, 4), "memory = 90GiB"), (owned("a", 1, 0, json!({"gpus": 1})), "gpus = 0")]
    {
        let refusal = world.apply("x", body, false).unwrap_err();
        assert_eq!(refusal.code, "never-fits");
        assert_contains(&refusal.message, &format!("a quota of {cause}"));
    }
}

#[test]
fn a_quota_is_not_passed_while_containers_are_still_stopping() {
    let mut world = World::new(CAPPED);
    world.put("old", ranked("a", 0, 3, 3));
    world.put("new", ranked("a", 0, 3, 3));
    world.wait("old", "running");
    world.fates.insert("unplace", Fate { there: 20 * SECOND, ..Fate::default() });
    world.down("old");
    assert_eq!(world.counts(["old", "new"]), [3, 0]);
    world.wait("new", "running");
    assert!(world.running("old").is_empty());
}

#[test]
fn a_mistyped_tenant_is_refused_and_a_cluster_keeps_its_own() {
    let mut world = World::new(CAPPED);
    assert_contains(&world.apply("x", ranked("typo", 0, 1, 1), false).unwrap_err().message, "[tenants.typo]");
    world.put("x", ranked("a", 0, 1, 1));
    assert_eq!(world.apply("x", ranked("b", 0, 1, 1), false).unwrap_err().code, "in-use");
    world.put("x", workers(2));
    assert_eq!(world.cluster("x").tenant, "a");
}

#[test]
fn types_that_are_set_aside_serve_their_tenant_alone() {
    let types = "instance_types = [
        { name = 'shared', resources.memory = '60g' },
        { name = 'theirs', resources.memory = '60g', tenant = 'a', max_instances = 1 },
    ]\n";
    for uses_shared in [false, true] {
        let mut world = World::new(&format!("{types}tenants.a.use_shared_types = {uses_shared}"));
        world.put("own", owned("a", 1, 1, json!({})));
        world.up("other", 3);
        world.put("own", owned("a", 3, 1, json!({})));
        assert_eq!(world.counts(["own", "other"]), [if uses_shared { 3 } else { 2 }, 3]);
        assert_eq!(world.layout("own").iter().any(|(name, _)| name == "shared"), uses_shared);
        assert!(world.layout("other").iter().all(|(name, _)| name == "shared"));
    }
}

#[test]
fn a_tenant_is_shown_only_its_own_and_inherits_nothing_with_a_name() {
    let mut world = World::new("instance_types = [{ name = 't', resources.memory = '60g', price = 2 }]");
    world.put("etl", ranked("a", 0, 2, 2));
    world.run_for(60 * MINUTE);
    world.down("etl");
    world.wait("etl", "stopped");
    world.put("etl", ranked("b", 0, 1, 1));
    world.put("web", ranked("a", 0, 1, 1));
    let spent = world.manager().list_tenants(world.now, None).into_iter().map(|tenant| tenant.spend.amount);
    assert_eq!(spent.collect::<Vec<_>>(), [2_000_000, 0]);

    let clusters = world.manager().list_clusters(Some("a"), None, 9);
    let containers = world.manager().list_containers(Some("a"), None, None, 9).unwrap();
    assert_eq!((clusters.len(), &*clusters[0].name, containers.len(), &*containers[0].cluster), (1, "web", 1, "web"));
    assert_eq!(world.manager().list_containers(Some("a"), Some("etl"), None, 9).unwrap_err().code, "not-found");
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    for (text, cause) in [
        ("tenants.a.weight = 0", "tenant a: weight"),
        ("tenants.a = { quota.cpus = 1, guarantee.cpus = 2 }", "above its quota"),
        ("tenants.a.guarantee.gpus = 1", "must name memory"),
        ("instance_types = [{ name = 't', resources.memory = '60g', tenant = 'a' }]", "no [tenants.a]"),
    ] {
        let mut world = World::default();
        world.config = config(text);
        assert_contains(&world.try_restart().unwrap_err().message, cause);
    }
}

#[test]
fn one_tenant_cannot_use_up_the_managers_own_limits() {
    let mut world = World::new("tenants = { a = {}, b = {} }");
    let large = |tenant: &str| json!({"tenant": tenant, "groups": [{"name": "w", "count": 0, "env": {"A": "a".repeat(256 << 20)}}]});
    assert_contains(&world.apply("huge", large("a"), false).unwrap_err().message, "tenant a can come to 256 MiB");
    world.put("other", owned("b", 0, 0, json!({})));

    let mut register = |number: u32, tenant| world.register(framework(&format!("{tenant}{number}"), tenant));
    (0..250).for_each(|number| register(number, "a").unwrap());
    assert_contains(&register(250, "a").unwrap_err().message, "tenant a can have 250 frameworks");
    register(0, "b").unwrap();
}
