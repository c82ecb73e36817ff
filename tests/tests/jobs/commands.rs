//! `berth run`, `jobs`, `wait` and `cancel`, and the commands that are about all work.

use super::*;

#[test]
fn a_new_user_needs_no_server_and_a_refused_job_leaves_none() {
    let sandbox = sandbox!("");
    let berth = |arguments: &[&str]| Finished::from(sandbox.unconfigured(arguments).output().unwrap());
    assert_contains(&berth(&run("--tasks 0", "true")).expect(1).stderr, "from 1 to 100000 tasks");
    assert_contains(&berth(&["jobs"]).expect(1).stderr, "no server is running");

    let accepted = berth(&["run", "--memory", "64m", "echo", "hello"]).expect(0);
    assert_contains(&accepted.stderr, "Started a local server");
    assert!(accepted.stdout.starts_with("echo-"), "{}", accepted.stdout);
    assert_eq!(berth(&["wait", "--logs", accepted.stdout.trim()]).expect(0).stdout, "hello\n");
    berth(&["stop"]).expect(0);
}

#[test]
fn a_job_exits_with_the_code_of_its_first_task_that_has_no_retries_left() {
    let sandbox = serve("");
    let script =
        "case $BERTH_TASK_INDEX/$BERTH_TASK_ATTEMPT in 1/1) exit 5;; 2/*) echo no input; exit 7;; 3/*) exit 8;; esac";
    let said = sandbox.fail(7, &run("--name etl --tasks 5 --retries 1 --wait", script));
    assert_contains(&said, "job etl has failed: 2 of 5 tasks failed");
    assert_contains(&said, "`berth logs --task 2 etl` has more:\nno input");
    assert_eq!(of_tasks(&sandbox, "etl", "exit_code"), json!([0, 0, 7, 8, 0]));
    assert_eq!(of_tasks(&sandbox, "etl", "attempts"), json!([1, 2, 2, 2, 1]));

    let page = sandbox.run(&["jobs", "etl", "--state", "failed"]);
    assert_contains(&page, "3 succeeded, 2 failed");
    let rows = page.lines().filter(|line| line.starts_with(char::is_numeric));
    let rows: Vec<_> = rows.map(|line| line.split_whitespace().take(3).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows, ["2 failed 7", "3 failed 8"]);
    assert_contains(&sandbox.run(&["jobs"]), "3/5");
    sandbox.fail(7, &["wait", "etl"]);
}

#[test]
fn a_key_runs_a_job_once_and_is_refused_for_another_request() {
    let sandbox = serve("");
    for _ in 0..2 {
        sandbox.run(&run("--key day/1 --workload nightly --wait", "echo ran >> ~/runs"));
    }
    assert_eq!(await_lines(&sandbox, "runs", 1), "ran\n");
    assert_contains(&sandbox.fail(1, &run("--key day/1", "true")), "submitted with a different request");
    assert_eq!(sandbox.json(&["jobs", "day/1"])["workload"], "nightly");
    sandbox.run(&["wait", "day/1"]);
}

#[test]
fn timeouts_and_cancel_end_a_job_and_its_processes() {
    let sandbox = serve("");
    let said = sandbox.fail(1, &run("--task-timeout 300ms --retries 0 --wait", "sleep 601"));
    assert_contains(&said, "longer than task_timeout = 300ms");
    assert_contains(&sandbox.fail(1, &run("--timeout 300ms --wait", "sleep 601")), "has timed out");

    sandbox.run(&run("--name long --tasks 6", "echo >> ~/begun; sleep 601"));
    await_lines(&sandbox, "begun", 4);
    assert_contains(&sandbox.fail(3, &["wait", "long", "--timeout", "100ms"]), "job long was running");
    assert_contains(&sandbox.fail(1, &["down", "job.long"]), "cancel the job long instead");
    assert_eq!(sandbox.run(&["cancel", "long"]), "Job long was cancelled\n");
    assert_eq!(of_tasks(&sandbox, "long", "state"), json!(vec!["cancelled"; 6]));
    assert_eq!(sandbox.pids_of("sleep 601"), [0; 0]);
    sandbox.fail(1, &["wait", "long"]);
    assert_contains(&sandbox.run(&["events", "long"]), "job long is cancelled");
}

#[test]
fn the_configuration_sets_the_ranking_and_a_job_can_override_it_and_limit_its_launches() {
    let sandbox = serve("jobs.ranking = 'spread'");
    let instances_of = |flags: &str| {
        let name = sandbox.run(&run(flags, "sleep 600"));
        let path = format!("/v1/jobs/{}", name.trim());
        eventually("two tasks", || (sandbox.http("GET", &path, "").1["running"] == 2).then_some(()));
        let containers = sandbox.http("GET", "/v1/containers", "").1;
        let instances =
            containers["items"].as_array().unwrap().iter().map(|container| container["instance"].to_string());
        let count = instances.collect::<std::collections::HashSet<_>>().len();
        sandbox.run(&["cancel", name.trim()]);
        count
    };
    assert_eq!(instances_of("--tasks 9 --max-instances 1"), 1);
    assert_eq!(sandbox.json(&["status"])["instances"], 1);
    assert_eq!(instances_of("--tasks 2 --memory 128m"), 2);
    assert_eq!([instances_of("--tasks 2"), instances_of("--tasks 2 --ranking best-fit")], [2, 1]);
}

#[test]
fn a_name_that_a_run_and_a_job_share_is_never_guessed() {
    let sandbox = serve("");
    sandbox.fail(4, &["submit", "home", "--ephemeral", "--command", "--key", "twin", "sh", "-c", "exit 4"]);
    sandbox.run(&run("--name twin --retries 0", "exit 5"));
    assert_contains(&sandbox.fail(1, &["cancel", "twin"]), "write run.twin or job.twin");
    sandbox.fail(4, &["wait", "run.twin"]);
    sandbox.fail(5, &["wait", "job.twin"]);
}

#[test]
fn a_flag_after_a_scratch_size_still_counts_and_commands_for_clusters_point_to_those_for_jobs() {
    let sandbox = serve("");
    sandbox
        .fail(5, &["run", "--scratch", "0m", "--name=j", "-m", "64m", "--retries=0", "--wait", "sh", "-c", "exit 5"]);
    assert_contains(&sandbox.fail(1, &["explain", "j"]), "job j has ended");
    assert_contains(&sandbox.fail(1, &["down", "j"]), "`berth cancel j");
    assert_contains(&sandbox.fail(1, &["logs", "j", "--group", "g"]), "only a cluster has groups");
}

#[test]
fn status_stop_and_destroy_account_for_jobs() {
    let mut sandbox = serve("");
    sandbox.run(&run("--name done --wait", "true"));
    sandbox.run(&run("--name busy --tasks 6", "echo >> ~/begun; sleep 601"));
    await_lines(&sandbox, "begun", 4);
    let status = sandbox.run(&["status"]);
    assert!(status.contains("busy") && status.contains("0/6") && !status.contains("done"), "{status}");
    assert_contains(&sandbox.run(&["status", "busy"]), "4 running, 2 waiting");
    assert_contains(&sandbox.run(&["explain", "busy"]), "task");
    assert_contains(&sandbox.run(&["stop"]), "until a server runs: busy\n");

    sandbox.kill_server().run(&["destroy", "--yes", "--settle", "0s"]);
    assert_eq!(sandbox.pids_of("sleep 601"), [0; 0]);
    assert_eq!(sandbox.serve().json(&["jobs"])["items"], json!([]));
}
