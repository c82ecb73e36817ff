//! Both example schedulers at once, with real processes, beside Berth's own placement and through a crash. Needs `python3`.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use berth_tests::ports::own_address;
use berth_tests::sandbox::{Background, Sandbox, assert_contains};
use berth_tests::{eventually, sandbox, workspace_root};
use serde_json::Value;

/// Three containers to an instance, and far fewer in all than there are tasks.
const FLEET: &str = r#"
container.memory = "64m"
instance_types = [{ name = "small", resources.memory = "192m" }]
fleet.max_instances = 3
"#;
const PER_INSTANCE: i32 = 3;
const TASKS: usize = 30;

/// Each container notes in one file when it starts and ends, so the test need not take the server's word for it.
fn script(sandbox: &Sandbox, work: &str) -> String {
    let note = |what| format!("echo {what} $BERTH_CONTAINER_ID ${{WHO:-own}}-$TASK >> {:?}", sandbox.path("journal"));
    format!("end() {{ {}; exit 0; }}; trap end TERM; {}; {work}; end", note("end"), note("start"))
}

/// What, which container, and which task.
fn journal(sandbox: &Sandbox) -> Vec<[String; 3]> {
    let text = fs::read_to_string(sandbox.path("journal")).unwrap_or_default();
    text.lines().filter_map(|line| Vec::from_iter(line.split(' ').map(str::to_owned)).try_into().ok()).collect()
}

fn starts_of(sandbox: &Sandbox, who: &str) -> Vec<String> {
    let starts = journal(sandbox).into_iter().filter(|[what, _, task]| what == "start" && task.starts_with(who));
    starts.map(|[_, _, task]| task).collect()
}

fn start_example(sandbox: &Sandbox, file: &str, name: &str) -> Background {
    let mut command = sandbox.command("python3");
    let token = fs::read_to_string(sandbox.path("state/token")).unwrap();
    command.env("BERTH_SERVER", sandbox.url()).env("BERTH_TOKEN", token.trim()).env("PYTHONDONTWRITEBYTECODE", "1");
    command.arg(workspace_root().join("examples/schedulers").join(file));
    let script = format!("WHO={name}; {}", script(sandbox, "sleep 1"));
    command.args([name, "--tasks", &TASKS.to_string(), "--memory", "64", "--", "sh", "-c", &script]);
    Background::start(command)
}

/// Each item's container and its instance.
fn places(sandbox: &Sandbox, list: &str, container: &str) -> Vec<(String, String)> {
    let items = sandbox.http("GET", list, "").1["items"].take();
    let place = |item: &Value| Some((item[container].as_str()?.to_owned(), item["instance"].as_str()?.to_owned()));
    items.as_array().unwrap().iter().filter_map(place).collect()
}

#[test]
fn every_task_runs_once_and_no_instance_is_overcommitted() {
    let mut sandbox = sandbox!(FLEET);
    sandbox.set_env("BERTH_LISTEN", own_address().to_string());
    sandbox.serve().seed(3, "192m");
    let examples = [("shared_state.py", "omega"), ("offers.py", "mesos")];
    let mut schedulers = examples.map(|(file, name)| start_example(&sandbox, file, name));
    let (mut instance_of, mut clusters, mut has_crashed) = (HashMap::new(), 0, false);

    eventually("a task", || journal(&sandbox).first().map(drop));
    while !schedulers.iter_mut().all(Background::has_ended) {
        clusters += 1;
        assert!(clusters < 500, "the schedulers never finish");
        let (name, idle) = (format!("own-{clusters}"), script(&sandbox, "sleep 600 & wait"));
        sandbox.run(&["up", &name, "--count", "2", "--timeout", "60s", "--", "sh", "-c", &idle]);
        eventually("its notes", || (starts_of(&sandbox, "own").len() == 2 * clusters).then_some(()));
        instance_of.extend(places(&sandbox, &format!("/v1/containers?cluster={name}"), "id"));
        if !has_crashed && examples.iter().all(|(_, name)| !starts_of(&sandbox, name).is_empty()) {
            assert!(!schedulers.iter_mut().all(Background::has_ended), "the crash comes too late");
            sandbox.kill_server().serve();
            has_crashed = true;
        }
        sandbox.run(&["down", &name, "--timeout", "60s"]);
    }
    let outputs = schedulers.map(|scheduler| scheduler.finish().expect(0));
    assert!(has_crashed && clusters > 1, "{clusters} clusters");
    assert!(outputs.iter().any(|output| output.stderr.contains("trying again")), "nobody noticed the crash");

    for (_, name) in examples {
        let (mut started, mut expected) =
            (starts_of(&sandbox, name), Vec::from_iter((0..TASKS).map(|number| format!("{name}-{number}"))));
        started.sort();
        expected.sort();
        assert_eq!(started, expected);
        instance_of.extend(places(&sandbox, &format!("/v1/runs?scheduler={name}"), "container"));
        assert_contains(&sandbox.run(&["runs"]), &format!("{name}      {TASKS} succeeded"));
    }

    let (mut running, mut peak) = (BTreeMap::<&str, i32>::new(), 0);
    for [what, container, _] in journal(&sandbox) {
        let count = running.entry(&instance_of[&container]).or_default();
        *count += if what == "start" { 1 } else { -1 };
        peak = peak.max(*count);
    }
    assert_eq!(peak, PER_INSTANCE, "instances fill up, and no further");
    assert_eq!(Vec::from_iter(running.into_values()), [0; 3]);
}

#[test]
fn a_scheduler_that_is_started_again_runs_nothing_twice() {
    let mut sandbox = sandbox!(FLEET.replace("192m", "1g"));
    sandbox.serve().seed(3, "1g");
    for (file, name) in [("shared_state.py", "omega"), ("offers.py", "mesos")] {
        start_example(&sandbox, file, name).await_output("placed on");
        assert_contains(&start_example(&sandbox, file, name).finish().expect(0).stdout, "already-placed on");
        assert_eq!(starts_of(&sandbox, name).len(), TASKS);
    }
}
