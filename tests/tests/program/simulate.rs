//! `berth simulate`, on traces whose answers are worked out by hand.

use berth_tests::sandbox;
use berth_tests::sandbox::{Sandbox, assert_contains};
use serde_json::{Value, json};

const TYPE: &str = "instance_types = [{ name = 't', resources = { memory = '60g', cpus = 16 }, price = 2 }]";

/// Each row is a name, two times in hours, and GiB of memory.
fn with_trace(config: &str, rows: &[(&str, f64, f64, u32)]) -> Sandbox {
    let sandbox = sandbox!(config);
    let line = |(name, from, until, gib): &(&str, f64, f64, u32)| {
        format!("{name},{},{},1000,{},0\n", from * 3600.0, until * 3600.0, gib * 1024)
    };
    let rows: String = rows.iter().map(line).collect();
    sandbox.write("trace.csv", &format!("name,arrive_s,depart_s,cpu_milli,memory_mib,gpu_milli\n{rows}"));
    sandbox
}

fn simulate(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.json(&["simulate", "trace.csv"].into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>())
}

#[track_caller]
fn assert_figures<const N: usize>(report: &Value, expected: [(&str, f64); N]) {
    let found = expected.map(|(key, _)| (key, report.pointer(&format!("/{key}")).unwrap().as_f64().unwrap()));
    assert_eq!(found, expected);
}

#[test]
fn instances_count_from_their_launch_to_their_release() {
    let config = format!("{TYPE}\nprovider = {{ kind = 'sim', boot_time = '6m' }}\nfleet.release_idle_after = '30m'");
    // The first instance takes a and b, and lasts from 0 to 3.5. The second takes c, from 1 to 2.5. The third, from
    // 9 to the end, takes d.
    let rows = [("a", 0.0, 2.0, 30), ("b", 0.5, 3.0, 30), ("c", 1.0, 2.0, 40), ("d", 9.0, 10.0, 1)];
    let report = simulate(&with_trace(&config, &rows), "");
    assert_figures(&report, [("instance_hours", 6.0), ("cost", 12.0), ("idle_hours", 1.0), ("peak_instances", 2.0)]);
    assert_figures(&report, [("lower_bound_instance_hours", 5.0), ("launches", 3.0), ("unplaced", 0.0)]);
    assert_eq!(report["wait_s"], json!({"mean": 270.0, "median": 360.0, "p95": 360.0, "max": 360.0}));
}

#[test]
fn movable_containers_are_consolidated_towards_the_bound() {
    let rows = [("a", 0.0, 10.0, 30), ("gone", 0.0, 1.0, 30), ("b", 0.5, 10.0, 30)];
    let sandbox = with_trace(&format!("{TYPE}\nfleet.consolidate_after = '30m'"), &rows);
    assert_figures(&simulate(&sandbox, ""), [("moves", 0.0), ("cost", 39.0), ("lower_bound_cost", 21.0)]);
    let report = simulate(&sandbox, "--movable");
    assert_figures(&report, [("moves", 1.0), ("launches", 2.0), ("lower_bound_cost", 21.0)]);
    // One instance is spare from hour 1, and goes half an hour later. Reviews, 1/16 hour apart, see both times.
    assert!((21.87..22.13).contains(&report["cost"].as_f64().unwrap()), "{report}");
}

#[test]
fn idle_release_saves_hours_and_a_warm_pool_saves_waiting() {
    let sandbox = with_trace(TYPE, &[("a", 1.0, 2.0, 60), ("b", 5.0, 6.0, 60)]);
    let flags = "--boot-time 6m --release-idle-after 30m,never --warm-instances 0,1";
    let runs = &simulate(&sandbox, flags)["runs"];
    assert_figures(&runs[0], [("instance_hours", 2.5), ("wait_s/mean", 360.0)]);
    // One instance throughout, and a second while the first is in use, and until one has been idle for 30 minutes.
    assert_figures(&runs[1], [("warm_instances", 1.0), ("wait_s/max", 0.0), ("peak_instances", 2.0)]);
    assert!((8.0..=8.5).contains(&runs[1]["instance_hours"].as_f64().unwrap()), "{}", runs[1]);
    assert_figures(&runs[2], [("instance_hours", 5.0), ("wait_s/mean", 180.0), ("idle_hours", 3.0)]);
    assert_figures(&runs[3], [("instance_hours", 11.0), ("wait_s/max", 0.0)]);

    let table = sandbox.run(&["simulate", "trace.csv", "--release-idle-after", "0,never"]);
    let cells: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().skip(1).take(3).collect()).collect();
    assert_eq!(cells, [["RELEASE", "WARM", "HOURS"], ["0s", "0", "2.0"], ["never", "0", "5.0"]]);
}

#[test]
fn what_never_has_room_is_counted_with_its_reason_and_adds_nothing_to_the_bound() {
    // With one instance, b comes and goes while a has it, and c gets it after an hour.
    let rows = [("a", 0.0, 2.0, 60), ("b", 0.5, 1.0, 60), ("c", 1.0, 3.0, 60), ("huge", 0.0, 3.0, 61)];
    let sandbox = with_trace(TYPE, &rows);
    let report = simulate(&sandbox, "--max-instances 1");
    assert_figures(&report, [("unplaced", 2.0), ("instance_hours", 3.0), ("lower_bound_instance_hours", 3.0)]);
    assert_figures(&report, [("wait_s/max", 3600.0)]);
    let text = sandbox.run(&["simulate", "trace.csv", "--max-instances", "1"]);
    assert_contains(&text, "1 max-instances, such as b: ");
    assert_contains(&text, "1 never-fits, such as huge: ");
}

