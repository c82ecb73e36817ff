//! The limits of docs/reference/limits.md, from both sides.

use berth_tests::sandbox;
use berth_tests::sandbox::assert_contains;
use serde_json::{Value, json};

type Request = (&'static str, String, Value);
type OfSize = fn(usize) -> Request;

fn numbered<T: FromIterator<U>, U>(count: usize, item: impl Fn(String) -> U) -> T {
    (0..count).map(|number| item(format!("n{number}"))).collect()
}

fn cluster(groups: Value) -> Request {
    ("PUT", "clusters/a?replace=true".to_owned(), json!({"groups": groups}))
}

/// One that asks for no container.
fn group(field: &str, value: Value) -> Request {
    cluster(json!([{"name": "g", "count": 0, field: value}]))
}

/// It waits for ever, and at no cost.
fn job(field: &str, value: usize) -> Request {
    ("POST", "jobs".to_owned(), json!({"command": ["true"], "best_effort": true, field: value}))
}

fn sidecars(count: usize) -> Request {
    let sidecars: Vec<_> = numbered(count, |name| json!({"name": name, "sidecar_of": "g"}));
    cluster([json!({"name": "g", "count": 0})].into_iter().chain(sidecars).collect())
}

fn body_of(bytes: usize) -> Request {
    let padding = bytes - group("command", json!([""])).2.to_string().len();
    group("command", json!(["x".repeat(padding)]))
}

#[test]
fn a_request_at_a_limit_is_taken_and_one_past_it_is_told_the_limit() {
    let cases: [(usize, &str, OfSize); 14] = [
        (4 << 20, "larger than 4 MiB", body_of),
        (63, "up to 63", |length| ("PUT", format!("clusters/{}", "x".repeat(length)), group("count", json!(0)).2)),
        (63, "up to 63", |length| group("name", json!("x".repeat(length)))),
        (63, "up to 63", |length| ("POST", "tokens".to_owned(), json!({"name": "x".repeat(length), "role": "admin"}))),
        (1000, "1 to 1000 groups", |count| cluster(numbered(count, |name| json!({"name": name, "count": 0})))),
        (1_000_000, "1000000 containers", |max| group("autoscale", json!({"max": max, "metric": "m", "target": 1}))),
        (16, "16 sidecars", sidecars),
        (32, "can have 32", |count| group("ports", numbered(count, Value::from))),
        (63, "64 resources", |besides_memory| group("resources", numbered(besides_memory, |name| (name, 0)))),
        (253, "253 bytes", |length| group("resources", json!({"x".repeat(length): 0}))),
        (253, "253 bytes", |length| group("autoscale", json!({"max": 1, "metric": "x".repeat(length), "target": 1}))),
        (100_000, "1 to 100000", |tasks| job("tasks", tasks)),
        (100, "at most 100", |retries| job("retries", retries)),
        (1000, "1000", |limit| ("GET", format!("clusters?limit={limit}"), json!({}))),
    ];
    let mut sandbox = sandbox!(crate::SIM);
    sandbox.serve();
    for (limit, cause, request) in cases {
        let [at, past] = [limit, limit + 1].map(|size| {
            let (method, path, body) = request(size);
            sandbox.http(method, &format!("/v1/{path}"), &body.to_string())
        });
        assert_eq!(at.0, 200, "{cause}: {}", at.1["detail"]);
        assert!((400..500).contains(&past.0), "{cause}: {}", past.0);
        assert_contains(past.1["detail"].as_str().unwrap(), cause);
    }
}
