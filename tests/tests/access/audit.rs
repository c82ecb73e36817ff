//! Who did what.

use super::*;

fn deeds(sandbox: &Sandbox) -> Vec<String> {
    let events = sandbox.http("GET", "/v1/events", "").1["items"].take();
    let deed = |event: &Value| {
        let (actor, message) = (event["actor"].as_str()?, event["message"].as_str()?);
        assert!(message.starts_with(actor) && event["code"].as_str()?.starts_with("command-"), "{event}");
        Some(message.to_owned())
    };
    events.as_array().unwrap().iter().filter_map(deed).collect()
}

#[test]
fn a_change_of_only_the_idle_limit_is_recorded() {
    let sandbox = serve(SIM);
    let rita = User::of(&sandbox, "rita", "red");
    let mut spec = workers(0);
    spec["groups"][0]["autoscale"] = json!({"min": 0, "max": 2, "metric": "queue", "target": 1});
    for limit in ["1h", "1h", "2h", "2h"] {
        spec["stop_after_idle"] = json!(limit);
        rita.ok("PUT", "/v1/clusters/etl", &spec);
    }
    assert_eq!(deeds(&sandbox)[1..], ["rita created cluster etl", "rita changed cluster etl"]);
}

#[test]
fn each_change_is_recorded_once_under_its_tokens_name_and_survives_a_crash() {
    let mut sandbox = serve(SIM);
    sandbox.run(&["up", "alone", "--", "true"]);
    assert!(deeds(&sandbox).is_empty(), "a single user is not told about themselves");

    let rita = User::of(&sandbox, "rita", "red");
    let other_command =
        json!({"groups": [{"name": "worker", "count": 0, "resources": {"memory": "64m"}, "command": ["x"]}]});
    for (method, path, body) in [
        ("PUT", "/v1/clusters/etl", workers(0)),
        // This shows nowhere in the cluster's state.
        ("PUT", "/v1/clusters/etl", other_command),
        ("PATCH", "/v1/clusters/etl/groups/worker", json!({"count": 2})),
        ("POST", "/v1/runs", json!({"name": "daily", "cluster": "etl", "command": ["true"]})),
        ("DELETE", "/v1/runs/daily", json!({})),
        ("DELETE", "/v1/clusters/etl", json!({})),
    ] {
        (0..3).for_each(|_| _ = rita.ok(method, path, &body));
    }
    assert_eq!(rita.http("PUT", "/v1/clusters/alone", workers(1)).0, 409);
    assert_eq!(rita.http("PUT", "/v1/clusters/bad", json!({"groups": []})).0, 422);
    assert_eq!(rita.list("/v1/events", "actor"), ["rita"; 6]);
    sandbox.run(&["instances", "drain", "node-1"]);
    sandbox.run(&["tokens", "revoke", "rita"]);

    sandbox.kill_server().serve();
    let expected = [
        "admin created the tenant token rita for tenant red",
        "rita created cluster etl",
        "rita changed cluster etl",
        "rita resized group worker of cluster etl to 2",
        "rita submitted run daily to cluster etl",
        "rita cancelled run daily",
        "rita stopped cluster etl",
        "admin drained instance node-1",
        "admin revoked the token rita",
    ];
    assert_eq!(deeds(&sandbox), expected);
}
