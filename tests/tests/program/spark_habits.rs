//! What users of `spark-submit` expect, as far as it shows without Spark.

use std::fs;

use berth_tests::sandbox;
use berth_tests::sandbox::{Finished, Sandbox, assert_contains};

use crate::SIM;

fn serve() -> Sandbox {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve();
    sandbox
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn the_number_of_executors_sizes_an_ephemeral_cluster_wherever_it_is_given() {
    let mut sandbox = serve();
    sandbox.write("spark-defaults.conf", "spark.executor.instances 4\n");
    sandbox.set_env("SPARK_CONF_DIR", sandbox.path(""));
    for (name, flags, workers) in [
        ("a", "--num-executors 3", 3),
        ("b", "--load-spark-defaults", 4),
        ("c", "--num-executors 3 --workers 2", 2),
        ("d", "-v", 1),
    ] {
        sandbox.run(&words(&format!("submit {name} --ephemeral --no-wait {flags} local:/app.py")));
        assert_eq!(sandbox.json(&["status", name])["groups"][1]["count"], workers, "{flags}");
    }
}

#[test]
fn options_that_mean_nothing_here_are_taken_and_explained() {
    let line = words("submit a --ephemeral --no-wait --supervise --queue etl local:/app.py");
    let notes = Finished::from(serve().berth(&line).output().unwrap()).expect(0).stderr;
    assert!(notes.contains("--supervise makes no difference") && notes.contains("--queue makes no"), "{notes}");
}

#[test]
fn a_tasks_cpus_size_the_worker_and_the_master_stays_one() {
    let sandbox = serve();
    assert_contains(&sandbox.run(&words("up etl --spark -m 4g --conf spark.task.cpus=4")), "--executor-cores 4");
    for count in [0, 2] {
        let (status, problem) =
            sandbox.http("PATCH", "/v1/clusters/etl/groups/master", &format!(r#"{{"count": {count}}}"#));
        assert_eq!(status, 422);
        assert_contains(problem["detail"].as_str().unwrap(), "one Master");
    }
}

#[test]
fn the_printed_line_works_as_pasted() {
    let sandbox = serve();
    fs::create_dir_all(sandbox.path("spark/bin")).unwrap();
    let script = "echo \"$_SPARK_AUTH_SECRET\"; echo \"$@\"; for last; do :; done; cat \"$last\"";
    let program = sandbox.write("spark/bin/spark-submit", &format!("#!/bin/sh\n{script}"));
    fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.write("etl.toml", &format!("spark = {{ workers = 1, home = {:?} }}", sandbox.path("spark")));
    let up = "--config berth.toml up etl -f etl.toml --conf spark.acme.key=sesame";
    let printed = Finished::from(sandbox.unconfigured(&words(up)).output().unwrap()).expect(0).stdout;
    let line = printed.lines().find(|line| line.contains("spark-submit")).unwrap();

    let mut shell = sandbox.command("sh");
    shell.args(["-c", &format!("berth() {{ \"$0\" \"$@\"; }}; {line}")]).arg(sandbox.berth(&[]).get_program());
    let seen = Finished::from(shell.output().unwrap()).expect(0).stdout;
    let [secret, arguments, .., setting] = seen.lines().collect::<Vec<_>>()[..] else { panic!("{seen}") };
    assert_eq!((secret, setting), (sandbox.run(&["secret", "etl"]).trim(), "spark.acme.key=sesame"));
    assert!(!arguments.contains("sesame") && arguments.contains("spark.ui.killEnabled=false"), "{arguments}");
}
