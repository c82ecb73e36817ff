//! Spark on two engines, as two `static` machines.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use berth_tests::ports::own_fleet_ports;
use berth_tests::sandbox::{Finished, assert_contains};
use berth_tests::visit::Visit;
use berth_tests::within;

use super::*;
use crate::programs::{find, output};

/// JVMs start slowly on a busy machine.
const PATIENCE: Duration = Duration::from_secs(300);

const SMALL_JVM: &str = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1";

/// The two tasks of a barrier stage run at once, so each needs a Worker of its own.
const JOB: &str = r#"
import os
from pyspark import SparkContext

context = SparkContext()
numbers = context.parallelize(range(100000), 2)
places = numbers.barrier().mapPartitions(lambda _: [os.environ["BERTH_CONTAINER_ID"]]).collect()
print("RAN IN", *sorted(places))
print("SUMS", sorted(numbers.map(lambda n: (n % 3, n)).reduceByKey(lambda a, b: a + b).collect()))
context.stop()
"#;

/// This machine's Spark, Java and Python, which mounts bring into the test's image.
struct Installation {
    driver_python: String,
    spark_home: String,
    python: String,
    java_home: PathBuf,
    /// Source and target.
    mounts: Vec<(String, String)>,
}

impl Installation {
    fn find() -> Self {
        let driver_python = std::env::var("PYSPARK_PYTHON")
            .expect("set PYSPARK_PYTHON to a Python that has pyspark: python3 -m venv v && v/bin/pip install pyspark");
        let script = "import os, sys, pyspark; \
            print(pyspark.__path__[0], os.path.realpath(sys.executable), os.path.realpath(sys.base_prefix), sep='\\n')";
        let answer = output(std::process::Command::new(&driver_python).args(["-c", script]));
        let [spark_home, python, prefix] = answer.lines().map(str::to_owned).collect::<Vec<_>>().try_into().unwrap();
        let java_home = fs::canonicalize(find("java")).unwrap().ancestors().nth(2).unwrap().to_owned();

        // Debian's Java has links into /etc.
        let in_etc = fs::read_dir("/etc").unwrap().flatten().map(|entry| entry.path().display().to_string());
        let elsewhere = [prefix, java_home.display().to_string()].into_iter().filter(|path| !path.starts_with("/usr"));
        let folders = in_etc.filter(|path| path.starts_with("/etc/java")).chain(elsewhere).chain(["/usr".to_owned()]);
        let mounts =
            folders.map(|path| (path.clone(), path)).chain([(spark_home.clone(), "/opt/spark".into())]).collect();
        Self { driver_python, spark_home, python, java_home, mounts }
    }

    fn mounts_option(&self) -> String {
        let mounts: Vec<_> = self.mounts.iter().map(|(source, target)| format!("{source}:{target}:ro")).collect();
        format!("mounts={}", mounts.join(","))
    }

    fn submit(&self, sandbox: &Sandbox, cluster: &Value) -> Finished {
        let line = text(&cluster["spark"]["submit"]).replacen("/opt/spark", &self.spark_home, 1);
        let line = line.strip_prefix("_SPARK_AUTH_SECRET=$(berth secret etl) ").unwrap();
        let settings = [
            "spark.ui.enabled=false".to_owned(),
            "spark.cores.max=2".to_owned(),
            "spark.scheduler.minRegisteredResourcesRatio=1".to_owned(),
            "spark.scheduler.maxRegisteredResourcesWaitingTime=240s".to_owned(),
            format!("spark.pyspark.python={}", self.python),
            format!("spark.pyspark.driver.python={}", self.driver_python),
            format!("spark.driver.extraJavaOptions={SMALL_JVM}"),
            format!("spark.executor.extraJavaOptions={SMALL_JVM}"),
        ];
        let mut submit = sandbox.command(find("timeout"));
        submit.arg(PATIENCE.as_secs().to_string()).args(line.split(' '));
        submit.args(settings.iter().flat_map(|setting| ["--conf", setting])).arg(sandbox.write("job.py", JOB));
        submit.env("_SPARK_AUTH_SECRET", sandbox.run(&["secret", "etl"]).trim());
        submit.env("SPARK_HOME", &self.spark_home).env("SPARK_LOCAL_IP", "127.0.0.1").output().unwrap().into()
    }
}

fn two_machines(machines: &[Machine; 2], spark: &Installation) -> String {
    let ([a, b], ports) = (machines.each_ref().map(Machine::endpoint), own_fleet_ports());
    let allowed: Vec<_> = spark.mounts.iter().map(|(source, _)| format!("{source}:ro")).collect();
    format!(
        r#"
        fleet.reconcile_every = "2s"
        fleet.missing_grace = "20s"
        {ports}
        [provider]
        kind = "static"
        machines = [
            {{ name = "a", address = "127.0.0.1", resources = {{ memory = "3GiB" }}, endpoint = "{a}" }},
            {{ name = "b", address = "127.0.0.1", resources = {{ memory = "3GiB" }}, endpoint = "{b}" }},
        ]
        [runtime]
        kind = "docker"
        image = "{IMAGE}"
        spark_image = "{IMAGE}"
        allowed_mounts = {allowed:?}
        cgroup_parent = "{}"
        "#,
        machines[1].cgroup()
    )
}

