//! The HTTP API, as the real Prometheus, Traefik and Schemathesis read it. All of them stay on loopback.

mod prometheus;
mod schemathesis;
mod traefik;

use std::collections::BTreeSet;
use std::process::Command;

use berth_tests::ports::{own_address, own_fleet_ports};
use berth_tests::sandbox::{Background, Finished, Sandbox, assert_contains, http_text};
use berth_tests::{eventually, sandbox};
use serde_json::{Value, json};

/// From `BERTH_TEST_NAME`, or else from `PATH`.
fn tool(sandbox: &Sandbox, name: &str) -> Command {
    let variable = format!("BERTH_TEST_{}", name.to_uppercase());
    let program = std::env::var_os(&variable).unwrap_or_else(|| name.into());
    let is_there = sandbox.command(&program).arg("--help").output().is_ok();
    assert!(is_there, "this suite needs {name}: install it, or name it in {variable}");
    sandbox.command(program)
}

/// A server with the cluster `shop.v1`, and a read-only token. Each container serves its id, and a metric.
fn shop() -> (Sandbox, String) {
    let mut sandbox = sandbox!(own_fleet_ports() + "container.memory = '64m'");
    let busybox = tool(&sandbox, "busybox").get_program().to_str().unwrap().to_owned();
    let script =
        "echo $BERTH_CONTAINER_ID > id; echo 'shop_open 1' > metrics; exec $0 httpd -f -p $BERTH_HOST:$BERTH_PORT_HTTP";
    let ready = json!({"url": "http://${BERTH_HOST}:${BERTH_PORT_HTTP}/id"});
    let web =
        json!({"name": "web", "count": 0, "ports": ["http"], "command": ["sh", "-c", script, busybox], "ready": ready});
    assert_eq!(sandbox.serve().http("PUT", "/v1/clusters/shop.v1", &json!({"groups": [web]}).to_string()).0, 200);
    let token = sandbox.run(&["tokens", "create", "reader", "--role", "read-only"]).trim().to_owned();
    (sandbox, token)
}

/// Returns the containers' ids, once all of them are ready.
fn scale(sandbox: &Sandbox, count: usize) -> BTreeSet<String> {
    assert_eq!(sandbox.http("PATCH", "/v1/clusters/shop.v1/groups/web", &json!({"count": count}).to_string()).0, 200);
    eventually("the endpoints", || {
        let ready = sandbox.http("GET", "/v1/clusters/shop.v1/groups/web/endpoints", "").1["items"].take();
        let ids = ready.as_array().unwrap().iter().map(|ready| ready["container"].as_str().unwrap().to_owned());
        Some(BTreeSet::from_iter(ids)).filter(|ids| ids.len() == count)
    })
}

/// The first block in this language in docs/how-to/monitoring.md that holds `word`, so that what the docs show is what is tested.
fn from_the_docs(language: &str, word: &str, sandbox: &Sandbox) -> String {
    let docs = std::fs::read_to_string(berth_tests::workspace_root().join("docs/how-to/monitoring.md")).unwrap();
    let mut blocks = docs.split("```").filter_map(|block| block.strip_prefix(language));
    blocks
        .find(|block| block.contains(word))
        .unwrap()
        .replace("127.0.0.1:7410", sandbox.url().trim_start_matches("http://"))
}
