//! Stopping and upgrading a server under running processes.

use std::fs;
use std::process::Command;

use berth_tests::{eventually, sandbox};

const PROGRAM: &str = env!("CARGO_BIN_EXE_berth-under-test");

#[test]
fn containers_run_on_through_a_replaced_program_and_a_sigterm() {
    let mut sandbox = sandbox!("");
    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().join("berth");
    // Not by this process: another test's child would inherit the open file, and the copy could not be run meanwhile.
    let copy = || Command::new("cp").arg(PROGRAM).arg(&installed).status().unwrap().success();
    let install = || assert!(fs::hard_link(PROGRAM, &installed).is_ok() || copy());
    let serve = |sandbox: &mut sandbox::Sandbox| {
        let mut command = sandbox.command(&installed);
        command.args(["serve", "--config", "berth.toml"]);
        sandbox.serve_with(command);
    };
    let up =
        |sandbox: &sandbox::Sandbox, count| sandbox.run(&["up", "a", "-n", count, "-m", "64m", "--", "sleep", "601"]);
    install();
    serve(&mut sandbox);
    up(&sandbox, "1");

    // The old server can still start supervisors.
    fs::remove_file(&installed).unwrap();
    up(&sandbox, "2");
    install();
    let (pids, containers) = (sandbox.pids_of("sleep 601"), sandbox.json(&["status", "a"])["containers"].take());
    let mut waiting = sandbox.start(&["events", "--follow"]);
    waiting.await_output("cluster a is running");
    sandbox.terminate_server();
    assert_eq!((pids.len(), sandbox.pids_of("sleep 601")), (2, pids.clone()));
    assert!(!sandbox.path("state/berth.db-wal").exists());

    serve(&mut sandbox);
    up(&sandbox, "2");
    assert_eq!((sandbox.pids_of("sleep 601"), sandbox.json(&["status", "a"])["containers"].take()), (pids, containers));
    sandbox.run(&["down", "a"]);
    eventually("their end", || sandbox.pids_of("sleep 601").is_empty().then_some(()));
}
