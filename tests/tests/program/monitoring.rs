//! Metrics, the log and discovery. The suite `monitoring` has other programs read them.

use berth_tests::sandbox::{Sandbox, assert_contains};
use berth_tests::{eventually, sandbox, workspace_root};
use serde_json::{Value, json};

use super::SIM;

#[track_caller]
fn put(sandbox: &Sandbox, name: &str, spec: Value, state: &str) {
    let (status, answer) = sandbox.http("PUT", &format!("/v1/clusters/{name}"), &spec.to_string());
    assert_eq!(status, 200, "{answer}");
    assert_eq!(sandbox.http("GET", &format!("/v1/clusters/{name}?wait={state}&timeout=60s"), "").1["state"], state);
}

fn workers(tenant: &str, count: u32) -> Value {
    json!({"tenant": tenant, "groups": [{"name": "w", "count": count, "resources": {"memory": "1g", "cpus": 0.5}}]})
}

#[test]
fn the_metrics_tell_what_the_api_does_and_the_docs_have_each() {
    let mut sandbox = sandbox!(
        r#"provider.kind = "sim"
        fleet.max_instances = 2
        instance_types = [{ name = "a\"b\\c", zone = "z", price = 3, resources = { memory = "2g", cpus = 4 } }]
        tenants.red = { quota.memory = "3g", guarantee.memory = "1g" }
        tenants.blue = {}"#
    );
    put(sandbox.serve(), "etl", workers("red", 3), "running");
    put(&sandbox, "late", workers("blue", 2), "queued");
    assert_eq!(sandbox.http("GET", "/v1/clusters/nothing", "").0, 404);

    let metrics = sandbox.metrics();
    for line in [
        r#"berth_build_info{provider="sim",runtime="sim",version="VERSION"} 1"#,
        r#"berth_instances{state="ready"} 2"#,
        r#"berth_instances{state="booting"} 0"#,
        r#"berth_offering_instances{market="",type="a\"b\\c",zone="z"} 2"#,
        r#"berth_fleet_capacity{resource="memory"} 4294967296"#,
        r#"berth_fleet_used{resource="cpus"} 1.5"#,
        r#"berth_clusters{state="queued"} 1"#,
        r#"berth_containers{state="running"} 3"#,
        r#"berth_cluster_wanted_containers{cluster="late",tenant="blue"} 2"#,
        r#"berth_cluster_running_containers{cluster="etl",tenant="red"} 3"#,
        r#"berth_tenant_waiting_containers{tenant="blue"} 2"#,
        r#"berth_tenant_quota{resource="memory",tenant="red"} 3221225472"#,
        r#"berth_tenant_price_per_hour{tenant="red"} 4.5"#,
        r#"berth_calls_total{backend="runtime",method="place",outcome="ok"} 3"#,
        r#"berth_http_requests_total{operation="get_cluster",status="404"} 1"#,
        r#"berth_http_request_duration_seconds_count{operation="apply_cluster"} 2"#,
        r#"berth_events_total{code="command-create"} 2"#,
        "berth_price_per_hour 6",
        "berth_idle_price_per_hour 1.5",
        "berth_refusing_changes 0",
    ] {
        assert_contains(&metrics, &format!("\n{}\n", line.replace("VERSION", env!("CARGO_PKG_VERSION"))));
    }
    assert!(!metrics.contains("berth_commit_duration_seconds_count 0"));

    let docs = std::fs::read_to_string(workspace_root().join("docs/reference/metrics.md")).unwrap();
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(docs.contains(&format!("`{name}`")), "docs/reference/metrics.md lacks {name}");
    }
}

