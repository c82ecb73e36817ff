//! Requests, limits and measurements, between the server and its runtimes.

use std::fs;
use std::time::Duration;

use berth_tests::sandbox::{Sandbox, assert_contains};
use berth_tests::{eventually, sandbox};
use serde_json::{Value, json};

/// A container uses as many MiB as the file `used` says. Without that file, the plugin has no method `usage`.
/// It is read when `steady` is measured, which comes first, so that no round sees two values.
const PLUGIN: &str = r#"
    while read -r line; do
        echo "$line" >> calls
        id=$(echo "$line" | sed 's/^{"id":\([0-9]*\),.*/\1/')
        case $line in
            *'"launch"'*) answer='"result":{"ids":["vm"]}' ;;
            *'"await_instance"'*) answer='"result":{"address":"127.0.0.1"}' ;;
            *'"list_instances"'*) answer='"result":{"instances":[]}' ;;
            *'"list_containers"'*) answer='"error":{"code":1,"message":"busy"}' ;;
            *'"usage"'*)
                answer='"error":{"code":-32601,"message":"no"}'
                case $line in *steady*) used=$(cat used 2>/dev/null) ;; esac
                [ -n "$used" ] && answer="\"result\":{\"cpus\":0,\"memory\":$used}" ;;
            *) answer='"result":{}' ;;
        esac
        echo "{\"id\":$id,$answer}"
    done
"#;

fn with_plugin() -> Sandbox {
    let sandbox = sandbox!(
        "provider = { kind = 'exec', command = ['sh', 'plugin.sh'] }
        instance_types = [{ name = 't', resources.memory = '1000m' }]
        fleet = { max_instances = 1, reconcile_every = '10m' }"
    );
    sandbox.write("plugin.sh", PLUGIN);
    sandbox
}

fn up(sandbox: &Sandbox, flags: &str, script: &str) {
    sandbox.run(&["up"].into_iter().chain(flags.split(' ')).chain(["--", "sh", "-c", script]).collect::<Vec<_>>());
}

/// The `container` of each call of this method.
fn calls(sandbox: &Sandbox, method: &str) -> Vec<Value> {
    let calls = fs::read_to_string(sandbox.path("calls")).unwrap();
    let calls = calls.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    calls.filter(|call| call["method"] == method).map(|call| call["params"]["container"].clone()).collect()
}

#[test]
fn a_plugin_is_told_the_limits_and_under_pressure_best_effort_goes_first() {
    let mut sandbox = with_plugin();
    sandbox.write("used", "10");
    up(sandbox.serve(), "steady --memory 500m", "");
    up(&sandbox, "bursty --memory 100m --memory-limit 600m --tenant ads", "");
    up(&sandbox, "spare --memory 400m --best-effort", "");
    let placed = calls(&sandbox, "place");
    let told = placed.iter().map(|each| json!([each["tenant"], each["resources"]["memory"], each["limits"]["memory"]]));
    assert_eq!(Value::from_iter(told), json!([["default", 500, 500], ["ads", 100, 600], ["default", 0, 400]]));

    // Three of these are too many, and two are not.
    fs::rename(sandbox.write("next", "400"), sandbox.path("used")).unwrap();
    let unplaced = || Value::from_iter(calls(&sandbox, "unplace").iter().map(|container| container["id"].clone()));
    let first = eventually("an eviction", || Some(unplaced()).filter(|ids| *ids != json!([])));
    assert_eq!(first, json!([placed[2]["id"]]));
    assert_contains(&sandbox.run(&["events", "spare"]), "evicted, because its instance is short of memory");

    fs::rename(sandbox.write("next", "490"), sandbox.path("used")).unwrap();
    let both = eventually("another", || Some(unplaced()).filter(|ids| *ids != first));
    assert_eq!(both, json!([placed[2]["id"], placed[1]["id"]]));
}

#[test]
fn a_plugin_that_cannot_measure_is_asked_once_and_the_log_says_nothing_of_it() {
    let mut sandbox = with_plugin();
    up(sandbox.serve(), "bursty --memory 100m --memory-limit 600m", "");
    eventually("a measurement", || calls(&sandbox, "usage").pop());
    // Its instance is due again after five seconds.
    std::thread::sleep(Duration::from_secs(7));
    assert_eq!(calls(&sandbox, "usage").len(), 1);
    assert!(!sandbox.server_log().contains("usage"), "{}", sandbox.server_log());
}

#[test]
fn a_best_effort_group_autoscales_by_its_limits() {
    let mut sandbox = with_plugin();
    sandbox.write("used", "90");
    up(sandbox.serve(), "steady --memory 100m", "");
    up(&sandbox, "spare --memory 100m --best-effort --max-count 2 --metric memory --target 0.5", "");
    eventually("growth", || (sandbox.json(&["status", "spare"])["groups"][0]["running"] == 2).then_some(()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_is_held_to_its_limit_and_ranked_for_the_oom_killer() {
    let mut sandbox = sandbox!("instance_types = [{ name = 't', resources.memory = '1g' }]");
    let is_enforced = !sandbox.serve().run(&["status"]).contains("Warning: memory");
    let script = "take() { dd if=/dev/zero of=/dev/null bs=$1 count=1 2>/dev/null; echo $?; }
        echo said $(cat /proc/self/oom_score_adj) $(take 60M) $(take 200M); sleep 600";
    for (flags, score) in
        [("bursty --memory 20m --memory-limit 100m", 500), ("spare --memory 100m --best-effort", 1000)]
    {
        up(&sandbox, flags, script);
        let name = flags.split(' ').next().unwrap();
        let log = eventually("its output", || Some(sandbox.run(&["logs", name])).filter(|log| log.contains("said")));
        assert_contains(&log, &format!("said {score} 0 {}", if is_enforced { 137 } else { 0 }));
    }
}
