//! A cluster through the death of Berth, and of its Master.

use berth_tests::sandbox::{assert_contains, send_signal};
use rustix::process::Signal;

use crate::rig::{Job, SUMS, master_page, printed, up, with_spark};

#[test]
fn a_shuffle_job_survives_a_kill_of_berth_and_down_leaves_no_process() {
    let mut sandbox = with_spark("");
    let output = up(&sandbox, "--workers 2 --memory 2g");
    assert_eq!(master_page(printed(&output, "Spark UI:"))["aliveworkers"], 2, "running means registered");
    assert_eq!(sandbox.json(&["status"])["instances"], 1, "the Master costs no instance");
    assert!(!sandbox.run(&["logs", "etl", "--group", "master"]).contains("REST"));
    let containers = sandbox.json(&["status", "etl"])["containers"].take();

    let mut job = Job::submit(&sandbox, &output, "", include_str!("jobs/shuffle.py"));
    job.wait_for_file("reducing");
    assert_eq!(master_page(printed(&output, "Spark UI:"))["coresused"], 2, "each Worker has an executor");
    sandbox.kill_server().serve().write("resume", "");
    assert_contains(&job.result(), SUMS);
    assert_eq!(sandbox.json(&["status", "etl"])["containers"], containers, "adopted, not restarted");

    sandbox.run(&["down", "etl"]);
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn workers_find_a_replaced_master_and_others_can_join_it() {
    let mut sandbox = with_spark("");
    let output = up(&sandbox, "--memory 1536m");
    let (url, ui_url) = (printed(&output, "Spark Master:"), printed(&output, "Spark UI:"));

    send_signal(sandbox.pids_of("deploy.master.Master")[0], Signal::KILL);
    for state in ["resizing", "running"] {
        assert_eq!(sandbox.http("GET", &format!("/v1/clusters/etl?wait={state}&timeout=5m"), "").1["state"], state);
    }
    assert_eq!(master_page(ui_url)["aliveworkers"], 1);

    sandbox.set_env("_SPARK_AUTH_SECRET", sandbox.run(&["secret", "etl"]).trim());
    let join = ["up", "more", "--master", url, "--secret-env", "_SPARK_AUTH_SECRET", "--timeout", "3m"];
    assert_eq!(printed(&sandbox.run(&join), "Spark Master:"), url);
    assert_eq!(master_page(ui_url)["aliveworkers"], 2);
    let job = Job::submit(&sandbox, &output, "", include_str!("../../../examples/word_count.py"));
    assert_contains(&job.result(), "('instances', 2000), ('it', 1000), ('room', 2000), ('the', 2000)]");
}
