//! Two tenants that use the same names.

use super::*;

#[test]
fn whoever_reuses_a_name_gets_none_of_its_past() {
    let sandbox = serve(PROCESSES);
    let (red, blue) = (User::of(&sandbox, "rita", "red"), User::of(&sandbox, "bob", "blue"));
    let mut containers = Vec::new();
    for (user, word) in [(&red, "cherry"), (&blue, "plum")] {
        user.run(&["up", "etl", "--", "sh", "-c", &format!("echo {word}; sleep 600")]);
        eventually("its output", || user.run(&["logs", "etl"]).contains(word).then_some(()));
        containers.extend(user.list("/v1/containers", "id"));
        user.run(&["down", "etl"]);
    }

    for (user, tenant, own, other, word) in [(&red, "red", 0, 1, "cherry"), (&blue, "blue", 1, 0, "plum")] {
        assert_eq!(user.list("/v1/logs?cluster=etl", "container"), [&*containers[own]]);
        assert_contains(&user.run(&["logs", "etl"]), word);
        assert_eq!(user.http("GET", &format!("/v1/containers/{}/logs", containers[other]), "").0, 404);
        assert!(user.list(&format!("/v1/logs?container={}", containers[other]), "container").is_empty());
        for events in ["/v1/events", "/v1/events?cluster=etl&latest=true"] {
            assert_eq!(std::collections::BTreeSet::from_iter(user.list(events, "tenant")), [tenant.to_owned()].into());
        }
        let bill = user.get("/v1/cost");
        assert_eq!((&bill["clusters"][0]["tenant"], &bill["clusters"][1]), (&json!(tenant), &Value::Null));
        assert!(bill["total"]["spent"].as_f64() > Some(0.0) && bill["total"]["spent"] == bill["clusters"][0]["spent"]);
        assert_eq!(user.get("/v1/status")["price_per_hour"], 0.0, "the idle instance is not theirs");
    }
    assert_eq!(red.http("GET", "/v1/clusters/etl", "").0, 404);
    assert_eq!(sandbox.http("GET", "/v1/logs?cluster=etl", "").1["items"].as_array().unwrap().len(), 2);
}

#[test]
fn a_key_and_an_upload_are_one_tenants_own() {
    let sandbox = serve(PROCESSES);
    let (red, blue) = (User::of(&sandbox, "rita", "red"), User::of(&sandbox, "bob", "blue"));
    let run =
        json!({"name": "daily", "cluster": "job", "ephemeral": {}, "command": ["cat", "x"], "files": {"x": HELLO}});
    red.ok("PUT", &format!("/v1/uploads/{HELLO}"), "hello");
    red.ok("POST", "/v1/runs", &run);
    assert_eq!(red.get("/v1/runs/daily?wait=ended&timeout=60s")["state"], "succeeded");
    assert_eq!(red.get("/v1/runs/daily/logs")["text"], "hello");
    red.ok("POST", "/v1/runs", &run);

    assert_refused(blue.http("POST", "/v1/runs", &run), 409, "another tenant has a run named daily");
    assert_refused(sandbox.http("POST", "/v1/runs", &run.to_string()), 409, "another tenant");
    let own = with(run, json!({"name": "own", "cluster": "own"}));
    assert_refused(blue.http("POST", "/v1/runs", own), 422, "x has not been uploaded");

    red.ok("PUT", "/v1/clusters/etl", workers(0));
    let guest = json!({"cluster": "etl", "command": ["true"]});
    assert_refused(blue.http("POST", "/v1/runs", &guest), 404, "no cluster named");
    assert_refused(blue.http("POST", "/v1/runs", with(guest, json!({"ephemeral": {}}))), 409, "another tenant");
    assert_eq!(blue.http("GET", "/v1/containers?cluster=etl", "").0, 404);
    assert_eq!(blue.http("GET", "/v1/clusters/etl?wait=stopped&timeout=1h", "").0, 404);
    assert_eq!(blue.http("GET", "/v1/runs/daily?wait=queued&timeout=1h", "").0, 404);
}

#[test]
fn a_spark_secret_is_of_no_use_once_another_tenant_has_the_name() {
    let sandbox = serve(SIM);
    let (red, blue) = (User::of(&sandbox, "rita", "red"), User::of(&sandbox, "bob", "blue"));
    let spark = json!({"spark": {"workers": 1, "authenticate": true}});
    let secrets = [(&red, &blue), (&blue, &red)].map(|(user, other)| {
        user.ok("PUT", "/v1/clusters/etl", &spark);
        let secret = user.run(&["secret", "etl"]);
        assert_refused(other.http("GET", "/v1/clusters/etl/secret", ""), 404, "no cluster named");
        // It would be a changed template, if the admin's request got another secret.
        assert_eq!(sandbox.http("PUT", "/v1/clusters/etl", &spark.to_string()).0, 200);
        user.run(&["down", "etl"]);
        secret
    });
    assert_ne!(secrets[0], secrets[1]);
}

#[test]
fn a_run_is_not_repeated_on_another_tenants_cluster() {
    let sandbox = serve(SIM);
    let (red, blue) = (User::of(&sandbox, "rita", "red"), User::of(&sandbox, "bob", "blue"));
    red.ok("PUT", "/v1/clusters/etl", workers(0));
    red.ok("POST", "/v1/runs", json!({"name": "daily", "cluster": "etl", "command": ["true"]}));
    red.run(&["down", "etl"]);
    blue.ok("PUT", "/v1/clusters/etl", workers(0));
    assert_refused(sandbox.http("POST", "/v1/runs/daily/again", "{}"), 422, "is now another tenant's");
    assert!(blue.list("/v1/runs", "name").is_empty());
}
