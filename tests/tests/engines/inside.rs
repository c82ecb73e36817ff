//! `berth exec`, and scratch volumes.

use berth_tests::exec;
use berth_tests::sandbox::assert_contains;
use serde_json::json;

use super::*;

#[test]
fn a_command_runs_in_a_container() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    up(&sandbox, "app", &[], POLITE);
    exec::carries_input_output_and_the_status(&sandbox, "app");
    exec::has_a_terminal_where_there_is_one(&sandbox, "app");
    let missing = sandbox.berth(&["exec", "app", "--", "no-such-program"]).output().unwrap();
    assert!(!missing.status.success() && format!("{missing:?}").contains("no-such-program"), "{missing:?}");

    let processes = || sandbox.run(&["exec", "app", "--", "ps", "-o", "args"]);
    exec::ends_with_its_client_and_its_container(&sandbox, "app", |command| {
        processes().lines().any(|line| line.trim() == command)
    });
}

#[test]
fn a_pod_shares_a_volume_that_any_user_can_write_and_that_goes_with_it() {
    let machine = Machine::start();
    let mut sandbox = serve(&config(&machine, &machine.endpoint(), "stop_grace = '1s'"));
    let group = |name: &str, user: &str, scratch| {
        let script = format!("touch $BERTH_SCRATCH/{name} && echo wrote {name}; exec sleep 600");
        json!({"name": name, "options": {"user": user}, "scratch": scratch, "command": ["sh", "-c", script]})
    };
    let (mut main, mut side) =
        (group("main", "1000", json!({})), group("side", "2000", json!({"path": "/var/shared"})));
    (main["count"], side["sidecar_of"]) = (1.into(), "main".into());
    assert_eq!(sandbox.http("PUT", "/v1/clusters/app", &json!({"groups": [main, side]}).to_string()).0, 200);
    sandbox.http("GET", "/v1/clusters/app?wait=running&timeout=90s", "");
    await_log(&sandbox, "app", "wrote main");
    await_log(&sandbox, "app", "wrote side");
    assert_eq!(sandbox.run(&["exec", "app", "-g", "side", "--", "ls", "/var/shared"]), "main\nside\n");
    assert_contains(&machine.run(&["volume", "ls", "-q"]), "berth-scratch-");

    // As if the server had crashed between removing the containers and removing their volume.
    machine.run(&["volume", "create", "another"]);
    sandbox.kill_server();
    machine.remove_all();
    sandbox.serve().run(&["down", "app"]);
    assert_eq!(machine.run(&["volume", "ls", "-q"]).trim(), "another");

    up(&sandbox, "plain", &["--scratch"], POLITE);
    sandbox.run(&["down", "plain"]);
    assert_eq!(machine.run(&["volume", "ls", "-q"]).trim(), "another");
}
