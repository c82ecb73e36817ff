//! Containers from their start to their end.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use berth_tests::sandbox::assert_contains;

use super::*;

fn await_death(sandbox: &Sandbox, cluster: &str) -> Value {
    eventually("a death", || Some(sandbox.json(&["status", cluster])["last_death"].take()).filter(Value::is_object))
}

#[test]
fn a_container_runs_as_asked_and_is_stopped_gently() {
    let machine = Machine::start();
    let shared = machine.path("shared");
    fs::create_dir(&shared).unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o777)).unwrap();
    let path = shared.display();
    let sandbox = serve(&config(&machine, &machine.endpoint(), &format!("allowed_mounts = [\"{path}\"]")));

    let mounts = format!("mounts={path}:/out,{path}:/in:ro");
    let flags =
        ["--cpus", "0.5", "-e", "WORD=a b", "--option", &mounts, "--option", "user=7", "--option", "workdir=/out"];
    let script = "trap 'sleep 1; echo bye >last; exit' TERM; touch /in/x; echo $WORD $(id -u); sleep 600 & wait";
    up(&sandbox, "app", &flags, script);
    await_log(&sandbox, "app", "a b 7");
    await_log(&sandbox, "app", "Read-only file system");

    let id = container_ids(&sandbox).remove(0);
    let container = machine.inspect(&id);
    let (labels, host) = (&container["Config"]["Labels"], &container["HostConfig"]);
    assert_eq!(labels["berth.container"], id);
    assert_eq!(labels["berth.instance"], items(&sandbox, "instances")[0]["provider_id"]);
    assert_eq!(host["NetworkMode"], "host");
    assert_eq!([&host["Memory"], &host["MemorySwap"], &host["NanoCpus"]], [64 << 20, 64 << 20, 500_000_000]);

    sandbox.run(&["down", "app"]);
    assert_eq!(fs::read_to_string(shared.join("last")).unwrap(), "bye\n");
    assert!(machine.containers().is_empty());
}

#[test]
fn an_exit_is_pushed_with_its_code_and_last_words() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    up(&sandbox, "fails", &[], "sleep 2; echo no luck >&2; exit 3");
    let death = await_death(&sandbox, "fails");
    assert_eq!((death["exit_code"].as_i64(), text(&death["log_tail"])), (Some(3), "no luck".to_owned()));
    sandbox.run(&["down", "fails"]);

    up(&sandbox, "greedy", &[], "sleep 2; exec dd if=/dev/zero of=/dev/null bs=200M count=1");
    let death = await_death(&sandbox, "greedy");
    assert_eq!(death["exit_code"], 137);
    // Podman 4.3 does not tell.
    assert_contains(&text(&death["cause"]), if is_docker() { "memory" } else { "137" });
}

#[test]
fn a_container_that_ignores_sigterm_is_killed_even_if_that_outlasts_the_call() {
    let machine = Machine::start();
    let config = config(&machine, &machine.endpoint(), "stop_grace = \"5s\"");
    let sandbox = serve(&config.replace("max_instances", "call_timeout = \"3s\", max_instances"));
    up(&sandbox, "deaf", &[], "trap '' TERM; sleep 600");
    sandbox.run(&["down", "deaf", "--timeout", "60s"]);
    assert!(machine.containers().is_empty());
}

#[test]
fn what_can_never_run_is_refused_with_the_cause() {
    let machine = Machine::start();
    let open = machine.path("open").display().to_string();
    let [beside, above, writable] = ["-not:/a:ro", "/../net:/a:ro", "/a:/a"].map(|rest| format!("mounts={open}{rest}"));
    let sandbox = serve(&config(&machine, &machine.endpoint(), &format!("allowed_mounts = [\"{open}/*:ro\"]")));
    let refusal = |name, flag, value| sandbox.fail(1, &["up", name, "--timeout", "60s", flag, value, "--", "true"]);
    for (flag, value, cause) in [
        ("--option", "privileged=true", "options.privileged"),
        ("--option", &beside, "allowed_mounts"),
        ("--option", &above, "without \"..\""),
        ("--option", &writable, "add :ro"),
        ("--image", "not an image", "options.image"),
        ("--resource", "gpus=2000", "at most 1024"),
    ] {
        assert_contains(&refusal("app", flag, value), cause);
    }
    assert!(items(&sandbox, "instances").is_empty());

    assert_contains(&refusal("nobody", "--option", "user=nobody-at-all"), "unable to find user");
    assert_contains(&refusal("gpu", "--resource", "gpus=1"), if is_docker() { "[[gpu]]" } else { "GPU" });
    eventually("the engine to be empty", || machine.containers().is_empty().then_some(()));
}

#[test]
fn containers_are_adopted_after_a_kill_and_an_exit_in_between_is_found() {
    let machine = Machine::start();
    let mut sandbox = serve(&config(&machine, &machine.endpoint(), "").replace("10m", "1s"));
    up(&sandbox, "lives", &[], POLITE);
    up(&sandbox, "dies", &[], "trap 'echo it is over; exit 7' TERM; echo up; sleep 600 & wait");
    await_log(&sandbox, "dies", "up");
    let [dies, lives] = container_ids(&sandbox).try_into().unwrap();
    let pid = machine.inspect(&lives)["State"]["Pid"].take();

    sandbox.kill_server();
    machine.run(&["stop", &format!("berth-{dies}")]);
    sandbox.serve();
    let death = await_death(&sandbox, "dies");
    assert_eq!(death["exit_code"], 7);
    assert_contains(&text(&death["log_tail"]), "it is over");
    assert!(container_ids(&sandbox).contains(&lives));
    assert_eq!(machine.inspect(&lives)["State"]["Pid"], pid);
}

#[test]
fn an_engine_that_is_away_for_a_while_costs_no_container() {
    let mut machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), "").replace("10m", "200ms"));
    up(&sandbox, "first", &[], POLITE);
    let first = container_ids(&sandbox).remove(0);

    machine.stop_service();
    up_without_waiting(&sandbox);
    let reason = || text(&sandbox.json(&["status", "app"])["reason"]);
    eventually("the reason", || reason().contains("cannot reach the engine").then_some(()));
    std::thread::sleep(std::time::Duration::from_secs(1));
    machine.start_service();
    await_log(&sandbox, "app", "up");
    assert!(machine.containers().contains(&first));
    assert_eq!(sandbox.json(&["status", "first"])["last_death"], Value::Null);
}
