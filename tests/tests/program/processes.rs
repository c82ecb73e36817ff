//! The `local` provider with the `process` runtime: real containers.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use berth_tests::sandbox::{Finished, Sandbox, assert_contains, send_signal};
use berth_tests::{eventually, sandbox};
use rustix::process::Signal;
use serde_json::Value;

fn local(config: &str) -> Sandbox {
    let mut sandbox = sandbox!(config);
    sandbox.serve();
    sandbox
}

fn up(sandbox: &Sandbox, script: &str) {
    sandbox.run(&["up", "a", "--memory", "64m", "--", "sh", "-c", script]);
}

fn log_with(sandbox: &Sandbox, text: &str) -> String {
    eventually(text, || Some(sandbox.run(&["logs", "a"])).filter(|log| log.contains(text)))
}

fn last_death(sandbox: &Sandbox) -> Value {
    eventually("a death", || Some(sandbox.json(&["status", "a"])["last_death"].take()).filter(Value::is_object))
}

/// The pids of the processes that are exactly `sleep SECONDS`, once there are `count`.
fn sleepers(sandbox: &Sandbox, seconds: u32, count: usize) -> Vec<i32> {
    eventually("the sleepers", || {
        let matching = sandbox.processes().into_iter().filter(|(_, command)| *command == format!("sleep {seconds}"));
        Some(matching.map(|(pid, _)| pid).collect::<Vec<_>>()).filter(|pids| pids.len() == count)
    })
}

#[test]
fn a_container_has_its_own_folder_and_none_of_the_servers_secrets() {
    let mut sandbox = sandbox!("");
    sandbox.set_env("BERTH_TOKEN", "the-secret");
    sandbox.set_env("AWS_SECRET_ACCESS_KEY", "the-secret");
    let script = "pwd; env; cat /proc/$PPID/environ; echo done >&2; exec sleep 600";
    sandbox.serve().run(&[
        "up",
        "a",
        "--memory",
        "64m",
        "--env",
        "GREETING=hello ${BERTH_GROUP}",
        "--",
        "sh",
        "-c",
        script,
    ]);

    let log = log_with(&sandbox, "| done");
    assert_contains(&log, &format!("{}/a-worker-1-", sandbox.path("state/containers").display()));
    assert_contains(&log, "| GREETING=hello worker\n");
    assert!(!log.contains("the-secret"), "{log}");
}

#[test]
fn containers_outlive_the_server_and_are_adopted() {
    let mut sandbox = local("");
    up(&sandbox, "exec sleep 600");
    let before = sleepers(&sandbox, 600, 1);

    sandbox.kill_server().serve().run(&["scale", "a", "2"]);
    assert!(sleepers(&sandbox, 600, 2).contains(&before[0]));
    sandbox.run(&["down", "a"]);
    assert_eq!(sandbox.processes(), []);
    assert_eq!(std::fs::read_dir(sandbox.path("state/containers")).unwrap().count(), 0);
}

#[test]
fn the_exit_code_of_a_container_that_ended_while_the_server_was_down_is_known() {
    let mut sandbox = local("");
    up(&sandbox, "until rm ~/go 2>/dev/null; do sleep 0.05; done; echo farewell; exit 42");
    sandbox.kill_server().write("go", "");
    eventually("the exit", || sandbox.processes().is_empty().then_some(()));

    let death = last_death(sandbox.serve());
    assert_eq!((death["exit_code"].as_i64(), death["log_tail"].as_str()), (Some(42), Some("farewell")));
}

#[test]
fn a_pid_that_has_been_reused_is_neither_adopted_nor_signalled() {
    let mut sandbox = local("");
    up(&sandbox, "exec sleep 600");
    let id = sandbox.json(&["status", "a"])["containers"][0]["id"].take();
    sandbox.kill_server().pids_of("supervise-container").into_iter().for_each(|pid| send_signal(pid, Signal::KILL));
    sleepers(&sandbox, 600, 0);

    let mut bystander = sandbox.command("sleep").arg("700").spawn().unwrap();
    let progress = format!("{{\"running\":{{\"supervisor\":{}}}}}", bystander.id());
    sandbox.write(&format!("state/containers/{}/progress.json", id.as_str().unwrap()), &progress);
    assert_eq!(last_death(sandbox.serve())["container"], id);
    sandbox.run(&["down", "a"]);
    assert_eq!(bystander.try_wait().unwrap(), None);
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
}

