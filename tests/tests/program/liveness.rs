//! A liveness check on a real process.

use berth_tests::ports::own_fleet_ports;
use berth_tests::sandbox::{assert_contains, send_signal};
use berth_tests::{eventually, sandbox};
use rustix::process::Signal;

#[test]
fn a_frozen_process_is_replaced() {
    let mut sandbox = sandbox!(own_fleet_ports());
    // The only HTTP server that is sure to be here is Berth's own.
    let inner = format!(
        "exec {} serve --provider sim --data-dir inner --config {} --listen ${{BERTH_HOST}}:${{BERTH_PORT_HTTP}}",
        env!("CARGO_BIN_EXE_berth-under-test"),
        sandbox.path("berth.toml").display(),
    );
    let url = "http://${BERTH_HOST}:${BERTH_PORT_HTTP}/healthz";
    let up = ["up", "a", "--memory", "2g", "--port", "http"];
    let command = ["--", "sh", "-c", &inner];
    sandbox.serve().run(&[&up[..], &command].concat());
    let container = sandbox.http("GET", "/v1/containers", "").1["items"][0].take();
    let id = container["id"].as_str().unwrap();
    let listens = sandbox.path(&format!("state/containers/{id}/work/inner/url"));
    eventually("the inner server", || listens.exists().then_some(()));

    let frozen = sandbox.pids_of("--data-dir inner")[0];
    send_signal(frozen, Signal::STOP);
    let check = ["--liveness", url, "--liveness-period", "1s", "--liveness-timeout", "500ms", "--liveness-grace", "0s"];
    sandbox.run(&[&up[..], &["--no-wait"], &check, &command].concat());

    let death = eventually("a death", || {
        Some(sandbox.json(&["status", "a"])["last_death"].take()).filter(|death| death.is_object())
    });
    assert_contains(death["cause"].as_str().unwrap(), "failed 3 liveness checks in a row");
    let url = format!("http://127.0.0.1:{}/healthz", container["endpoint"]["ports"]["http"]);
    let event = format!("container {id} failed 3 liveness checks in a row ({url}: no answer within 500ms)");
    assert_contains(&sandbox.run(&["events", "a"]), &event);
    eventually("its replacement", || {
        let pids = sandbox.pids_of("--data-dir inner");
        (!pids.is_empty() && !pids.contains(&frozen)).then_some(())
    });
}
