//! Real Spark on the default provider and runtime. Needs Java, and a Python with pyspark, first in PATH or named
//! by `PYSPARK_PYTHON`. Run it with `cargo test --test spark`.

use std::process::Stdio;
use std::time::Duration;

use berth_tests::sandbox::{Finished, Sandbox, assert_contains, http, send_signal};
use berth_tests::{sandbox, within};
use rustix::process::Signal;
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(300);

/// Its reduce stage waits for a file, so that the kill is sure to come between the shuffle's write and its end.
const JOB: &str = r#"
import pathlib, sys, time
from pyspark import SparkContext

folder = pathlib.Path(sys.argv[1])

def pause(rows):
    (folder / "reducing").touch()
    while not (folder / "resume").exists():
        time.sleep(0.1)
    return rows

with SparkContext() as spark:
    sums = spark.parallelize(range(100_000), 4).map(lambda n: (n % 3, n)).reduceByKey(lambda a, b: a + b)
    print("RESULT", sorted(sums.mapPartitions(pause).collect()))
"#;

fn with_spark() -> Sandbox {
    let mut sandbox = sandbox!("");
    if let Some(python) = std::env::var_os("PYSPARK_PYTHON") {
        sandbox.set_env("PYSPARK_PYTHON", python);
    }
    sandbox.serve();
    sandbox
}

fn printed<'a>(output: &'a str, label: &str) -> &'a str {
    output.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_else(|| panic!("no {label} in {output}")).trim()
}

/// Runs the line that `up` printed, through a shell, as a user would.
fn submit(sandbox: &Sandbox, up_output: &str, application: &str) -> std::process::Child {
    let line = up_output.lines().find(|line| line.contains("spark-submit")).unwrap();
    let mut shell = sandbox.command("sh");
    let log = std::fs::File::create(sandbox.path("driver.log")).unwrap();
    shell.arg("-c").arg(format!("exec {line} {application}")).env("SPARK_LOCAL_IP", "127.0.0.1");
    shell.stdout(Stdio::piped()).stderr(log).spawn().unwrap()
}

fn result(sandbox: &Sandbox, mut job: std::process::Child) -> String {
    within(PATIENCE, "the job to end", || job.try_wait().unwrap());
    let stderr = std::fs::read_to_string(sandbox.path("driver.log")).unwrap();
    Finished { stderr, ..job.wait_with_output().unwrap().into() }.expect(0).stdout
}

fn master_page(ui_url: &str) -> Value {
    http("GET", &format!("{ui_url}/json/"), "", "").1
}

#[test]
fn a_shuffle_job_survives_a_kill_of_berth_and_down_leaves_no_process() {
    let mut sandbox = with_spark();
    let up = sandbox.run(&["up", "etl", "--spark", "--workers", "2", "--memory", "2g"]);
    assert_eq!(master_page(printed(&up, "Spark UI:"))["aliveworkers"], 2, "running means registered");
    assert_eq!(sandbox.json(&["status"])["instances"], 1, "the Master costs no instance");
    assert!(!sandbox.run(&["logs", "etl", "--group", "master"]).contains("REST"));
    let containers = sandbox.json(&["status", "etl"])["containers"].take();

    let script = sandbox.write("job.py", JOB);
    let mut job = submit(&sandbox, &up, &format!("{} {}", script.display(), sandbox.path("").display()));
    within(PATIENCE, "the reduce stage", || {
        (sandbox.path("reducing").exists() || job.try_wait().unwrap().is_some()).then_some(())
    });
    assert_eq!(master_page(printed(&up, "Spark UI:"))["coresused"], 2, "each Worker has an executor");
    sandbox.kill_server().serve().write("resume", "");
    assert_contains(&result(&sandbox, job), "RESULT [(0, 1666683333), (1, 1666616667), (2, 1666650000)]");
    assert_eq!(sandbox.json(&["status", "etl"])["containers"], containers, "adopted, not restarted");

    sandbox.run(&["down", "etl"]);
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn workers_find_a_replaced_master_and_others_can_join_it() {
    let sandbox = with_spark();
    let up = sandbox.run(&["up", "etl", "--spark", "--memory", "1536m"]);
    let (url, ui_url) = (printed(&up, "Spark Master:"), printed(&up, "Spark UI:"));

    send_signal(sandbox.pids_of("deploy.master.Master")[0], Signal::KILL);
    for state in ["resizing", "running"] {
        assert_eq!(sandbox.http("GET", &format!("/v1/clusters/etl?wait={state}&timeout=5m"), "").1["state"], state);
    }
    assert_eq!(master_page(ui_url)["aliveworkers"], 1);

    assert_eq!(printed(&sandbox.run(&["up", "more", "--master", url]), "Spark Master:"), url);
    assert_eq!(master_page(ui_url)["aliveworkers"], 2);
    let example = sandbox.write("word_count.py", include_str!("../../examples/word_count.py"));
    let job = submit(&sandbox, &up, &format!("'{}'", example.display()));
    assert_contains(&result(&sandbox, job), "('instances', 2000), ('it', 1000), ('room', 2000), ('the', 2000)]");
}
