//! `berth recommend`, `history` and `submit --within`, on workloads whose runtimes follow a formula.

use berth_tests::sandbox::{Finished, Sandbox, assert_contains};
use berth_tests::{eventually, sandbox};
use serde_json::{Value, json};

const TYPES: &str = "name,vcpus,memory_gib,price_per_hour\nm.small,2,16,0.1\nm.large,8,64,0.44\n";
const SERVER: &str = "provider.kind = 'sim'\ncatalog = 'types.csv'";
const FROM_FILES: &str = "--history runs.csv --catalog types.csv";

fn seconds(work: f64, serial: f64, cores: u32) -> f64 {
    work * (serial + (1.0 - serial) / f64::from(cores))
}

/// Four workloads on every configuration, and `etl` on three.
fn with_history(config: &str) -> Sandbox {
    let mut runs = "workload,instance_type,instances,runtime_s\n".to_owned();
    for (name, work, serial) in
        [("a", 900.0, 0.0), ("b", 5e4, 0.02), ("c", 3e3, 0.05), ("d", 7e3, 0.1), ("etl", 2e4, 0.03)]
    {
        for (instance_type, cores) in [("m.small", 2), ("m.large", 8)] {
            for count in
                [1, 2, 4, 8].into_iter().filter(|count| name != "etl" || [2, 16, 64].contains(&(count * cores)))
            {
                runs += &format!("{name},{instance_type},{count},{:.1}\n", seconds(work, serial, count * cores));
            }
        }
    }
    let sandbox = sandbox!(config);
    sandbox.write("runs.csv", &runs.replace("etl,m.small,8,", "once,m.small,8,"));
    sandbox.write("types.csv", TYPES);
    sandbox
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn setup(estimate: &Value) -> String {
    format!("{} x {}", estimate["instances"], estimate["instance_type"].as_str().unwrap())
}

#[test]
fn files_alone_give_the_cheapest_configuration_that_is_in_time() {
    let sandbox = with_history("");
    let ask = |goal: &str| sandbox.json(&words(&format!("recommend etl {FROM_FILES} {goal}")));
    let advice = ask("--within 25m");
    assert_eq!([&advice["choice"], &advice["runners_up"][0]].map(setup), ["4 x m.large", "8 x m.large"]);
    let [runtime, cost, low, high] =
        ["runtime_s", "cost", "runtime_low_s", "runtime_high_s"].map(|key| advice["choice"][key].as_f64().unwrap());
    let truth = seconds(2e4, 0.03, 32);
    assert!((runtime / truth - 1.0).abs() < 0.05 && (low..high).contains(&truth), "{advice}");
    assert!((cost - runtime / 3600.0 * 4.0 * 0.44).abs() < 1e-5);
    assert_eq!(["candidates", "next_runs"].map(|key| advice[key].as_array().unwrap().len()), [8, 3]);
    assert_eq!(setup(&ask("")["choice"]), "1 x m.small");

    let text = sandbox.run(&words(&format!("recommend etl {FROM_FILES} --within 25m")));
    assert_contains(&text, "Cheapest for etl within 25m is 4 x m.large: about ");
    assert_contains(&text, "Runs that would teach most: ");
    assert_eq!(ask("--within 1m")["choice"], Value::Null);
    let text = sandbox.run(&words(&format!("recommend etl {FROM_FILES} --within 1m")));
    assert_contains(&text, "no available configuration is predicted to finish etl within 1m");
}

#[test]
fn too_little_history_and_bad_input_are_refused() {
    let sandbox = with_history("");
    sandbox.write("bad.csv", "workload,instance_type,instances,runtime_s\netl,m.small,two,5\n");
    for (status, line, cause) in [
        (1, format!("once {FROM_FILES}"), "once has completed on only 1 configuration"),
        (1, format!("ETL {FROM_FILES}"), "has no workload of that name, but has etl, "),
        (1, "etl --history bad.csv --catalog types.csv".to_owned(), "bad.csv, line 2: instances"),
        (1, "etl --history runs.csv".to_owned(), "--catalog"),
        (2, format!("etl {FROM_FILES} --within 20"), "not a time with a unit"),
        (2, format!("etl {FROM_FILES} --within 20m --confidence 0.9"), "from 1 to 99"),
    ] {
        assert_contains(&sandbox.fail(status, &words(&format!("recommend {line}"))), cause);
    }
    let refused = sandbox.berth(&words(&format!("recommend new {FROM_FILES} -o json"))).output().unwrap();
    let advice: Value = Finished::from(refused).expect(1).stdout.parse().unwrap();
    assert_eq!((&advice["candidates"], advice["next_runs"].as_array().unwrap().len()), (&json!([]), 3));
}

#[test]
fn a_server_keeps_an_imported_history_and_answers_as_the_files_do() {
    let mut sandbox = with_history(SERVER);
    sandbox.serve();
    assert_contains(&sandbox.fail(1, &words("recommend etl")), "too little history");
    assert_eq!(sandbox.run(&words("history import runs.csv")), "Imported 36 runs.\n");
    sandbox.kill_server().serve();
    assert_eq!(sandbox.json(&words("history import runs.csv")), json!({"added": 0, "skipped": 36}));
    let goal = "recommend etl --within 25m --confidence 80";
    assert_eq!(sandbox.json(&words(goal)), sandbox.json(&words(&format!("{goal} {FROM_FILES}"))));

    assert_contains(&sandbox.run(&words("history etl")), "8 x m.large  15m03s");
    sandbox.run(&words("history forget etl"));
    assert_eq!(sandbox.json(&words("history"))["items"].as_array().unwrap().len(), 33);
    let misspelt = r#"{"runs": [{"workload": "a", "instance_type": "t", "instances": 1, "runtime": 5}]}"#;
    assert_contains(&sandbox.http("POST", "/v1/history", misspelt).1.to_string(), "missing field `runtime_s`");
}

#[test]
fn submit_sizes_the_cluster_for_the_goal_and_a_key_keeps_that_choice() {
    let mut sandbox = with_history(SERVER);
    sandbox.serve().run(&words("history import runs.csv"));
    let submit = words("submit --workload etl --within 25m --key night --no-wait local:/app.py");
    let said = Finished::from(sandbox.berth(&submit).output().unwrap()).expect(0).stderr;
    assert_contains(&said, "chose 4 x m.large: about ");
    eventually("the run", || (sandbox.json(&words("runs night"))["state"] == "running").then_some(()));

    // The Master and the driver fit beside the Workers.
    let instances = sandbox.http("GET", "/v1/instances", "").1["items"].take();
    let filled = |instance: &&Value| instance["type"] == "m.large" && instance["used"]["cpus"] == 8;
    assert_eq!(
        [instances.as_array().unwrap().len(), instances.as_array().unwrap().iter().filter(filled).count()],
        [4, 4]
    );
    sandbox.run(&words("history forget etl"));
    assert_contains(sandbox.json(&submit)["sizing"].as_str().unwrap(), "4 x m.large");
}

#[test]
fn submit_launches_nothing_for_a_goal_that_it_cannot_size() {
    let mut sandbox = with_history(&format!("{SERVER}\nfleet.max_instances = 2"));
    sandbox.serve().run(&words("history import runs.csv"));
    for (status, flags, cause) in [
        (1, "--workload etl --within 25m", "no available configuration is predicted"),
        (1, "--workload new --within 25m", "too little history"),
        (1, "--fill m.huge", "\"m.huge\", which is not one of the instance types"),
        (2, "--within 25m", "--workload"),
        (2, "--workload etl --within 25m --workers 2", "--count does not go with --within"),
        (2, "--fill m.large --command", "--command does not go with --fill"),
    ] {
        assert_contains(&sandbox.fail(status, &words(&format!("submit night {flags} local:/app.py"))), cause);
    }
    assert_eq!(sandbox.json(&["status"])["instances"], 0);
}

#[test]
fn a_run_with_a_workload_is_recorded() {
    let mut sandbox = with_history(SERVER);
    let submit = "submit night --workload new --fill m.large --workers 2 --timeout 3s local:/app.py";
    sandbox.serve();
    let submitted = std::time::Instant::now();
    assert_contains(&sandbox.fail(1, &words(submit)), "timeout");
    let at_most = submitted.elapsed().as_secs_f64();
    let entry = &sandbox.json(&words("history new"))["items"][0];
    assert_eq!(
        (setup(entry), &entry["runtime_s"], &entry["unused_because"]),
        ("2 x m.large".into(), &json!(null), &json!(null))
    );
    assert!((0.001..=at_most).contains(&entry["failed_after_s"].as_f64().unwrap()), "{entry}");
}