fn workers(machine: &Machine) -> Vec<String> {
    machine.containers().into_iter().filter(|id| id.starts_with("etl-worker-")).collect()
}

/// They are shown only if the test fails.
fn print_executor_logs(machine: &Machine) {
    for worker in workers(machine) {
        let script = "tail -n 40 apps/*/*/std* || true";
        eprintln!("{}", machine.run(&["exec", &format!("berth-{worker}"), "sh", "-c", script]));
    }
}

fn pids(machines: &[Machine; 2]) -> [Vec<i32>; 2] {
    machines.each_ref().map(Machine::pids)
}

#[test]
fn a_submitted_job_gets_its_modules_and_its_failure_leaves_the_executors_logs() {
    let spark = Installation::find();
    let machines = [Machine::start(), Machine::start()];
    let sandbox = serve(&two_machines(&machines, &spark));
    sandbox.write("job.py", include_str!("../submit/job.py"));
    sandbox.write("steps.py", include_str!("../submit/steps.py"));
    let line = format!(
        "submit etl --ephemeral --memory 1536m --key broken --timeout 5m --option {} -e JAVA_HOME={} \
         --option user=4321 --conf spark.pyspark.python={} --conf spark.task.maxFailures=1 --driver-memory 512m --py-files steps.py",
        spark.mounts_option(),
        spark.java_home.display(),
        spark.python,
    );
    let rest = ["--driver-java-options", SMALL_JVM, "job.py", "--fail"];
    let failed = sandbox.berth(&line.split(' ').chain(rest).collect::<Vec<_>>()).output().unwrap();
    assert_contains(&Finished::from(failed).expect(1).stdout, "ValueError: bad row");

    assert_eq!(sandbox.http("GET", "/v1/clusters/etl?wait=stopped&timeout=2m", "").1["state"], "stopped");
    assert!(machines.iter().all(|machine| machine.containers().is_empty()));
    assert_contains(&sandbox.run(&["logs", "broken"]), "/0/stderr | only the executor says this");
}

#[test]
fn a_job_spans_two_machines_which_survive_a_kill_and_cover_for_each_other() {
    let spark = Installation::find();
    // The cgroup of both is the second's, which is dropped last.
    let mut machines = [Machine::start(), Machine::start()];
    let mut sandbox = serve(&two_machines(&machines, &spark));

    // One machine could hold the whole cluster, so some of its room is taken until the Workers are placed.
    up(&sandbox, "ballast", &["--memory", "1g"], POLITE);
    let (mounts, java) = (spark.mounts_option(), format!("JAVA_HOME={}", spark.java_home.display()));
    sandbox.run(&[
        "up",
        "etl",
        "--spark",
        "--workers",
        "2",
        "--memory",
        "1536m",
        "--option",
        &mounts,
        "-e",
        &java,
        "--timeout",
        "5m",
    ]);
    sandbox.run(&["down", "ballast"]);
    let mut first_workers =
        machines.each_ref().map(|machine| <[String; 1]>::try_from(workers(machine)).unwrap()).concat();
    first_workers.sort();

    let cluster = sandbox.json(&["status", "etl"]);
    assert_contains(&text(&cluster["spark"]["submit"]), "spark.network.crypto.enabled=true");
    let job = spark.submit(&sandbox, &cluster);
    machines.iter().for_each(print_executor_logs);
    let printed = job.expect(0).stdout;
    assert_contains(&printed, &format!("RAN IN {}", first_workers.join(" ")));
    assert_contains(&printed, "SUMS [(0, 1666683333), (1, 1666616667), (2, 1666650000)]");

    let before = (container_ids(&sandbox), pids(&machines));
    sandbox.kill_server().serve();
    // Long enough for each machine to be listed twice.
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!((container_ids(&sandbox), pids(&machines)), before);
    assert_eq!(sandbox.json(&["status", "etl"])["state"], "running");

    let [a, b] = &mut machines;
    let (stays, goes) = if a.containers().len() == 2 { (a, b) } else { (b, a) };
    goes.switch_off();
    let master_page = || Visit::to(&sandbox, "etl").follow("json/").parse::<serde_json::Value>().unwrap_or_default();
    within(PATIENCE, "both Workers on the machine that is left", || {
        std::thread::sleep(Duration::from_millis(500));
        let is_running = sandbox.json(&["status", "etl"])["state"] == "running";
        (is_running && workers(stays).len() == 2 && master_page()["aliveworkers"] == 2).then_some(())
    });
    assert_eq!(container_ids(&sandbox), stays.containers());

    goes.start_service();
    up(&sandbox, "next", &["--memory", "2g"], POLITE);
    assert!(workers(goes).is_empty(), "the machine's next instance removes what the lost one left");
    sandbox.run(&["down", "etl"]);
    assert!(stays.containers().is_empty());
}
