//! Every route, with every kind of token.

use std::collections::BTreeSet;

use super::*;

const OK: u16 = 200;
/// The role may not.
const NO: u16 = 403;
/// Another tenant's name reads as one that does not exist, or cannot be had.
const HID: u16 = 404;
const TAKEN: u16 = 409;

const CLUSTER: &str = r#"{"groups": [{"name": "web", "count": 1, "ports": ["http"], "command": ["sleep", "600"],
    "autoscale": {"min": 1, "max": 2, "metric": "queue", "target": 5}}]}"#;
const RUN: &str = r#"{"name": "red-run", "cluster": "red-app", "command": ["echo", "red-output"]}"#;
const TRANSACTION: &str = r#"{"scheduler": "red-app", "placements": []}"#;
const SCHEDULE: &str = r#"{"cron": "0 0 29 2 *", "job": {"tenant": "red", "command": ["sleep", "600"]}}"#;
const JOB: &str = r#"{"name": "red-job", "command": ["echo", "red-output"]}"#;

/// The statuses for: an admin; tenant red, whose names the paths hold; tenant blue; and read-only tokens for all
/// tenants, for red and for blue. A status such as 400 shows that the caller got past the checks, to the thing itself.
#[rustfmt::skip]
const ROWS: &[(&str, &str, &str, [u16; 6])] = &[
    ("POST",   "/v1/tickets",                          "",                [OK, OK, OK, OK, OK, OK]),
    // It takes a ticket in place of a token; `tickets` has real ones.
    ("POST",   "/v1/tickets/redeem",                   "",                [400, 400, 400, 400, 400, 400]),
    ("GET",    "/healthz",                             "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/status",                           "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/openapi.json",                     "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/tenants",                          "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/events",                           "",                [OK, OK, OK, OK, OK, OK]),
    // With a bad cursor, or it would never end; `events` reads it.
    ("GET",    "/v1/events/stream",                    "",                [400; 6]),
    ("GET",    "/v1/cost",                             "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/cost/history",                     "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/queue",                            "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/clusters",                         "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/containers",                       "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/runs",                             "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/logs",                             "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/clusters/{name}",                  "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/clusters/{name}/groups/{group}/endpoints", "",        [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/discovery/prometheus",             "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/discovery/traefik",                "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/explain/{name}",                   "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/containers/{id}",                  "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/containers/{id}/logs",             "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/runs/{name}",                      "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/runs/{name}/logs",                 "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/jobs",                             "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/jobs/{name}",                      "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/jobs/{name}/tasks",                "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/v1/jobs/{name}/tasks/{index}/logs",   "",                [OK, OK, HID, OK, OK, HID]),
    // The admin names no tenant, and so asks for the default one.
    ("POST",   "/v1/jobs",                             JOB,               [TAKEN, OK, TAKEN, NO, NO, NO]),
    ("DELETE", "/v1/jobs/{name}",                      "",                [OK, OK, HID, NO, NO, NO]),
    ("GET",    "/v1/containers/{id}/ports/{port}",     "",                [400, 400, HID, NO, NO, NO]),
    ("POST",   "/v1/containers/{id}/exec",             r#"{"command": ["true"]}"#, [400, 400, HID, NO, NO, NO]),
    // This cluster has none; `isolation` reads one that has.
    ("GET",    "/v1/clusters/{name}/secret",           "",                [404, 404, HID, NO, NO, NO]),
    ("GET",    "/v1/clusters/{name}/settings",         "",                [404, 404, HID, NO, NO, NO]),
    // Neither is Spark's; the suite `spark` opens real ones.
    ("GET",    "/v1/clusters/{name}/connect",          "",                [404, 404, HID, NO, NO, NO]),
    ("POST",   "/v1/clusters/{name}/ui",               "",                [422, 422, HID, NO, NO, NO]),
    ("POST",   "/v1/runs/{name}/ui",                   "",                [422, 422, HID, NO, NO, NO]),
    ("GET",    "/v1/uploads/{sha256}",                 "",                [HID, OK, HID, NO, NO, NO]),
    ("PUT",    "/v1/uploads/{sha256}",                 "hello",           [OK, OK, OK, NO, NO, NO]),
    ("POST",   "/v1/plan",                             "NAMED",           [OK, OK, TAKEN, NO, NO, NO]),
    ("PUT",    "/v1/clusters/{name}",                  CLUSTER,           [OK, OK, TAKEN, NO, NO, NO]),
    ("PATCH",  "/v1/clusters/{name}/groups/{group}",   r#"{"count": 1}"#, [OK, OK, HID, NO, NO, NO]),
    ("PUT",    "/v1/clusters/{name}/metrics/{metric}", r#"{"value": 1}"#, [OK, OK, HID, NO, NO, NO]),
    ("POST",   "/v1/runs",                             RUN,               [OK, OK, TAKEN, NO, NO, NO]),
    ("POST",   "/v1/clusters/{name}/groups/{group}/plan", r#"{"count": 1}"#, [OK, OK, HID, NO, NO, NO]),
    ("GET",    "/v1/runs/{name}/again",                "",                [OK, OK, HID, NO, NO, NO]),
    ("POST",   "/v1/runs/{name}/again",                "{}",              [OK, OK, HID, NO, NO, NO]),
    ("GET",    "/v1/jobs/{name}/again",                "",                [OK, OK, HID, NO, NO, NO]),
    ("POST",   "/v1/jobs/{name}/again",                "{}",              [OK, OK, HID, NO, NO, NO]),
    ("GET",    "/v1/schedules/{name}/trigger",         "",                [OK, OK, HID, NO, NO, NO]),
    ("GET",    "/v1/schedules",                        "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/schedules/{name}",                 "",                [OK, OK, HID, OK, OK, HID]),
    ("PUT",    "/v1/schedules/{name}",                 SCHEDULE,          [OK, OK, NO, NO, NO, NO]),
    ("PUT",    "/v1/schedules/{name}/pause",           "",                [OK, OK, HID, NO, NO, NO]),
    ("DELETE", "/v1/schedules/{name}/pause",           "",                [OK, OK, HID, NO, NO, NO]),
    // Red's job is at work by the admin's turn.
    ("POST",   "/v1/schedules/{name}/trigger",         "",                [TAKEN, OK, HID, NO, NO, NO]),
    ("DELETE", "/v1/schedules/{name}",                 "",                [404, OK, HID, NO, NO, NO]),
    ("GET",    "/livy/{name}/batches",                 "",                [OK, OK, OK, OK, OK, OK]),
    // This is no Spark cluster; the suite `clients` has one.
    ("POST",   "/livy/{name}/batches",                 r#"{"file": "a.py"}"#, [422, 422, HID, NO, NO, NO]),
    ("GET",    "/livy/{name}/batches/{batch}",         "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/livy/{name}/batches/{batch}/state",   "",                [OK, OK, HID, OK, OK, HID]),
    ("GET",    "/livy/{name}/batches/{batch}/log",     "",                [OK, OK, HID, OK, OK, HID]),
    ("DELETE", "/livy/{name}/batches/{batch}",         "",                [OK, OK, HID, NO, NO, NO]),
    ("GET",    "/v1/history",                          "",                [OK, OK, OK, OK, OK, OK]),
    ("POST",   "/v1/history",                          r#"{"tenant": "red", "runs": []}"#, [OK, OK, NO, NO, NO, NO]),
    // Each asks about its own tenant's, and none has any; `history` has some.
    ("GET",    "/v1/recommend/{workload}",             "",                [OK, OK, OK, OK, OK, OK]),
    ("DELETE", "/v1/history/{workload}",               "",                [404, 404, 404, NO, NO, NO]),
    ("DELETE", "/v1/runs/{name}",                      "",                [OK, OK, HID, NO, NO, NO]),
    ("DELETE", "/v1/clusters/{name}",                  "",                [OK, OK, HID, NO, NO, NO]),
    ("GET",    "/v1/snapshot",                         "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/frameworks",                       "",                [OK, OK, OK, OK, OK, OK]),
    ("GET",    "/v1/frameworks/{name}",                "",                [OK, OK, HID, OK, OK, HID]),
    ("PUT",    "/v1/frameworks/{name}",                "{}",              [OK, OK, TAKEN, NO, NO, NO]),
    ("GET",    "/v1/frameworks/{name}/offers",         "",                [OK, OK, HID, NO, NO, NO]),
    ("POST",   "/v1/frameworks/{name}/decline",        r#"{"offers": []}"#, [OK, OK, HID, NO, NO, NO]),
    // Blue places as a scheduler of its own, whoever has registered the name.
    ("POST",   "/v1/transactions",                     TRANSACTION,       [OK, OK, OK, NO, NO, NO]),
    // Red has removed it by the admin's turn.
    ("DELETE", "/v1/frameworks/{name}",                "",                [404, OK, HID, NO, NO, NO]),
    ("GET",    "/metrics",                             "",                [OK, NO, NO, OK, NO, NO]),
    ("GET",    "/v1/instances",                        "",                [OK, NO, NO, OK, NO, NO]),
    ("GET",    "/v1/consolidation",                    "",                [OK, NO, NO, OK, NO, NO]),
    ("GET",    "/v1/machines",                         "",                [OK, NO, NO, OK, NO, NO]),
    ("PUT",    "/v1/machines/{name}",                  "",                [400, NO, NO, NO, NO, NO]),
    ("DELETE", "/v1/machines/{name}",                  "",                [409, NO, NO, NO, NO, NO]),
    ("GET",    "/v1/instances/{id}",                   "",                [OK, NO, NO, OK, NO, NO]),
    ("PUT",    "/v1/instances/{id}/drain",             "",                [OK, NO, NO, NO, NO, NO]),
    ("DELETE", "/v1/instances/{id}/drain",             "",                [OK, NO, NO, NO, NO, NO]),
    ("DELETE", "/v1/instances/{id}",                   "",                [OK, NO, NO, NO, NO, NO]),
    ("POST",   "/v1/instances/{id}/interrupt",         "",                [404, NO, NO, NO, NO, NO]),
    ("POST",   "/v1/consolidation",                    "",                [OK, NO, NO, NO, NO, NO]),
    ("POST",   "/v1/resume",                           "",                [OK, NO, NO, NO, NO, NO]),
    ("POST",   "/v1/launches/resume",                  "",                [OK, NO, NO, NO, NO, NO]),
    ("GET",    "/v1/tokens",                           "",                [OK, NO, NO, NO, NO, NO]),
    ("POST",   "/v1/tokens",                           r#"{"name": "new", "tenant": "red"}"#, [OK, NO, NO, NO, NO, NO]),
    ("DELETE", "/v1/tokens/{name}",                    "",                [OK, NO, NO, NO, NO, NO]),
    ("POST",   "/v1/stop",                             "",                [202, NO, NO, NO, NO, NO]),
];

const WITHOUT_TOKEN: [&str; 2] = ["/v1/tickets/redeem", "/healthz"];

/// The lists in which whoever sees red must find it. Nobody else may, in any answer.
const LISTS: &[&str] = &[
    "discovery/prometheus",
    "discovery/traefik",
    "tenants",
    "events",
    "cost",
    "clusters",
    "containers",
    "runs",
    "jobs",
    "schedules",
    "logs",
    "frameworks",
];

#[test]
fn every_route_has_a_row() {
    let rows: BTreeSet<_> = ROWS.iter().map(|(method, path, ..)| (*method, *path)).collect();
    let routes = BTreeSet::from_iter(berth_host::internals::routes());
    assert_eq!(Vec::from_iter(routes.symmetric_difference(&rows)), [] as [&(&str, &str); 0]);
}

#[test]
fn every_route_answers_every_role_as_its_row_says() {
    let sandbox = serve(PROCESSES);
    let reader = |name, flags: &[&str]| User::new(&sandbox, name, &[&["--role", "read-only"], flags].concat());
    let users = [
        User::new(&sandbox, "ops", &["--role", "admin"]),
        User::of(&sandbox, "rita", "red"),
        User::of(&sandbox, "bob", "blue"),
        reader("watcher", &[]),
        reader("red-watcher", &["--tenant", "red"]),
        reader("blue-watcher", &["--tenant", "blue"]),
    ];
    let revoked = User::new(&sandbox, "former", &["--role", "admin"]);
    sandbox.run(&["tokens", "revoke", "former"]);

    let red = &users[1];
    red.ok("PUT", "/v1/clusters/red-app", CLUSTER);
    red.get("/v1/clusters/red-app?wait=running&timeout=60s");
    red.ok("PUT", &format!("/v1/uploads/{HELLO}"), "hello");
    red.ok("POST", "/v1/runs", RUN);
    red.ok("PUT", "/v1/frameworks/red-app", "{}");
    assert_eq!(red.get("/v1/runs/red-run?wait=ended&timeout=60s")["state"], "succeeded");
    red.ok("POST", "/v1/runs", RUN.replace("red-run", "livy-7"));
    red.get("/v1/runs/livy-7?wait=ended&timeout=60s");
    red.ok("PUT", "/v1/schedules/red-app", SCHEDULE);
    red.ok("POST", "/v1/jobs", JOB);
    assert_eq!(red.get("/v1/jobs/red-job?wait=ended&timeout=60s")["state"], "succeeded");
    let container = red.list("/v1/containers", "id").remove(0);
    let named = with(CLUSTER.parse().unwrap(), json!({"name": "red-app"})).to_string();
    let document = red.get("/v1/openapi.json");

    for (method, route, body, statuses) in ROWS {
        let documented = &document["paths"][route][method.to_lowercase()]["responses"];
        assert!(statuses.iter().all(|status| documented[status.to_string()].is_object()), "{method} {route}");
        let path = fill(route, &container);
        let body = if *body == "NAMED" { &named } else { *body };
        let url = sandbox.url() + &path;
        for token in [None, Some(""), Some("wrong"), Some(&*revoked.token)] {
            let expected = if WITHOUT_TOKEN.contains(route) { statuses[0] } else { 401 };
            assert_eq!(status_with(method, &url, token), expected, "{method} {route} with {token:?}");
        }
        for other in ["GET", "PUT", "POST", "PATCH", "DELETE", "OPTIONS"] {
            if !ROWS.iter().any(|row| (row.0, row.1) == (other, *route)) {
                assert_eq!(users[0].http(other, &path, "").0, 405, "{other} {route} has no row");
            }
        }
        // The admin last, since only its changes may have an effect on the others.
        for (number, (user, expected)) in users.iter().zip(statuses).enumerate().rev() {
            let (status, answer) = user.http(method, &path, body);
            assert_eq!(status, *expected, "{method} {route} as user {number}: {answer}");
            if *method == "GET" {
                assert_eq!(user.http("HEAD", &path, "").0, status, "HEAD {route} as user {number}");
            }
            let (is_blue, names_red) =
                (matches!(number, 2 | 5), answer.to_string().contains("\"red") && !route.contains("openapi"));
            if status == OK && (is_blue || LISTS.contains(&route.trim_start_matches("/v1/"))) {
                assert_eq!(names_red, !is_blue, "{method} {route} as user {number}: {answer}");
            }
            if status == HID && is_blue {
                let misspell = |text: &str| text.replace("red-", "rot-").replace(&container, "rot-1-x");
                let missing = user.http(method, &misspell(&path), body).1;
                assert_eq!(misspell(&answer.to_string()), missing.to_string(), "it tells that the name exists");
            }
        }
        if (*method, *route) == ("POST", "/v1/schedules/{name}/trigger") {
            let job = format!("/v1/jobs/{}", red.get("/v1/schedules/red-app")["last"].as_str().unwrap());
            red.ok("DELETE", &job, "");
            red.get(&format!("{job}?wait=ended&timeout=60s"));
        }
        if (*method, *route) == ("DELETE", "/v1/clusters/{name}") {
            red.get("/v1/clusters/red-app?wait=stopped&timeout=60s");
        }
        if (*method, *route) == ("DELETE", "/v1/instances/{id}") {
            eventually("the instance to go", || users[0].list("/v1/instances", "id").is_empty().then_some(()));
        }
    }
}

fn fill(route: &str, container: &str) -> String {
    let name = match route.split('/').nth(2).unwrap_or_default() {
        "runs" => "red-run",
        "jobs" => "red-job",
        "tokens" => "new",
        _ => "red-app",
    };
    let id = if route.starts_with("/v1/instances") { "node-1" } else { container };
    let values = [
        ("name", name),
        ("workload", "etl"),
        ("id", id),
        ("group", "web"),
        ("port", "http"),
        ("metric", "queue"),
        ("sha256", HELLO),
        ("index", "0"),
        ("batch", "7"),
    ];
    values.iter().fold(route.replace("/stream", "/stream?cursor=x"), |path, (key, value)| {
        path.replace(&format!("{{{key}}}"), value)
    })
}

fn status_with(method: &str, url: &str, token: Option<&str>) -> u16 {
    let Some(token) = token else {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let request =
            berth_host::internals::http::direct_client().build().unwrap().request(method.parse().unwrap(), url);
        return runtime.block_on(async { request.send().await }).unwrap().status().as_u16();
    };
    http(method, url, token, "").0
}
