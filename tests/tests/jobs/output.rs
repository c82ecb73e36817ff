//! Tasks' output: while they run, and once they are gone.

use super::*;

#[test]
fn output_is_followed_live_and_read_again_by_job_and_index() {
    let sandbox = serve("");
    sandbox.run(&run("--name etl --tasks 6", &format!("echo first $BERTH_TASK_INDEX; {GATE}; printf last")));
    let follower = sandbox.start(&["logs", "etl", "--follow"]);
    eventually("live output", || (sandbox.run(&["logs", "etl", "--task", "3"]) == "first 3\n").then_some(()));
    assert_contains(&finish(&sandbox, &["logs", "etl", "--task", "5"]).expect(0).stderr, "has not started");

    sandbox.write("go", "");
    let all: Vec<_> =
        (0..6).flat_map(|index| [format!("{index} | first {index}"), format!("{index} | last")]).collect();
    assert_eq!(sorted_lines(&follower.finish().expect(0).stdout), all);
    sandbox.run(&["wait", "etl"]);
    assert_eq!(sandbox.run(&["logs", "etl", "--task", "5"]), "first 5\nlast\n");
    assert_contains(&sandbox.run(&["logs", "etl", "--task", "5", "-o", "json"]), r#""task":5"#);
    assert_contains(&sandbox.fail(1, &["logs", "etl", "--task", "6"]), "job etl has no task 6");
}

#[test]
fn only_the_end_is_kept_and_apart_from_the_logs_of_runs() {
    let mut sandbox = serve("");
    sandbox.run(&["submit", "home", "--ephemeral", "--command", "--key", "report", "echo", "evidence"]);
    sandbox.fail(1, &run("--name loud --retries 1 --wait", "seq 100000; echo attempt $BERTH_TASK_ATTEMPT; false"));
    let kept = finish(&sandbox, &["logs", "loud"]).expect(0);
    assert!(kept.stdout.ends_with("100000\nattempt 2\n") && kept.stdout.len() == 64 << 10, "{}", kept.stdout.len());
    assert_contains(&kept.stderr, "bytes of the output of task 0 are no longer kept");

    let saved = |query: &str| sandbox.http("GET", &format!("/v1/logs{query}"), "").1["items"].take();
    let attempts = saved("?cluster=job.loud");
    assert_eq!([&attempts, &saved("")].map(|logs| logs.as_array().unwrap().len()), [2, 1]);
    assert!(sandbox.run(&["logs", attempts[0]["container"].as_str().unwrap()]).ends_with("attempt 1\n"));

    sandbox.kill_server();
    for file in ["task-logs.db", "task-logs.db-wal", "task-logs.db-shm"] {
        fs::remove_file(sandbox.path(&format!("state/{file}"))).unwrap();
    }
    assert_eq!(sandbox.serve().run(&["logs", "report"]), "evidence\n");
    let remains = finish(&sandbox, &["logs", "loud"]).expect(0);
    assert_contains(&remains.stderr, "no longer kept");
    assert!(remains.stdout.ends_with("attempt 2\n") && remains.stdout.lines().count() == 20, "{}", remains.stdout);
}

#[test]
fn the_files_that_tasks_write_are_kept_apart_or_else_the_tasks_fail() {
    let sandbox = serve("");
    let script = "test $BERTH_TASK_INDEX = 1 || echo $BERTH_TASK_INDEX > result";
    assert_contains(
        &finish(&sandbox, &run("--name etl --tasks 3 --wait", script)).expect(0).stderr,
        "berth-output/etl",
    );
    let result = |index| fs::read_to_string(sandbox.path(&format!("berth-output/etl/{index}/result"))).ok();
    assert_eq!([0, 1, 2].map(result), [Some("0\n".to_owned()), None, Some("2\n".to_owned())]);

    sandbox.run(&run("--name again --wait", "mkdir work && touch work/a && test $BERTH_TASK_ATTEMPT = 2"));
    assert!(
        ["0", "0.earlier-1"].iter().all(|folder| sandbox.path(&format!("berth-output/again/{folder}/work/a")).exists())
    );

    let request = json!({"name": "remote", "tasks": 1, "retries": 0, "command": ["sh", "-c", script]});
    assert_eq!(sandbox.http("POST", "/v1/jobs", &request.to_string()).0, 200);
    assert_contains(&sandbox.fail(1, &["wait", "remote"]), "wrote result, which is removed with it");
}
