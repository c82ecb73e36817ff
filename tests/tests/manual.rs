//! The README's and the examples' commands, as they are written. Needs Java, and a Python with pyspark, first in PATH or
//! named by `PYSPARK_PYTHON`. Run it with `cargo test --test manual`.

use std::fs;

use berth_tests::manual::{Page, Reader, Step};
use berth_tests::ports::own_port;
use berth_tests::sandbox;

fn reader() -> Reader {
    let mut sandbox = sandbox!("");
    if let Some(python) = std::env::var_os("PYSPARK_PYTHON") {
        sandbox.set_env("PYSPARK_PYTHON", python);
    }
    Reader::new(sandbox)
}

fn typed(command: &str, shown: &[&str]) -> Step {
    Step { command: command.to_owned(), shown: shown.iter().map(|line| line.to_string()).collect() }
}

#[test]
fn the_readme_runs_spark() {
    let mut reader = reader();
    reader.follow(Page::read("README.md").steps("Run Spark"));
    reader.follow([typed("berth stop", &[])]);
}

#[test]
fn the_web_cluster_serves_its_clients() {
    let (mut reader, file) = (reader(), include_str!("../../examples/web-cluster.toml"));
    reader.follow([
        typed(&file.lines().next().unwrap()[2..], &["Cluster web is running, with 3 containers."]),
        typed(
            "for _ in $(seq 600); do berth logs web | grep 'GET / .* 200' >/dev/null && exit; sleep .1; done; false",
            &[],
        ),
        typed("berth down web && berth stop", &[]),
    ]);
}

#[test]
fn the_exec_plugin_passes_its_check_and_holds_a_cluster() {
    let mut reader = reader();
    reader.follow(Page::read("docs/how-to/exec-plugins.md").steps("Try the example"));
}

#[test]
fn the_wasm_plugin_holds_a_cluster() {
    let mut reader = reader();
    // The example's port may be somebody else's.
    let port = own_port().to_string();
    for file in ["berth.toml", "mock_cloud.py"].map(|name| reader.sandbox.path("examples/wasm-plugin").join(name)) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("7420", &port)).unwrap();
    }
    let mut steps = Page::read("docs/how-to/wasm-plugins.md").steps("Try the example");
    steps.iter_mut().for_each(|step| step.command = step.command.trim_end_matches(" &").to_owned());
    reader.follow(steps);
}

#[test]
fn the_schedulers_run_their_tasks() {
    let mut reader = reader();
    reader.follow(Page::read("docs/how-to/schedulers.md").steps("Try the example"));
    reader.follow([typed("berth stop", &[])]);
}
