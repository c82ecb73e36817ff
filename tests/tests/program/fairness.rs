//! Tenants that compete for a fleet, through the API and the command line.

use berth_tests::sandbox::{Sandbox, assert_contains};
use berth_tests::{eventually, sandbox};
use serde_json::{Value, json};

use crate::SIM;

fn put(sandbox: &Sandbox, name: &str, tenant: &str, groups: Value) {
    let body = json!({"tenant": tenant, "groups": groups}).to_string();
    let (status, answer) = sandbox.http("PUT", &format!("/v1/clusters/{name}"), &body);
    assert!((200..300).contains(&status), "{answer}");
}

fn items(sandbox: &Sandbox, list: &str) -> Vec<Value> {
    sandbox.http("GET", &format!("/v1/{list}"), "").1["items"].as_array().unwrap().clone()
}

/// What a command prints, with single spaces.
fn printed(sandbox: &Sandbox, line: &str) -> String {
    sandbox.run(&line.split(' ').collect::<Vec<_>>()).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_drf_papers_example_gives_three_and_two() {
    let mut sandbox = sandbox!(format!(
        "{SIM}
        instance_types = [{{ name = 'pool', resources = {{ memory = '18g', cpus = 9 }} }}]
        fleet.max_instances = 1
        tenants = {{ a = {{}}, b.quota.cpus = 8 }}"
    ));
    // Both must be waiting when the room comes free, or the first to ask would have all of it.
    printed(sandbox.serve(), "up holder --memory 18g --cpus 9 -- work");
    for (tenant, cpus, memory) in [("a", 1, "4g"), ("b", 3, "1g")] {
        let resources = json!({"cpus": cpus, "memory": memory});
        put(&sandbox, tenant, tenant, json!([{"name": "worker", "count": 10, "min_count": 1, "resources": resources}]));
    }
    assert_contains(&printed(&sandbox, "tenants"), "a 1 - 0.0% - - 0, and 1 queued 10 containers");
    sandbox.run(&["down", "holder"]);
    let counts = |key: &str| {
        ["a", "b"].map(|name| sandbox.http("GET", &format!("/v1/clusters/{name}"), "").1["groups"][0][key].take())
    };
    eventually("three and two", || (counts("running") == [3, 2]).then_some(()));
    assert_eq!(counts("placed"), [3, 2]);

    let table = printed(&sandbox, "tenants");
    assert_contains(&table, "TENANT WEIGHT USE SHARE DOMINANT QUOTA CLUSTERS WAITING");
    assert_contains(&table, "a 1 cpus 3, memory 12GiB 66.7% memory - 1 7 containers");
    assert_contains(&table, "b 1 cpus 6, memory 2GiB 66.7% cpus cpus 8 1 8 containers");
    assert_eq!(sandbox.json(&["tenants"])["items"][1]["dominant_resource"], "cpus");
}

#[test]
fn twelve_clusters_on_room_for_twelve_containers_run_as_four_whole_ones() {
    let mut sandbox = sandbox!(format!("{SIM}\nfleet.max_instances = 6\ncontainer.memory = '30g'"));
    let groups = json!([{"name": "master", "count": 1}, {"name": "worker", "count": 2, "after": "master"}]);
    let (sandbox, groups) = (&*sandbox.serve(), &groups);
    std::thread::scope(|scope| {
        for number in 0..12 {
            scope.spawn(move || put(sandbox, &format!("c{number}"), &format!("t{number}"), groups.clone()));
        }
    });
    let in_state = |state: &str| -> Vec<Value> {
        items(sandbox, "clusters").into_iter().filter(|cluster| cluster["state"] == state).collect()
    };
    for waiting in [8, 7] {
        let running = eventually("four clusters", || Some(in_state("running")).filter(|running| running.len() == 4));
        let (queued, containers) = (in_state("queued"), items(sandbox, "containers"));
        assert_eq!((queued.len(), containers.len()), (waiting, 12));
        for cluster in &running {
            assert_eq!(containers.iter().filter(|container| container["cluster"] == cluster["name"]).count(), 3);
        }
        queued.iter().for_each(|cluster| assert_contains(cluster["reason"].as_str().unwrap(), "max_instances"));
        sandbox.run(&["down", running[0]["name"].as_str().unwrap()]);
    }
}

#[test]
fn tenants_priorities_and_classes_show_only_once_they_are_used() {
    let mut sandbox =
        sandbox!(format!("{SIM}\ninstance_types = [{{ name = 't', resources.memory = '60g', price = 1 }}]"));
    printed(sandbox.serve(), "up plain -- work");
    let run = printed(&sandbox, "submit plain --no-wait --command work");
    for line in ["status", "status plain", "cost", "runs", &format!("runs {run}")] {
        let text = printed(&sandbox, line).to_lowercase();
        assert!(["tenant", "priority", "class", "limits"].iter().all(|word| !text.contains(word)), "{text}");
    }

    printed(&sandbox, "up etl --tenant ads --priority -2 --memory 1g --memory-limit 3g --cpus-limit 2 -- work");
    printed(&sandbox, "submit once --ephemeral --tenant web --priority 5 --key job --no-wait --command work");
    for (line, part) in [
        ("status", "etl ads -2 burstable running"),
        ("status", "once web 5"),
        ("status", "plain default 0 guaranteed running"),
        ("status etl", "It belongs to tenant ads. Its priority is -2."),
        ("status etl", "worker 1/1 burstable memory 1GiB"),
        ("status etl", "cpus 2, memory 3GiB"),
        ("cost", "etl ads"),
        ("runs", "job web once"),
        ("runs job", "Tenant: web"),
    ] {
        assert_contains(&printed(&sandbox, line), part);
    }
}

#[test]
fn a_plan_shows_its_victims() {
    let mut sandbox = sandbox!("provider.kind = 'sim'\nfleet.max_instances = 3\ncontainer.memory = '30g'");
    sandbox.serve().run(&["up", "low", "--count", "6", "--min-count", "1"]);
    let plan = sandbox.run(&["plan", "high", "--count", "4", "--priority", "9"]);
    assert!(plan.contains("Preempt: 4 containers of low") && !plan.contains("Wait"), "{plan}");
}
