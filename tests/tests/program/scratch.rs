//! Scratch volumes, on the `process` runtime.

use std::fs;

use berth_tests::sandbox::assert_contains;
use berth_tests::{eventually, sandbox};
use serde_json::json;

const WITH_DISK: &str = "instance_types = [{ name = 't', resources = { memory = '8g', disk = '10g' } }]";

#[test]
fn a_pod_shares_a_volume_that_outlasts_the_server_and_goes_with_the_pod() {
    let mut sandbox = sandbox!(format!("container.memory = '64m'\n{WITH_DISK}"));
    let write = |name: &str| json!(["sh", "-c", format!("echo > ${{BERTH_SCRATCH}}/{name}-$$; exec sleep 600")]);
    let groups = json!({"groups": [
        {"name": "main", "count": 2, "scratch": {"size": "6g"}, "command": write("main")},
        {"name": "side", "sidecar_of": "main", "scratch": {}, "command": write("side")},
    ]});
    assert_eq!(sandbox.serve().http("PUT", "/v1/clusters/a", &groups.to_string()).0, 200);
    let root = sandbox.path("state/scratch");
    let files_by_volume = || -> Vec<usize> {
        let volumes = fs::read_dir(&root).into_iter().flatten().flatten();
        volumes.map(|volume| fs::read_dir(volume.path().join("files")).map_or(0, Iterator::count)).collect()
    };
    eventually("two files in each of two volumes", || (files_by_volume() == [2, 2]).then_some(()));
    assert_eq!(sandbox.json(&["instances"])["items"].as_array().unwrap().len(), 2, "one has no disk for both");

    sandbox.kill_server().serve();
    assert_eq!(files_by_volume(), [2, 2]);
    sandbox.run(&["down", "a", "--no-wait"]);
    sandbox.kill_server().serve().run(&["down", "a"]);
    assert_eq!(files_by_volume(), [0; 0]);
}

#[test]
fn a_task_gets_an_empty_one_and_what_cannot_be_had_is_refused() {
    let mut sandbox = sandbox!(format!("container.memory = '64m'\n{WITH_DISK}"));
    let script = "cd \"${BERTH_SCRATCH:?}\" && test -z \"$(ls)\" && touch used";
    sandbox.serve().run(&["run", "--wait", "--tasks", "3", "--retries", "0", "--scratch", "--", "sh", "-c", script]);

    assert_contains(&sandbox.fail(1, &["up", "a", "--scratch=11g", "--", "true"]), "disk = 11GiB");
    let mounted = json!({"groups": [{"name": "g", "count": 1, "command": ["true"], "scratch": {"path": "/data"}}]});
    let (status, problem) = sandbox.http("PUT", "/v1/clusters/a", &mounted.to_string());
    assert_eq!(status, 422);
    assert_contains(problem["detail"].as_str().unwrap(), "scratch.path");
}

#[test]
fn a_container_that_writes_past_its_size_is_ended_with_that_reason() {
    let mut sandbox = sandbox!(format!("container.memory = '64m'\n{WITH_DISK}"));
    let script = |megabytes| format!("head -c {megabytes}000000 /dev/zero > $BERTH_SCRATCH/data; exec sleep 600");
    sandbox.serve().run(&["up", "modest", "--scratch=4m", "--", "sh", "-c", &script(3)]);
    let greedy = ["run", "--wait", "--retries", "0", "--timeout", "60s", "--scratch=4m", "--", "sh", "-c", &script(9)];
    assert_contains(&sandbox.fail(137, &greedy), "wrote more than its scratch size of 4MiB");
    assert_eq!(sandbox.json(&["status", "modest"])["last_death"], json!(null));
}
