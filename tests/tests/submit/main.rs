//! `berth submit` with real Spark, on the default provider and runtime. Needs Java, and a Python with pyspark, first
//! in PATH or named by `PYSPARK_PYTHON`. `BERTH_TEST_SPARK_3_PYTHON` names one with pyspark 3.5. Run it with
//! `cargo test --test submit`.

mod nights;

use std::time::Duration;

use berth_tests::ports::{own_fleet_ports, own_port};
use berth_tests::sandbox::{Finished, Sandbox, assert_contains};
use berth_tests::{sandbox, within};

/// JVMs start slowly on a busy machine.
const PATIENCE: Duration = Duration::from_secs(300);

const SMALL_JVMS: &str = "
spark.driver.memory 512m
spark.driver.extraJavaOptions -XX:+UseSerialGC -XX:TieredStopAtLevel=1
spark.executor.extraJavaOptions -XX:+UseSerialGC -XX:TieredStopAtLevel=1
spark.task.maxFailures 1
";

fn with_spark() -> Sandbox {
    with_spark_and("")
}

fn with_spark_and(config: &str) -> Sandbox {
    let types = "instance_types = [{ name = 'large', resources = { memory = '8g' }, price = 1 }]\n";
    let mut sandbox = sandbox!(own_fleet_ports() + types + config);
    if let Some(python) = std::env::var_os("PYSPARK_PYTHON") {
        sandbox.set_env("PYSPARK_PYTHON", python);
    }
    sandbox.write("small.conf", SMALL_JVMS);
    sandbox.write("steps.py", include_str!("steps.py"));
    sandbox.write("job.py", include_str!("job.py"));
    sandbox.serve();
    sandbox
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[test]
fn an_ephemeral_run_survives_a_kill_of_client_and_server_and_leaves_nothing_running() {
    let mut sandbox = with_spark();
    let line = format!(
        "submit nightly --ephemeral --workers 1 --memory 1536m --key night-1 --timeout 10m \
         --properties-file small.conf --py-files steps.py job.py --pause {}",
        sandbox.path("").display()
    );
    let mut client = sandbox.start(&words(&line));
    within(PATIENCE, "the reduce stage", || (sandbox.path("reducing").exists() || client.has_ended()).then_some(()));
    assert!(!client.has_ended(), "{}", client.finish().expect(0).stdout);
    drop(client);
    sandbox.kill_server().write("resume", "");

    // With no client at all.
    let cluster = sandbox.serve().http("GET", "/v1/clusters/nightly?wait=stopped&timeout=5m", "").1;
    assert_eq!(cluster["state"], "stopped", "{cluster}");
    assert_eq!(sandbox.processes(), []);

    let output = sandbox.run(&words(&line));
    assert_eq!(output.matches("RESULT [(0, 1666683333), (1, 1666616667), (2, 1666650000)]").count(), 1, "{output}");
    assert_eq!(sandbox.json(&["status"])["containers"], 0, "the retry starts nothing");
}

#[test]
fn a_failing_job_leaves_the_drivers_and_the_executors_evidence_and_its_cluster_running() {
    let sandbox = with_spark();
    sandbox.run(&words("up etl --spark --memory 1536m"));
    let line = "submit etl --key broken --timeout 5m --properties-file small.conf --py-files steps.py job.py --fail";
    assert_contains(&sandbox.fail(1, &words(line)), "berth logs broken");
    assert_eq!(sandbox.json(&["status", "etl"])["state"], "running");
    assert_eq!(sandbox.pids_of("SparkSubmit"), [0; 0]);

    let page = sandbox.run(&["runs", "broken"]);
    assert_contains(&page, "Exit code:   1");
    assert!(page.starts_with("Run broken has failed: ValueError: bad row"), "{page}");
    let executor = page.split_whitespace().find(|word| word.ends_with("/stderr")).unwrap_or_else(|| panic!("{page}"));
    assert_contains(&sandbox.run(&["logs", executor]), "only the executor says this");

    sandbox.run(&["down", "etl"]);
    let evidence = sandbox.run(&["logs", "broken"]);
    assert_contains(&evidence, "ValueError: bad row");
    assert_contains(&evidence, "/stderr | only the executor says this");
    assert_contains(&sandbox.run(&["logs", "etl", "--group", "worker"]), "Asked to launch executor");
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_job_that_was_written_for_spark_submit_finds_its_files_and_keeps_its_output() {
    let sandbox = with_spark();
    sandbox.write("habits.py", include_str!("habits.py"));
    sandbox.write("own.conf", &format!("{SMALL_JVMS}spark.acme.key sesame"));
    std::fs::create_dir(sandbox.path("lib")).unwrap();
    for name in ["driver", "common"] {
        sandbox.write(&format!("{name}.txt"), "");
        let mut zip = sandbox.command(std::env::var_os("PYSPARK_PYTHON").unwrap_or("python3".into()));
        zip.args(words(&format!("-m zipfile -c lib/{name}.jar {name}.txt")));
        Finished::from(zip.output().unwrap()).expect(0);
        std::fs::remove_file(sandbox.path(&format!("{name}.txt"))).unwrap();
    }
    // Both executors are on this machine, so the second must take the port after this one.
    let port = own_port();
    let line = "up etl --spark --workers 2 --memory 1536m --conf spark.jars=lib/common.jar";
    sandbox.run(&words(&format!("{line} --conf spark.blockManager.port={port}")));

    let line = "submit etl --timeout 5m --properties-file own.conf --driver-class-path lib/driver.jar habits.py";
    let output = sandbox.run(&words(line));
    for finding in ["ROWS 100", "CLASS PATH True", "JARS ['common.jar']", "KEY True False", "PAGES false False"] {
        assert_contains(&output, finding);
    }
    assert!(!output.contains("ERROR"), "{output}");
    assert!(["out", "spark-warehouse/five"].iter().all(|folder| sandbox.path(folder).join("_SUCCESS").exists()));
}