#[test]
fn down_ends_processes_that_ignore_sigterm_or_have_left_the_group() {
    let sandbox = local("runtime = { kind = 'process', stop_grace = '200ms' }");
    up(&sandbox, "trap '' TERM; (setsid sleep 600 &); mkdir -p d/e; chmod 500 d; sleep 600");
    sleepers(&sandbox, 600, 2);
    sandbox.run(&["down", "a"]);
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_container_gets_time_to_end_in_good_order() {
    let sandbox = local("");
    up(&sandbox, "trap 'sleep 0.3; touch ~/tidied; exit' TERM; sleep 600 & wait");
    sleepers(&sandbox, 600, 1);
    sandbox.run(&["down", "a"]);
    assert!(sandbox.path("tidied").exists());
}

#[test]
fn what_a_killed_supervisor_leaves_behind_is_cleared_away() {
    let sandbox = local("");
    up(&sandbox, "setsid sleep 600 & wait");
    let orphan = sleepers(&sandbox, 600, 1)[0];
    send_signal(sandbox.pids_of("supervise-container")[0], Signal::KILL);
    assert_eq!(last_death(&sandbox)["exit_code"], Value::Null);
    eventually("the orphan to go", || (!sandbox.pids_of("sleep 600").contains(&orphan)).then_some(()));
}

#[test]
fn a_crash_loop_fails_up_with_the_exit_code_and_the_last_lines() {
    let sandbox = local("");
    let up = |name| {
        let mut command = sandbox.berth(&["up", name, "--", "sh", "-c", "seq 100; echo no such table >&2; exit 3"]);
        (name, Finished::from(command.output().unwrap()))
    };
    // A busy machine can stall a life for so long that `up` rightly takes it for running.
    let mut tries = ["a", "b", "c"].into_iter().map(up);
    let (name, failed) = tries.find(|(_, up)| up.status != Some(0)).expect("`up` fails");
    let stderr = failed.expect(1).stderr;
    assert_contains(&stderr, "exited with code 3; its last log lines:\n82\n");
    assert!(stderr.ends_with("100\nno such table\n"), "{stderr}");
    assert_contains(&sandbox.run(&["logs", name]), "| no such table");
}

#[test]
fn a_command_that_cannot_run_is_refused_or_fails_at_once() {
    let sandbox = local("");
    assert_contains(&sandbox.fail(1, &["up", "a"]), "needs a command");
    assert_contains(&sandbox.fail(1, &["up", "a", "--", "./job.sh"]), "cannot run \"./job.sh\": No such file");
    sandbox.write("no-spark", "");
    let stderr =
        sandbox.berth(&["up", "a", "--spark"]).env("SPARK_HOME", sandbox.path("no-spark")).output().unwrap().stderr;
    assert_contains(&String::from_utf8_lossy(&stderr), "pip install pyspark");
}

#[test]
fn a_log_is_bounded_and_can_be_followed_until_the_cluster_stops() {
    let sandbox = local("runtime = { kind = 'process', log_size = '1m' }");
    up(&sandbox, "seq 500000; echo first; until [ -e ~/go ]; do sleep 0.05; done; echo second; exec sleep 600");
    log_with(&sandbox, "first");
    let id = sandbox.json(&["status", "a"])["containers"][0]["id"].take();
    let log = sandbox.run(&["logs", id.as_str().unwrap()]);
    assert!((1 << 19..=1 << 20).contains(&log.len()) && log.ends_with("\n500000\nfirst\n"), "{}", log.len());

    let mut follower = sandbox.berth(&["logs", "-f", "a"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("| first")));
    sandbox.write("go", "");
    assert_contains(&lines.next().unwrap(), "| second");
    sandbox.run(&["down", "a"]);
    assert!(follower.wait().unwrap().success());
}

/// Which of the two applies depends on the user. CI runs this suite both as root and as another.
#[test]
fn a_memory_limit_is_enforced_or_status_says_that_it_is_not() {
    let sandbox = local("");
    up(&sandbox, "dd if=/dev/zero of=/dev/null bs=200M count=1 2>/dev/null; code=$?; sleep 1; exit $code");
    let death = last_death(&sandbox);
    if sandbox.run(&["status"]).contains("Warning: memory") {
        assert_eq!(death["exit_code"], 0);
    } else {
        assert_eq!(death["exit_code"], 137);
        assert_contains(death["log_tail"].as_str().unwrap(), "memory limit");
    }
    let unlimited = local("runtime = { kind = 'process', enforce_limits = false }");
    assert_contains(&unlimited.run(&["status"]), "Warning: memory and CPU limits are not enforced");
}
