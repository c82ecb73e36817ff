//! The command line.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use berth_tests::sandbox::{Finished, assert_contains, send_signal};
use berth_tests::{eventually, sandbox};
use rustix::process::Signal;
use serde_json::json;

use crate::SIM;

const NEVER_BOOTS: &str = "provider = { kind = 'sim', boot_time = '1h' }";

#[test]
fn the_readmes_first_command_starts_a_server_and_real_containers() {
    let readme = include_str!("../../../README.md");
    let line = readme.lines().find_map(|line| line.trim().strip_prefix("cargo run -- up ")).unwrap();
    let arguments: Vec<&str> =
        ["up"].into_iter().chain(line.split_whitespace().take_while(|word| *word != "#")).collect();
    let sandbox = sandbox!("");
    let run = |arguments: &[&str]| Finished::from(sandbox.unconfigured(arguments).output().unwrap()).expect(0);

    let up = run(&arguments);
    assert_contains(&up.stderr, "Started a local server");
    assert_contains(&up.stderr, "`berth stop`");
    assert_contains(&up.stdout, "is running, with 2 containers");
    assert!(!run(&arguments).stderr.contains("Started"));
    assert_contains(&run(&["status"]).stdout, "2 containers on 1 instance");

    run(&["down", arguments[1]]);
    assert_eq!(run(&["stop"]).stdout, "The server has stopped.\n");
    eventually("every process to end", || sandbox.processes().is_empty().then_some(()));
    assert_eq!(run(&["stop"]).stdout, "No server is running.\n");

    // A request that is refused leaves no server behind either.
    let refused = Finished::from(sandbox.unconfigured(&["up", "../x", "--", "true"]).output().unwrap()).expect(1);
    assert_contains(&refused.stderr, "\"../x\" is not a valid cluster name");
    assert_eq!(run(&["stop"]).stdout, "No server is running.\n");
}

#[test]
fn every_command_speaks_json() {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve();
    assert_eq!(sandbox.json(&["up", "a", "-n", "3", "-m", "30g", "--cpus", "0.5"])["state"], "running");
    let group = sandbox.json(&["scale", "a", "1"])["groups"][0].take();
    assert_eq!((&group["running"], &group["resources"]), (&json!(1), &json!({"memory": "30GiB", "cpus": 0.5})));
    assert_eq!(sandbox.json(&["status"])["clusters"][0]["name"], "a");
    assert_eq!(sandbox.json(&["status", "a"])["containers"][0]["state"], "running");
    assert_eq!(sandbox.json(&["instances"])["items"][1]["provider_id"], "sim-2");
    assert_eq!(sandbox.json(&["down", "a"])["state"], "stopped");
    assert_eq!(sandbox.json(&["events", "a", "-n", "1"])["items"][0]["code"], "cluster-stopped");
    assert_eq!(
        sandbox.json(&["stop"]),
        json!({"stopped": true, "clusters": [], "jobs": [], "placements": {}, "instances": 2, "containers": 0, "orphans": []})
    );
}

#[test]
fn mistakes_get_their_exit_status_and_their_fix() {
    let mut sandbox = sandbox!(SIM);
    assert_contains(&sandbox.fail(1, &["up", "a"]), "start one with `berth serve`");
    sandbox.serve().run(&["up", "a", "-m", "1g"]);
    sandbox.write("typo.toml", "name = 'b'\n[[groups]]\nname = 'w'\ncuont = 2\n");
    sandbox.write("nameless.toml", "[[groups]]\nname = 'w'\ncount = 2\n");
    for (status, command, cause) in [
        (2, "up b --memory 2", "\"2g\""),
        (2, "up b --spark -- sleep 1", "cannot be used with"),
        (2, "up -f typo.toml --count 2", "cannot be used with"),
        (2, "up b --master-memory 1g --master spark://a:1", "cannot be used with"),
        (2, "up typo.toml", "write -f typo.toml"),
        (2, "up --scratch b", "not a size"),
        (2, "up b --resource gpu=1", "is named gpus"),
        (1, "cancel a", "`berth down`"),
        (1, "up b --memory 61g", "larger instance type"),
        (1, "up b --spark --memory 1g", "at least 1536MiB"),
        (1, "up .. --memory 1g", "not a valid name"),
        (
            1,
            "up a --memory 2g",
            "resources.memory of group worker has changed; ask to replace its containers (--replace",
        ),
        (1, "up -f typo.toml", "line 4"),
        (1, "up -f nameless.toml", "needs a name"),
        (1, "up -f missing.toml", "missing.toml"),
        (1, "scale a 2 --group x", "it has worker"),
        (1, "down b", "no cluster named \"b\""),
        (1, "logs b", "no cluster or container named \"b\""),
        (1, "events b", "no cluster named \"b\""),
    ] {
        assert_contains(&sandbox.fail(status, &command.split(' ').collect::<Vec<_>>()), cause);
    }
    assert_eq!(sandbox.json(&["status"])["clusters"].as_array().unwrap().len(), 1);
}

#[test]
fn a_wait_that_times_out_or_is_interrupted_leaves_the_request_standing() {
    let mut sandbox = sandbox!(NEVER_BOOTS);
    let stderr = sandbox.serve().fail(3, &["up", "a", "--timeout", "1s"]);
    assert_contains(&stderr, "After 1s, cluster a is still starting");
    assert_contains(&stderr, "`berth down a`");

    let mut up = sandbox.berth(&["up", "b"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(up.stderr.take().unwrap()).lines();
    assert_contains(&progress.next().unwrap().unwrap(), "b: starting, 0/1 running: waiting for");
    send_signal(up.id() as i32, Signal::INT);
    assert_eq!(up.wait().unwrap().code(), Some(3));
    assert_eq!(sandbox.json(&["status", "b"])["state"], "starting");
}

#[test]
fn the_example_cluster_file_is_valid() {
    let mut sandbox = sandbox!(SIM);
    let file = sandbox.write("web.toml", include_str!("../../../examples/web-cluster.toml"));
    assert_contains(&sandbox.serve().run(&["up", "-f", file.to_str().unwrap()]), "web is running, with 3 containers");
    assert_contains(&sandbox.fail(1, &["scale", "web", "2"]), "the groups server, client; choose one with --group");
}

#[test]
fn a_reader_that_goes_away_causes_no_panic() {
    let mut sandbox = sandbox!(SIM);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = Finished::from(sandbox.serve().berth(&["status"]).stdout(writer).output().unwrap()).expect(0);
    assert_eq!(status.stderr, "");
}
