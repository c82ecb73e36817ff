//! Airflow's `LivyOperator` and the Python client, with real Spark. Run it with `cargo test --test clients`.
//!
//! `PYSPARK_PYTHON` must have `pyspark[connect]` and `berth-client`, and `BERTH_TEST_AIRFLOW_PYTHON` the package
//! `apache-airflow-providers-apache-livy`.

use berth_tests::ports::own_fleet_ports;
use berth_tests::sandbox;
use berth_tests::sandbox::{Finished, Sandbox, assert_contains};

fn python(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| "python3".to_owned())
}

fn with_spark() -> Sandbox {
    let types = "instance_types = [{ name = 'large', resources = { memory = '8g' }, price = 1 }]";
    let mut sandbox = sandbox!(own_fleet_ports() + types);
    sandbox.set_env("PYSPARK_PYTHON", python("PYSPARK_PYTHON"));
    sandbox.write("word_count.py", include_str!("../../../examples/word_count.py"));
    sandbox.write("broken.py", "import sys\nraise ValueError(sys.argv[1])");
    sandbox.serve();
    sandbox
}

/// Runs the script with a token of its own, and returns all that it has printed.
fn run(sandbox: &Sandbox, python: &str, script: &str) -> String {
    let token = sandbox.run(&["tokens", "create", "script", "--role", "admin"]);
    let mut command = sandbox.command(python);
    command.arg(sandbox.write("script.py", script)).env("BERTH_SERVER", sandbox.url()).env("BERTH_TOKEN", token.trim());
    let finished = Finished::from(command.output().unwrap()).expect(0);
    finished.stdout + &finished.stderr
}

#[test]
fn airflows_operator_runs_fails_and_kills_batches() {
    let sandbox = with_spark();
    sandbox.run(&["up", "etl", "--spark", "--memory", "1536m"]);
    let output = run(&sandbox, &python("BERTH_TEST_AIRFLOW_PYTHON"), include_str!("livy_operator.py"));
    for part in
        ["('instances', 2000)", "APPLICATION app-", "FAILED", "berth: ValueError: 7", "KILLED BatchState.KILLED"]
    {
        assert_contains(&output, part);
    }
    let listed = sandbox.http("GET", "/livy/etl/batches?from=1&size=1", "").1;
    assert_eq!((&listed["total"], &listed["sessions"][0]["state"]), (&3.into(), &"dead".into()));
}

#[test]
fn the_python_client_starts_a_cluster_submits_and_opens_a_session() {
    let sandbox = with_spark();
    let output = run(&sandbox, &python("PYSPARK_PYTHON"), include_str!("python_client.py"));
    for part in
        ["CLUSTERS ['etl']", "('instances', 2000)", "COSTS True", "FAILED ValueError: 7", "REFUSED 404", "SUM 499500"]
    {
        assert_contains(&output, part);
    }
    assert_eq!(sandbox.processes(), []);
}
