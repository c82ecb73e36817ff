//! One program checks, and then runs one scenario with, each of `sim`, `exec` and `wasm`. The examples' clouds need `python3`.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use berth_tests::sandbox::Sandbox;
use berth_tests::{sandbox, workspace_root};

/// Two containers to an instance.
const SIZES: &str = r#"
container.memory = "30GiB"
instance_types = [{ name = "standard", resources = { memory = "60GiB" } }]
"#;

/// Where the example's `berth.toml` expects its cloud.
const EXAMPLE_URL: &str = "http://127.0.0.1:7420";

fn ids(sandbox: &Sandbox, list: &str, field: &str) -> BTreeSet<String> {
    let (_, page) = sandbox.http("GET", &format!("/v1/{list}"), "");
    page["items"].as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}

fn run_scenario(mut sandbox: Sandbox, kind: &str) {
    let fleet = |sandbox: &Sandbox| (ids(sandbox, "instances", "provider_id"), ids(sandbox, "containers", "id"));
    let counts = |sandbox: &Sandbox| {
        let (instances, containers) = fleet(sandbox);
        (instances.len(), containers.len())
    };
    let scale = |sandbox: &Sandbox, count| sandbox.run(&["scale", "etl", count, "--timeout", "60s"]);
    sandbox.run(&["provider", "check", "--yes"]);
    let status = sandbox.serve().json(&["status"]);
    assert_eq!((status["provider"].as_str(), status["runtime"].as_str()), (Some(kind), Some(kind)));

    sandbox.run(&["up", "etl", "--count", "3", "--timeout", "60s", "--", "sleep", "600"]);
    assert_eq!(counts(&sandbox), (2, 3));
    scale(&sandbox, "5");
    assert_eq!(counts(&sandbox), (3, 5));

    let before = fleet(&sandbox);
    sandbox.kill_server().serve();
    // This goes through the new server's provider and runtime, and uses the free room before it launches.
    scale(&sandbox, "8");
    let after = fleet(&sandbox);
    assert_eq!(counts(&sandbox), (4, 8));
    assert!(after.0.is_superset(&before.0) && after.1.is_superset(&before.1), "{before:?} became {after:?}");

    scale(&sandbox, "1");
    assert_eq!(counts(&sandbox), (4, 1));
    sandbox.run(&["down", "etl", "--timeout", "60s"]);
    assert_eq!(fleet(&sandbox), (after.0, BTreeSet::new()));
    assert_eq!(sandbox.json(&["status"])["orphans"].as_array().unwrap().len(), 0);
}

#[test]
fn with_sim() {
    run_scenario(sandbox!(format!("{SIZES}[provider]\nkind = \"sim\"")), "sim");
}

#[test]
fn with_exec() {
    let plugin = workspace_root().join("examples/exec-plugin/plugin.py");
    let provider = format!("[provider]\nkind = \"exec\"\ncommand = [\"python3\", {plugin:?}, \"cloud.json\"]");
    run_scenario(sandbox!(format!("{SIZES}{provider}")), "exec");
}

#[test]
fn with_wasm() {
    let example = workspace_root().join("examples/wasm-plugin");
    let mut sandbox = sandbox!("");
    sandbox.set_env("CLOUD_KEY", "key-of-the-mock-cloud");
    let mut command = sandbox.command("python3");
    let mut cloud =
        Running(command.arg(example.join("mock_cloud.py")).arg("0").stdout(Stdio::piped()).spawn().unwrap());
    let url = BufReader::new(cloud.0.stdout.take().unwrap()).lines().next().expect("the mock cloud ended").unwrap();

    // The example's own configuration, but for the port.
    let config = fs::read_to_string(example.join("berth.toml")).unwrap();
    assert!(config.contains(EXAMPLE_URL));
    sandbox.configure(&config.replace(EXAMPLE_URL, &url).replace("data_dir = \"state\"", ""));
    fs::copy(example.join("plugin.wasm"), sandbox.path("plugin.wasm")).unwrap();
    run_scenario(sandbox, "wasm");
}

#[test]
fn the_example_configuration_of_the_exec_plugin_works() {
    let example = workspace_root().join("examples/exec-plugin");
    let mut sandbox =
        sandbox!(fs::read_to_string(example.join("berth.toml")).unwrap().replace("data_dir = \"state\"", ""));
    fs::copy(example.join("plugin.py"), sandbox.path("plugin.py")).unwrap();
    sandbox.serve().run(&["up", "demo", "--count", "4"]);
    assert_eq!(ids(&sandbox, "instances", "id").len(), 2);
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
