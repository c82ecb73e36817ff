//! Files, signals, measures and evidence.

use std::fs;

use berth_host::internals::units::Size;
use berth_tests::sandbox::{Finished, assert_contains};
use serde_json::json;

use super::*;

#[test]
fn a_run_gets_its_files_and_leaves_all_its_output_across_a_restart() {
    let machine = Machine::start();
    let mut sandbox = serve(&config(&machine, &machine.endpoint(), "log_size = \"1m\""));
    let (data, long_name) = ("0123456789".repeat(500_000), format!("{}.txt", "n".repeat(150)));
    sandbox.write(&long_name, &data);
    let script = format!(
        "#!/bin/sh\ntrap 'seq 30001 60000; printf end; exit 4' USR1\nid -u; wc -c < {long_name}; seq 30000\n\
        while :; do sleep 1 & wait; done"
    );
    sandbox.write("job.sh", &script);

    let line = ["submit", "app", "--ephemeral", "--command", "--key", "job", "--files", "job.sh,*.txt", "./job.sh"];
    let mut client = sandbox.start(&line);
    client.await_output("\n30000\n");
    sandbox.kill_server();
    machine.run_on_all(&["kill", "--signal=USR1"]);
    sandbox.serve();

    let numbers: String = (1..=60_000).map(|number| format!("{number}\n")).collect();
    let expected = format!("185\n{}\n{numbers}end", data.len());
    assert!(client.finish().expect(4).stdout == expected);
    assert!(machine.containers().is_empty());
    assert!(Finished::from(sandbox.berth(&line).output().unwrap()).expect(4).stdout == expected);
}

#[test]
fn a_run_whose_machine_is_lost_fails_with_that_reason_and_keeps_its_output() {
    let mut machine = Machine::start();
    let sandbox = serve(&format!(
        r#"
        fleet = {{ reconcile_every = "1s", missing_grace = "3s" }}
        provider.kind = "static"
        provider.machines = [{{ name = "a", address = "127.0.0.1", resources = {{ memory = "1g" }} }}]
        runtime = {{ kind = "docker", endpoint = "{}", image = "{IMAGE}", cgroup_parent = "{}" }}"#,
        machine.endpoint(),
        machine.cgroup()
    ));
    sandbox.run(&[
        "submit",
        "app",
        "--ephemeral",
        "--command",
        "--no-wait",
        "-m",
        "64m",
        "--key",
        "job",
        "sh",
        "-c",
        POLITE,
    ]);
    // Nobody reads it, so only the server can have copied it.
    eventually("the copy", || (items(&sandbox, "logs").first()?["bytes"] == 3).then_some(()));
    machine.switch_off();

    assert_contains(&sandbox.fail(1, &["wait", "job", "--timeout", "60s"]), "is lost");
    assert!(await_log(&sandbox, "job", "the container was lost").starts_with("up\n"));
}

#[test]
fn a_drain_signals_the_main_process_of_an_adopted_container_whose_last_words_are_saved() {
    let machine = Machine::start();
    let mut sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    let script = format!("(trap 'echo child too' PWR; while :; do sleep 1; done) & trap 'echo draining' PWR; {POLITE}");
    let drain = json!({"signal": "PWR", "grace": "10s", "until": {"url": "tcp://127.0.0.1:${BERTH_PORT_NEVER}"}});
    let group =
        json!({"name": "worker", "count": 1, "command": ["sh", "-c", script], "ports": ["never"], "drain": drain});
    assert_eq!(sandbox.http("PUT", "/v1/clusters/app", &json!({"groups": [group]}).to_string()).0, 200);
    await_log(&sandbox, "app", "up");
    // One that is not yet known to run is removed without a drain.
    assert_eq!(sandbox.http("GET", "/v1/clusters/app?wait=running&timeout=60s", "").1["state"], "running");
    let id = container_ids(&sandbox).remove(0);

    sandbox.kill_server().serve().run(&["scale", "app", "0"]);
    eventually("its removal", || container_ids(&sandbox).is_empty().then_some(()));
    assert_eq!(sandbox.run(&["logs", &id]), "up\ndraining\nbye\n");
}

#[test]
fn the_end_of_a_log_that_is_slow_to_read_is_saved() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), "log_size = \"64m\""));
    up(&sandbox, "app", &[], &format!("seq 500000; {}", POLITE.replace("echo up;", "echo up; touch ready;")));
    let id = container_ids(&sandbox).remove(0);
    eventually("its output", || machine.run(&["diff", &format!("berth-{id}")]).contains("ready").then_some(()));
    sandbox.run(&["down", "app"]);
    assert!(sandbox.run(&["logs", &id]).ends_with("499999\n500000\nup\nbye\n"));
}

#[test]
fn what_a_containers_children_use_grows_its_group() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    let [spin, hoard] = ["while :; do :; done", "x=$(yes | head -c 12000000); sleep 600; echo $x"];
    for (cluster, metric, target, child) in
        [("rests", "cpus", "0.3", "sleep 600"), ("spins", "cpus", "0.3", spin), ("hoards", "memory", "0.12", hoard)]
    {
        let flags = ["--cpus", "0.2", "--max-count", "2", "--metric", metric, "--target", target];
        up(&sandbox, cluster, &flags, &format!("({child}) & {POLITE}"));
    }
    for cluster in ["spins", "hoards"] {
        eventually(cluster, || (sandbox.json(&["status", cluster])["groups"][0]["count"] == 2).then_some(()));
    }
    assert_eq!(sandbox.json(&["status", "rests"])["groups"][0]["count"], 1);
}

#[test]
fn an_instance_is_no_larger_than_its_engine_says() {
    let machine = Machine::start();
    let config = config(&machine, &machine.endpoint(), "").replace("memory = \"1g\"", "memory = \"100t\", cpus = 9999");
    let sandbox = serve(&config);
    up(&sandbox, "app", &[], POLITE);
    let capacity = items(&sandbox, "instances")[0]["capacity"].clone();
    let meminfo = fs::read_to_string("/proc/meminfo").unwrap();
    let kib: u64 = meminfo.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert_eq!(text(&capacity["memory"]).parse::<Size>().unwrap(), Size(kib >> 10));
    assert!(capacity["cpus"].as_f64().is_some_and(|cpus| (1.0..9999.0).contains(&cpus)), "{capacity}");
}

#[test]
fn a_run_or_task_that_leaves_output_in_its_container_fails_and_names_it() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    sandbox.write("in.txt", "rows");
    let submit = |name, script| ["submit", name, "--ephemeral", "--command", "--files", "in.txt", "sh", "-c", script];
    sandbox.run(&submit("tidy", "cp in.txt /tmp/copy && mkdir empty"));
    assert_contains(&sandbox.fail(1, &submit("changes", "sed -i s/rows/cols/ in.txt")), "wrote in.txt");
    let complaint = sandbox.fail(1, &submit("writes", "mkdir out && cp in.txt out/part-0"));
    assert!(complaint.contains("wrote out/part-0") && complaint.contains("s3a://"), "{complaint}");
    assert_contains(&sandbox.fail(1, &["run", "--wait", "--retries", "0", "--", "touch", "result"]), "wrote result");
}