/// Its last words end up in an event, and so in the log.
fn log_after_a_crash(format: &str) -> String {
    let mut sandbox = sandbox!(format!("log = {{ format = '{format}', level = 'debug' }}\ntenants.red = {{}}"));
    let command = ["sh", "-c", r"printf 'a\n2026 ERROR forged\033[2J\302\233\r\342\200\250 %s' $KEY; exit 1"];
    let group = json!({"name": "w", "count": 1, "command": command, "secret_env": {"KEY": "open-sesame"}});
    let spec = json!({"tenant": "red", "groups": [group]}).to_string();
    assert_eq!(sandbox.serve().http("PUT", "/v1/clusters/etl", &spec).0, 200);
    let log = eventually("the crash", || {
        Some(sandbox.server_log()).filter(|log| log.contains("forged") && log.ends_with('\n'))
    });
    assert!(!log.contains("open-sesame") && !log.contains(&sandbox.token()), "{log}");
    assert!(!log.contains(|letter: char| letter != '\n' && (letter.is_control() || letter == '\u{2028}')), "{log:?}");
    log
}

#[test]
fn no_text_breaks_out_of_its_line_in_the_log() {
    let log = log_after_a_crash("text");
    assert!(log.lines().all(|line| line.find('Z') == Some(26)), "{log}");
    assert_contains(&log, r#"created cluster etl code="command-create" tenant="red" cluster="etl" actor="admin""#);
}

#[test]
fn a_json_log_has_an_events_fields_and_its_text_as_it_was() {
    let lines: Vec<Value> = log_after_a_crash("json").lines().map(|line| line.parse().unwrap()).collect();
    let created = lines.iter().find(|line| line["code"] == "command-create").unwrap();
    assert_eq!(["level", "tenant", "cluster", "actor"].map(|key| &created[key]), ["INFO", "red", "etl", "admin"]);
    assert!(lines.iter().any(|line| line["operation"] == "apply_cluster" && line["status"] == 200));
    assert!(lines.iter().any(|line| line["message"].as_str().unwrap().contains("forged\u{1b}[2J\u{9b}")));
}

#[test]
fn the_flags_override_the_logs_settings_and_a_failure_to_start_is_json_too() {
    let sandbox = sandbox!(format!("{SIM}\nlog.level = 'debug'"));
    let log =
        sandbox.fail(1, &["serve", "--log-format", "json", "--log-level", "error", "--component", "missing.wasm"]);
    let line: Value = log.parse().unwrap();
    assert_eq!(line["level"], "ERROR");
    assert_contains(line["message"].as_str().unwrap(), "missing.wasm");
}

#[test]
fn only_ready_containers_are_discovered() {
    let mut sandbox = sandbox!("container.memory = '64m'\nprovider = { kind = 'local', address = '::1' }");
    let group = |name: &str| json!({"name": name, "count": 2, "ports": ["a", "b"], "command": ["sleep", "600"]});
    let mut unready = group("unready");
    // No probe can pass there, and none leaves the test's own server.
    unready["ready"] = json!({"url": sandbox.serve().url() + "/healthz", "contains": "never"});
    put(&sandbox, "app", json!({"groups": [group("web"), unready]}), "starting");
    let get = |path: &str| sandbox.http("GET", path, "").1;
    let endpoints = |group: &str, query: &str| get(&format!("/v1/clusters/app/groups/{group}/endpoints{query}"));
    let second = eventually("two endpoints", || endpoints("web", "")["items"].get(1).cloned());

    let cursor = endpoints("web", "?limit=1")["next"].take();
    assert_eq!(
        endpoints("web", &format!("?cursor={}", cursor.as_str().unwrap())),
        json!({"items": [second], "next": null})
    );
    assert_eq!(endpoints("unready", "")["items"], json!([]));
    assert_eq!(endpoints("wbe", "")["code"], "not-found");

    let count = |query| get(&format!("/v1/discovery/prometheus?{query}")).as_array().unwrap().len();
    assert_eq!(["", "port=b", "cluster=app&group=web", "group=unready", "cluster=gone"].map(count), [4, 2, 4, 0, 0]);
    let address = format!("[::1]:{}", second["ports"]["b"]);
    assert_eq!(get("/v1/discovery/prometheus?port=b")[1]["targets"], json!([address]));
    assert_eq!(
        get("/v1/discovery/traefik")["tcp"]["services"]["app:web:b"]["loadBalancer"]["servers"][1],
        json!({"address": address})
    );
}
