//! Several applications on one cluster.

use std::time::Instant;

use berth_tests::sandbox::{Sandbox, assert_contains};

use crate::rig::{master_page, printed, query, up, wait_until, with_spark};

fn start(flags: &str) -> (Sandbox, String) {
    let sandbox = with_spark("instance_types = [{ name = 'large', resources = { memory = '12g' } }]");
    let output = up(&sandbox, &format!("--memory 1536m {flags}"));
    sandbox.write("greedy.py", include_str!("jobs/greedy.py"));
    (sandbox, output)
}

fn submit(sandbox: &Sandbox, key: &str) {
    sandbox.run(&["submit", "etl", "--no-wait", "--key", key, "--driver-memory", "512m", "greedy.py"]);
}

fn cores_of(sandbox: &Sandbox, application: &str) -> Option<u64> {
    master_page(sandbox)["activeapps"].as_array()?.iter().find(|one| one["name"] == application)?["cores"].as_u64()
}

#[test]
fn a_notebook_gets_its_part_of_a_cluster_that_a_run_has_filled_and_the_run_loses_nothing() {
    let (sandbox, output) = start("--workers 2 --connect");
    submit(&sandbox, "night");
    wait_until("the run to take all", || sandbox.path("busy").exists() && cores_of(&sandbox, "greedy.py") == Some(2));

    let asked_at = Instant::now();
    assert_contains(&query(&sandbox, printed(&output, "Spark Connect:")).expect(0).stdout, "SUM 499500");
    println!("the query took {:?}", asked_at.elapsed());
    assert_eq!(sandbox.json(&["runs", "night"])["state"], "running");
    sandbox.write("enough", "");
    let output = sandbox.run(&["wait", "--logs", "night"]);
    assert_contains(&output, "another application needs its share");
    assert_contains(&output, "TOTAL 4950");
}

#[test]
fn a_run_takes_the_only_executor_from_an_idle_notebook_and_a_second_run_says_that_it_waits() {
    let (sandbox, output) = start("--workers 1 --connect --conf spark.dynamicAllocation.executorIdleTimeout=1h");
    assert_contains(&query(&sandbox, printed(&output, "Spark Connect:")).expect(0).stdout, "SUM 499500");
    submit(&sandbox, "first");
    wait_until("the first run's task", || sandbox.path("busy").exists());

    submit(&sandbox, "second");
    wait_until("the second to say so", || sandbox.json(&["runs", "second"])["reason_code"] == "no-executor");
    assert_contains(&sandbox.run(&["runs"]), "waits for an executor, since another application has all");
    sandbox.write("enough", "");
    ["first", "second"].iter().for_each(|run| assert_contains(&sandbox.run(&["wait", "--logs", run]), "TOTAL 4950"));
}
