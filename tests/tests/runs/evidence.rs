//! What is left when containers are gone.

use super::*;

#[test]
fn a_failed_runs_page_gives_its_exit_code_and_points_at_its_log() {
    let mut sandbox = with_cluster("");
    sandbox.fail(6, &submit(&["--key", "broken"], "echo the cause; exit 6"));
    let page = sandbox.kill_server().serve().run(&["runs", "broken"]);
    assert_contains(&page, "Exit code:   6");
    assert_contains(&page, "berth logs broken");

    let container = sandbox.json(&["runs", "broken"])["container"].take();
    for target in ["broken", container.as_str().unwrap()] {
        assert_eq!(sandbox.run(&["logs", "--follow", target]), "the cause\n");
    }
    assert_eq!(fs::read_dir(sandbox.path("state/containers")).unwrap().count(), 0);
}

#[test]
fn a_late_reader_gets_all_of_a_runs_output_whatever_the_runtime_keeps() {
    let sandbox = with_cluster("runtime = { kind = 'process', log_size = '1m' }");
    sandbox.run(&submit(&["--no-wait", "--key", "loud"], "seq 700000"));
    await_state(&sandbox, "loud", "succeeded");
    assert!(
        sandbox.run(&["wait", "loud", "--logs"])
            == (1..=700_000).map(|number| format!("{number}\n")).collect::<String>()
    );
}

#[test]
fn a_stopped_clusters_last_words_are_kept_although_the_server_died_while_it_stopped() {
    let mut sandbox = with_cluster("");
    let script = format!(
        "trap 'touch ~/asked; {GATE}; echo last words; exit' TERM; seq 50000; while :; do sleep 1 & wait; done"
    );
    sandbox.run(&["up", "app", "--", "sh", "-c", &script]);
    eventually("its output", || sandbox.run(&["logs", "app"]).ends_with("50000\n").then_some(()));
    sandbox.run(&["down", "app", "--no-wait"]);
    eventually("the signal", || sandbox.path("asked").exists().then_some(()));
    sandbox.kill_server().write("go", "");
    sandbox.serve().run(&["down", "app"]);

    assert!(sandbox.run(&["logs", "app"]).ends_with("| last words\n"));
    assert_eq!(sandbox.http("GET", "/v1/logs?cluster=app", "").1["items"][0]["bytes"], 64 << 10);
}

#[test]
fn a_follower_gets_the_last_words_of_a_container_that_goes() {
    let sandbox = with_cluster("");
    sandbox.run(&[
        "up",
        "app",
        "--",
        "sh",
        "-c",
        "trap 'echo bye; exit' TERM; echo up; while :; do sleep 1 & wait; done",
    ]);
    let mut follower = sandbox.start(&["logs", "app", "--follow"]);
    follower.await_output("| up\n");
    sandbox.run(&["down", "app"]);
    let printed = follower.finish().expect(0).stdout;
    assert_eq!(printed.lines().map(|line| line.split_once(" | ").unwrap().1).collect::<Vec<_>>(), ["up", "bye"]);
}

#[test]
fn a_damaged_store_of_logs_stops_neither_runs_nor_unplaces() {
    let mut sandbox = with_cluster("fleet.call_timeout = '8s'");
    sandbox.kill_server().write("state/logs.db", &"not a database ".repeat(100));
    assert_contains(&sandbox.serve().fail(8, &submit(&[], "echo words; exit 8")), "logs.db");
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_reader_is_told_of_output_that_is_no_longer_kept_but_not_of_a_run_that_printed_nothing() {
    let mut sandbox = with_cluster("");
    let line = submit(&["--key", "old"], "true");
    assert!(!sandbox.fail(0, &line).contains("no longer kept"));
    sandbox.kill_server();
    for file in ["state/logs.db", "state/logs.db-wal"] {
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    sandbox.serve();
    for line in [&line[..], &["wait", "old", "--logs"], &["logs", "old"]] {
        assert_contains(&sandbox.fail(0, line), "the output of run old is no longer kept");
    }
}

/// Its one container has printed "up", and has exited once there is a file `exited`.
const PLUGIN: &str = r#"
    while read -r line; do
        id=$(echo "$line" | sed 's/^{"id":\([0-9]*\),.*/\1/')
        case $line in
            *'"place"'*) container=$(echo "$line" | sed 's/.*"container":{.*"id":"\([^"]*\)",\("label"\|"limits"\|"owner"\).*/\1/'); result={} ;;
            *'"unplace"'*) container= result={} ;;
            *'"logs"'*) result='{"text":"up","next":2}' ;;
            *'"list_containers"'*)
                if [ -e exited ]; then state='"exited","exit_code":0'; else state='"running"'; fi
                one="{\"id\":\"$container\",\"state\":$state}"
                result="{\"containers\":[${container:+$one}]}" ;;
            *) result={} ;;
        esac
        echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
    done
"#;

#[test]
fn under_a_plugin_the_output_of_a_cancelled_run_is_marked_as_incomplete() {
    let config = "runtime = { kind = 'exec', command = ['sh', 'plugin.sh'] }\nfleet.reconcile_every = '200ms'";
    let mut sandbox = sandbox!(format!("{CONFIG}{config}"));
    sandbox.write("plugin.sh", PLUGIN);
    sandbox.serve().run(&["up", "etl", "--count", "0", "--", "true"]);
    sandbox.run(&submit(&["--no-wait", "--key", "cut"], "true"));
    await_state(&sandbox, "cut", "running");
    sandbox.run(&["cancel", "cut"]);
    assert_contains(&sandbox.run(&["logs", "cut"]), "up\nberth: this runtime does not keep");

    sandbox.write("exited", "");
    assert_eq!(sandbox.run(&submit(&["--timeout", "20s"], "true")), "up");
}
