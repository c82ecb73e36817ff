//! Runs of plain commands, through the real program on the `process` runtime.

mod api;
mod evidence;
mod files;
mod output;
mod processes;
mod retries;
mod schedules;
mod waiting;
mod webhooks;

use std::fs;

use berth_tests::sandbox::{Finished, Sandbox, assert_contains};
use berth_tests::{eventually, sandbox};
use rustix::process::Signal;
use serde_json::{Value, json};

const CONFIG: &str = r#"
container.memory = "64m"
instance_types = [{ name = "small", resources = { memory = "4g" } }]
"#;

/// Goes on once the test has written the file `go`.
const GATE: &str = "until [ -e ~/go ]; do sleep 0.05; done";

/// A server with the cluster `etl`, which has no containers of its own.
fn with_cluster(config: &str) -> Sandbox {
    let mut sandbox = sandbox!(format!("{CONFIG}{config}"));
    sandbox.serve().run(&["up", "etl", "--count", "0", "--", "true"]);
    sandbox
}

fn submit<'a>(flags: &[&'a str], script: &'a str) -> Vec<&'a str> {
    [&["submit", "etl", "--command"], flags, &["sh", "-c", script]].concat()
}

fn finish(sandbox: &Sandbox, arguments: &[&str]) -> Finished {
    sandbox.berth(arguments).output().unwrap().into()
}

#[track_caller]
fn await_state(sandbox: &Sandbox, run: &str, state: &str) -> Value {
    let (status, run) = sandbox.http("GET", &format!("/v1/runs/{run}?wait={state}&timeout=60s"), "");
    assert_eq!((status, &run["state"]), (200, &json!(state)), "{run}");
    run
}
