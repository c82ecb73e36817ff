//! The HTTP API.

use berth_tests::sandbox;
use berth_tests::sandbox::{assert_contains, http};
use serde_json::json;

use crate::SIM;

const ONE: &str = r#"{"groups": [{"name": "w", "count": 1}]}"#;

#[test]
fn everything_but_healthz_needs_the_token() {
    let mut sandbox = sandbox!(SIM);
    let url = sandbox.serve().url();
    assert_eq!(http("GET", &format!("{url}/healthz"), "", "").0, 200);
    for (method, path) in [
        ("GET", "status"),
        ("POST", "stop"),
        ("GET", "clusters"),
        ("GET", "clusters/a"),
        ("PUT", "clusters/a"),
        ("DELETE", "clusters/a"),
        ("PATCH", "clusters/a/groups/w"),
        ("GET", "containers"),
        ("GET", "containers/c/logs"),
        ("GET", "instances"),
        ("GET", "events"),
        ("GET", "no-such-route"),
    ] {
        for token in ["", "wrong"] {
            assert_eq!(http(method, &format!("{url}/v1/{path}"), token, ONE).0, 401, "{method} {path}");
        }
    }
}

#[test]
fn a_bad_request_gets_a_problem_that_names_the_cause_and_changes_nothing() {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve();
    let group = |fields: &str| format!(r#"{{"groups": [{{"name": "w", {fields}}}]}}"#);
    for (method, path, body, status, cause) in [
        (
            "PUT",
            "clusters/a",
            group(r#""count": 1, "resources": {"memory": 30}"#),
            422,
            "groups[0].resources.memory: the size 30 has no unit",
        ),
        ("PUT", "clusters/a", group(r#""count": 1, "resources": {"memory": "61g"}"#), 422, "60GiB"),
        ("PUT", "clusters/a", group(r#""count": 1, "resources": {"memory": "0g"}"#), 422, "at least 1MiB"),
        ("PUT", "clusters/a", group(r#""count": 1, "cuont": 2"#), 422, "unknown field `cuont`"),
        ("PUT", "clusters/a", group(r#""count": -1"#), 422, "groups[0].count"),
        ("PUT", "clusters/a", group(r#""count": 1000001"#), 422, "1000000"),
        ("PUT", "clusters/a", "{}".into(), 422, "groups"),
        ("PUT", "clusters/a", "{\"groups\": [".into(), 400, "not valid JSON"),
        ("PUT", "clusters/a", format!("{ONE} x"), 400, "not valid JSON"),
        ("PUT", "clusters/a", " ".repeat((4 << 20) + 1), 413, "4 MiB"),
        ("PUT", "clusters/..%2Fx", ONE.into(), 422, "\"../x\" is not a valid cluster name"),
        ("PUT", "clusters/%FF", ONE.into(), 400, "UTF-8"),
        ("PUT", "clusters/a?replce=true", ONE.into(), 400, "replce"),
        ("POST", "clusters/a", ONE.into(), 405, "does not take POST"),
        ("GET", "clusters/a", String::new(), 404, "no cluster named"),
        ("DELETE", "clusters/a", String::new(), 404, "no cluster named"),
        ("GET", "clusters/a?wait=up", String::new(), 400, "running"),
        ("GET", "clusters/a?wait=running&timeout=5", String::new(), 400, "unit"),
        ("GET", "instances?cursor=x", String::new(), 422, "cursor"),
        ("GET", "instances?cluster=a", String::new(), 400, "cluster"),
        ("GET", "events?limit=0", String::new(), 400, "limit"),
    ] {
        let (answered, problem) = sandbox.http(method, &format!("/v1/{path}"), &body);
        assert_eq!((answered, &problem["status"]), (status, &json!(status)), "{path}: {problem}");
        assert_contains(problem["detail"].as_str().unwrap(), cause);
    }
    assert_eq!(sandbox.http("GET", "/v1/events", "").1, json!({"items": [], "next": null}));
}

#[test]
fn a_wait_answers_at_the_state_or_at_the_timeout() {
    let mut sandbox = sandbox!("provider = { kind = 'sim', boot_time = '300ms' }");
    assert_eq!(sandbox.serve().http("PUT", "/v1/clusters/a", ONE).1["state"], "starting");
    for query in ["wait=running&timeout=50s", "wait=stopped&timeout=10ms"] {
        let (status, cluster) = sandbox.http("GET", &format!("/v1/clusters/a?{query}"), "");
        assert_eq!((status, &cluster["state"], &cluster["groups"][0]["running"]), (200, &json!("running"), &json!(1)));
    }
}

#[test]
fn paging_gives_every_item_once() {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve();
    for name in ["a", "b", "c"] {
        sandbox.run(&["up", name, "--count", "4", "--memory", "30g"]);
    }
    for (list, count) in
        [("clusters?", 3), ("instances?", 6), ("containers?", 12), ("containers?cluster=b&", 4), ("events?", 9)]
    {
        let (mut paged, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(at) = cursor {
            let page = sandbox.http("GET", &format!("/v1/{list}limit=2&cursor={at}"), "").1;
            paged.extend(page["items"].as_array().unwrap().clone());
            cursor = page["next"].as_str().map(str::to_owned);
        }
        assert_eq!(paged.len(), count, "{list}");
        assert_eq!(json!(paged), sandbox.http("GET", &format!("/v1/{list}"), "").1["items"]);
    }
}
