//! The `docker` runtime against real Podman or Docker services, which these tests start themselves.
//!
//! Run it as root: `PYSPARK_PYTHON=/path/to/python cargo test --test engines`. For Docker, set `BERTH_TEST_DOCKER` to the
//! folder where its packages are unpacked, or to `/`.

mod classes;
mod commands;
mod confinement;
mod inside;
mod lifecycle;
mod logs;
mod machine;
mod programs;
mod pulls;
mod runs;
mod spark;
mod ssh;
mod tls;

use berth_tests::sandbox::Sandbox;
use berth_tests::{eventually, sandbox};
use machine::{IMAGE, Machine, is_docker};
use serde_json::Value;

/// Says "up", and "bye" when it is asked to stop.
const POLITE: &str = "trap 'echo bye; exit' TERM; echo up; while :; do sleep 1 & wait; done";

/// One `local` instance. Listings are rare, so what a test sees soon has been pushed.
fn config(machine: &Machine, endpoint: &str, runtime: &str) -> String {
    format!(
        r#"
        container.memory = "64m"
        instance_types = [{{ name = "small", resources = {{ memory = "1g", gpus = 1 }} }}]
        fleet = {{ max_instances = 1, reconcile_every = "10m" }}
        [runtime]
        kind = "docker"
        endpoint = "{endpoint}"
        image = "{IMAGE}"
        cgroup_parent = "{}"
        {runtime}"#,
        machine.cgroup()
    )
}

fn serve(config: &str) -> Sandbox {
    let mut sandbox = sandbox!(config);
    sandbox.serve();
    sandbox
}

/// Starts one container that runs `script`.
#[track_caller]
fn up(sandbox: &Sandbox, cluster: &str, flags: &[&str], script: &str) {
    sandbox.run(&[&["up", cluster, "--timeout", "90s"], flags, &["--", "sh", "-c", script]].concat());
}

fn items(sandbox: &Sandbox, list: &str) -> Vec<Value> {
    sandbox.http("GET", &format!("/v1/{list}"), "").1["items"].as_array().unwrap().clone()
}

fn container_ids(sandbox: &Sandbox) -> Vec<String> {
    let mut ids: Vec<_> = items(sandbox, "containers").iter().map(|container| text(&container["id"])).collect();
    ids.sort();
    ids
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

#[track_caller]
fn await_log(sandbox: &Sandbox, cluster: &str, part: &str) -> String {
    eventually(&format!("{part:?} in the log"), || {
        Some(sandbox.run(&["logs", cluster])).filter(|log| log.contains(part))
    })
}

/// Asks for a container, and waits until its instance gives this as the reason why it is not ready.
#[track_caller]
fn await_refusal(sandbox: &Sandbox, cause: &str) {
    up_without_waiting(sandbox);
    let mut shown = String::new();
    eventually(&format!("the reason {cause:?}"), || {
        let reason = text(&items(sandbox, "instances").first()?["reason"]);
        if reason != shown {
            eprintln!("{reason}");
            shown = reason;
        }
        shown.contains(cause).then_some(())
    });
}

fn up_without_waiting(sandbox: &Sandbox) {
    sandbox.run(&["up", "app", "--no-wait", "--", "sh", "-c", POLITE]);
}
