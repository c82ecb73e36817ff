//! Growing, shrinking, moving and stopping.

use std::fs;
use std::path::Path;

use berth_tests::sandbox::{Sandbox, assert_contains};
use serde_json::Value;

use crate::rig::{Job, SUMS, master_page, up, with_spark};

const PLAIN_LOG: &str = "--conf spark.eventLog.compress=false --conf spark.eventLog.rolling.enabled=false";
const GATED: &str = include_str!("jobs/gated.py");

fn workers(sandbox: &Sandbox) -> Value {
    sandbox.http("GET", "/v1/clusters/etl", "").1["groups"][1].take()
}

fn let_end(sandbox: &Sandbox, tasks: &[u32]) {
    tasks.iter().for_each(|task| drop(sandbox.write(&format!("end-{task}"), "")));
}

/// The job has six.
fn assert_no_task_failed_or_was_repeated(events: &Path) {
    let log =
        fs::read_dir(events).unwrap().flatten().find(|file| file.file_name().to_string_lossy().starts_with("app-"));
    let log = fs::read_to_string(log.unwrap().path()).unwrap();
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let ends = events.filter(|event| event["Event"] == "SparkListenerTaskEnd");
    assert_eq!(ends.map(|end| end["Task End Reason"]["Reason"].clone()).collect::<Vec<_>>(), ["Success"; 6]);
}

#[test]
fn a_backlog_grows_a_cluster_from_nothing_and_an_idle_application_lets_it_shrink_and_stop() {
    let sandbox = with_spark("");
    let flags = "--memory 1536m --min-workers 0 --max-workers 2 --down-window 5s --grace 5s";
    let output = up(&sandbox, flags);
    assert_eq!(workers(&sandbox)["count"], 0);

    sandbox.write("stay", "");
    let mut job = Job::submit(&sandbox, &output, "", GATED);
    job.wait_for_file("begun-0");
    job.wait_for_file("begun-1");
    assert_eq!(workers(&sandbox)["count"], 2, "five tasks want five Workers");

    let_end(&sandbox, &[0, 1, 2, 3, 4]);
    job.wait_for_file("done");
    job.wait_until("no Worker is left", || {
        workers(&sandbox)["count"] == 0 && sandbox.pids_of("worker.Worker").is_empty()
    });
    assert_eq!(master_page(&sandbox)["activeapps"][0]["cores"], 0);

    up(&sandbox, &format!("{flags} --stop-after-idle 7s --no-wait"));
    job.wait_until("the cluster's stop", || {
        assert_eq!(workers(&sandbox)["count"], 0, "an application with no cores and no tasks is not waiting");
        sandbox.http("GET", "/v1/clusters/etl", "").1["state"] == "stopped"
    });
    fs::remove_file(sandbox.path("stay")).unwrap();
    assert_contains(&job.result(), SUMS);
}

#[test]
fn a_job_runs_through_a_scale_down_with_no_task_failed_or_repeated() {
    let sandbox = with_spark("");
    let events = sandbox.path("events");
    fs::create_dir(&events).unwrap();
    let output = up(&sandbox, &format!("--workers 2 --memory 1536m --event-log {}", events.display()));
    assert_eq!(sandbox.json(&["status"])["instances"], 1, "the Workers share an address");
    let mut job = Job::submit(&sandbox, &output, PLAIN_LOG, GATED);

    // Each Worker holds one task's output, and is in the middle of another.
    job.wait_for_file("begun-1");
    let_end(&sandbox, &[0, 1]);
    job.wait_for_file("begun-3");
    sandbox.run(&["scale", "etl", "1", "--no-wait"]);
    job.wait_until("the decommissioning", || master_page(&sandbox)["workers"].to_string().contains("DECOMMISSIONED"));
    // It is the driver that hands out the tasks.
    job.wait_for_log("Decommission executors");
    assert_eq!((&workers(&sandbox)["draining"], sandbox.pids_of("worker.Worker").len()), (&1.into(), 2));

    let_end(&sandbox, &[2, 3]);
    job.wait_until("the Worker's end", || sandbox.pids_of("worker.Worker").len() == 1);
    let_end(&sandbox, &[4]);
    assert_contains(&job.result(), SUMS);

    assert_no_task_failed_or_was_repeated(&events);
}

#[test]
fn a_job_runs_through_the_consolidation_of_its_workers_with_no_task_failed_or_repeated() {
    let sandbox = with_spark("[[instance_types]]\nname = 'local'\nresources.memory = '4g'\nprice = 1");
    let events = sandbox.path("events");
    fs::create_dir(&events).unwrap();
    sandbox.run(&["up", "filler", "--memory", "2g", "--", "sleep", "3600"]);
    // The tasks outlast this grace, which a move must not go by.
    let flags = format!("--workers 2 --memory 1536m --master-memory 384m --grace 1s --event-log {}", events.display());
    let output = up(&sandbox, &flags);
    assert_eq!(sandbox.json(&["status"])["instances"], 2);
    let mut job = Job::submit(&sandbox, &output, PLAIN_LOG, GATED);

    // Each Worker holds one task's output, and is in the middle of another.
    job.wait_for_file("begun-1");
    let_end(&sandbox, &[0, 1]);
    job.wait_for_file("begun-3");
    sandbox.run(&["down", "filler"]);
    job.wait_until("a move is possible", || {
        sandbox.json(&["consolidate", "--dry-run"])["steps"][0]["reason_code"] == "spare"
    });
    sandbox.run(&["consolidate"]);
    job.wait_for_log("Decommission executors");
    job.wait_for_file("begun-4");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!((&workers(&sandbox)["draining"], sandbox.pids_of("worker.Worker").len()), (&1.into(), 3));

    let_end(&sandbox, &[2, 3]);
    job.wait_until("the instance's release", || sandbox.json(&["status"])["instances"] == 1);
    assert_eq!(sandbox.pids_of("worker.Worker").len(), 2);
    let_end(&sandbox, &[4]);
    assert_contains(&job.result(), SUMS);
    assert_no_task_failed_or_was_repeated(&events);
}