#[test]
fn a_container_that_departs_during_a_boot_is_not_unplaced() {
    let report = simulate(&with_trace(TYPE, &[("a", 0.0, 0.05, 1)]), "--boot-time 6m");
    assert_figures(&report, [("unplaced", 0.0), ("departed_while_booting", 1.0), ("wait_s/max", 180.0)]);
}

#[test]
fn the_bound_knows_that_large_containers_cannot_share_and_that_the_reserve_is_no_room() {
    let rows = [("a", 0.0, 1.0, 26), ("b", 0.0, 1.0, 26), ("c", 0.0, 1.0, 26)];
    let report = simulate(&with_trace(&format!("{TYPE}\nfleet.reserve.memory = '10g'"), &rows), "");
    assert_figures(&report, [("lower_bound_instance_hours", 3.0), ("instance_hours", 3.0)]);
}

#[test]
fn a_catalogue_gives_types_to_compare_and_to_serve() {
    let config = "catalog = 'types.csv'\nprovider.kind = 'sim'";
    let mut sandbox = with_trace(config, &[("a", 0.0, 1.0, 8), ("b", 0.0, 1.0, 8)]);
    sandbox.write("types.csv", "\u{feff}Name;vCPUs;Memory (GiB);Price\r\nsmall;2;8;0,25\r\nlarge;8;32;0,75\r\n");
    assert_figures(&simulate(&sandbox, ""), [("cost", 0.75), ("peak_instances", 1.0)]);
    assert_figures(&simulate(&sandbox, "--objective cost"), [("cost", 0.5), ("peak_instances", 2.0)]);
    assert_figures(&simulate(&sandbox, "--types s*"), [("cost", 0.5)]);
    let runs = &simulate(&sandbox, "--each-type")["runs"];
    assert_eq!((&runs[1]["instance_type"], &runs[1]["cost"]), (&json!("large"), &json!(0.75)));

    sandbox.serve().run(&["up", "a", "--memory", "20g", "--", "true"]);
    assert_eq!(sandbox.http("GET", "/v1/instances", "").1["items"][0]["type"], "large");
}

#[test]
fn the_configured_provider_and_data_directory_are_left_alone() {
    let provider = "provider = { kind = 'exec', command = ['touch', 'started'] }";
    let sandbox = with_trace(&format!("{TYPE}\n{provider}"), &[("a", 0.0, 1.0, 1)]);
    assert_figures(&simulate(&sandbox, ""), [("instance_hours", 1.0)]);
    assert!(!sandbox.path("started").exists() && !sandbox.path("state").exists());

    sandbox.configure("instance_types = [{ name = 'm5.large' }]");
    assert_contains(&sandbox.fail(1, &["simulate", "trace.csv"]), "--catalog must describe them");
    sandbox.configure(TYPE);
    assert_contains(&sandbox.fail(1, &["simulate", "trace.csv", "--boot-time", "1h"]), "raise boot_timeout");
}

#[test]
fn fair_sharing_uses_the_room_that_a_static_partition_leaves_idle() {
    let sandbox = sandbox!(TYPE);
    // For the first hour a wants both instances. For the second, each wants one.
    let rows = "0,3600,60,a\n0,3600,60,a\n3600,7200,60,a\n3600,7200,60,b";
    sandbox.write("trace.csv", &format!("arrive_s,depart_s,memory_gib,Team Name\n{rows}"));
    let flags = "--max-instances 2 --tenant-column team-name --sharing static,fair";
    let runs = &simulate(&sandbox, flags)["runs"];
    assert_eq!([&runs[0]["sharing"], &runs[1]["sharing"]], ["static", "fair"]);
    assert_figures(&runs[0], [("utilisation/memory", 0.75), ("wait_s/mean", 900.0), ("unplaced", 1.0)]);
    assert_figures(
        &runs[0]["tenants"][0],
        [("own_instances", 1.0), ("utilisation/memory", 0.5), ("wait_s/mean", 1200.0)],
    );
    assert_figures(&runs[0]["tenants"][1], [("containers", 1.0), ("utilisation/memory", 0.25), ("wait_s/max", 0.0)]);
    assert_figures(
        &runs[1],
        [("utilisation/memory", 1.0), ("wait_s/max", 0.0), ("tenants/0/utilisation/memory", 0.75)],
    );

    let line = |flags: &'static str| ["simulate", "trace.csv"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>();
    let text = sandbox.run(&line(flags)).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(&text, "static a 1 3 0.0% 50.0% 1200.0s 3600.0s 1");
    for (flags, cause) in [
        ("--max-instances 2 --sharing fair", "name another with --tenant-column"),
        ("--tenant-column user", "needs a column named user"),
        ("--tenant-column team_name --sharing static", "a fleet of fixed size"),
        ("--tenant-column team_name --sharing static --max-instances 1", "each of the trace's 2 tenants"),
    ] {
        assert_contains(&sandbox.fail(1, &line(flags)), cause);
    }
}

#[test]
fn partitions_go_by_the_configured_weights() {
    let sandbox = sandbox!(format!("{TYPE}\ntenants.b.weight = 3"));
    sandbox.write("trace.csv", "arrive_s,depart_s,memory_gib,tenant\n0,1,1,\n0,1,1,b");
    let report = simulate(&sandbox, "--max-instances 8 --sharing static");
    assert_eq!([&report["tenants"][0]["name"], &report["tenants"][1]["name"]], ["b", "default"]);
    assert_figures(&report, [("tenants/0/own_instances", 6.0), ("tenants/1/own_instances", 2.0), ("unplaced", 0.0)]);
}
