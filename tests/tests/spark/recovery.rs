//! A cluster through the death of Berth, and of its Master.

use berth_tests::sandbox::{assert_contains, send_signal};
use rustix::process::Signal;

use crate::rig::{Job, SUMS, master_page, printed, query, up, wait_until, with_spark};

#[test]
fn a_shuffle_job_survives_a_kill_of_berth_and_down_leaves_no_process() {
    let mut sandbox = with_spark("");
    let output = up(&sandbox, "--workers 2 --memory 2g");
    assert_eq!(master_page(&sandbox)["aliveworkers"], 2, "running means registered");
    assert_eq!(sandbox.json(&["status"])["instances"], 1, "the Master costs no instance");
    assert!(!sandbox.run(&["logs", "etl", "--group", "master"]).contains("REST"));
    let containers = sandbox.json(&["status", "etl"])["containers"].take();

    let mut job = Job::submit(&sandbox, &output, "", include_str!("jobs/shuffle.py"));
    job.wait_for_file("reducing");
    assert_eq!(master_page(&sandbox)["coresused"], 2, "each Worker has an executor");
    sandbox.kill_server().serve().write("resume", "");
    assert_contains(&job.result(), SUMS);
    assert_eq!(sandbox.json(&["status", "etl"])["containers"], containers, "adopted, not restarted");

    sandbox.run(&["down", "etl"]);
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_job_and_a_notebook_go_on_through_the_death_of_their_master() {
    let sandbox = with_spark("instance_types = [{ name = 'large', resources = { memory = '8g' } }]");
    let output = up(&sandbox, "--workers 2 --memory 1536m --connect --conf spark.cores.max=1");
    let containers = sandbox.json(&["status", "etl"])["containers"].take();
    let mut job = Job::submit(&sandbox, &output, "", include_str!("jobs/shuffle.py"));
    job.wait_for_file("reducing");

    let [master] = sandbox.pids_of("deploy.master.Master")[..] else { panic!("{:?}", sandbox.processes()) };
    send_signal(master, Signal::KILL);
    job.wait_for_log("Master has changed");
    wait_until("the recovery", || master_page(&sandbox)["status"] == "ALIVE");
    let page = master_page(&sandbox);
    assert_eq!((&page["aliveworkers"], page["activeapps"].as_array().unwrap().len()), (&2.into(), 2));
    sandbox.write("resume", "");
    assert_contains(&job.result(), SUMS);

    assert_contains(&query(&sandbox, printed(&output, "Spark Connect:")).expect(0).stdout, "SUM 499500");
    assert_eq!(sandbox.json(&["status", "etl"])["containers"], containers, "nothing was replaced");
}

#[test]
fn workers_find_a_replaced_master_and_others_can_join_it() {
    let mut sandbox = with_spark("");
    let output = up(&sandbox, "--memory 1536m");
    let url = printed(&output, "Spark Master:");

    let run = ["submit", "etl", "--no-wait", "--key", "idle", "--driver-memory", "512m", "idle.py"];
    sandbox.write("idle.py", "import time\ntime.sleep(600)");
    sandbox.run(&run);
    sandbox.http("GET", "/v1/runs/idle?wait=running&timeout=5m", "");
    // The shell that keeps the Master is its container's main process.
    send_signal(sandbox.pids_of("class=Master")[0], Signal::KILL);
    for state in ["resizing", "running"] {
        assert_eq!(sandbox.http("GET", &format!("/v1/clusters/etl?wait={state}&timeout=5m"), "").1["state"], state);
    }
    assert_eq!(master_page(&sandbox)["aliveworkers"], 1);
    assert_contains(&sandbox.fail(1, &["wait", "idle"]), "its Spark Master has died");

    sandbox.set_env("_SPARK_AUTH_SECRET", sandbox.run(&["secret", "etl"]).trim());
    let join = ["up", "more", "--master", url, "--secret-env", "_SPARK_AUTH_SECRET", "--timeout", "3m"];
    assert_eq!(printed(&sandbox.run(&join), "Spark Master:"), url);
    assert_eq!(master_page(&sandbox)["aliveworkers"], 2);
    let job = Job::submit(&sandbox, &output, "", include_str!("../../../examples/word_count.py"));
    assert_contains(&job.result(), "('instances', 2000), ('it', 1000), ('room', 2000), ('the', 2000)]");
}
