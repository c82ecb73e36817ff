//! libfaketime moves the server's wall clock, as an operator or a time daemon would.

use berth_tests::releases;

use super::*;

const JOB: &str = r#"{"name": "j", "command": ["true"], "timeout": "1h", "resources": {"memory": "2g"}}"#;

fn library() -> PathBuf {
    let folders = fs::read_dir("/usr/lib").unwrap().flatten();
    let mut candidates = folders.map(|folder| folder.path().join("faketime/libfaketimeMT.so.1"));
    candidates.find(|path| path.exists()).expect("libfaketime is installed")
}

fn set_clock(sandbox: &Sandbox, offset: &str) {
    fs::rename(sandbox.write("offset.new", offset), sandbox.path("offset")).unwrap();
}

fn restart(sandbox: &mut Sandbox, offset: &str, flags: &[&str]) {
    // After a kill, libfaketime would leave its shared memory behind.
    set_clock(sandbox.terminate_server(), offset);
    let mut command = sandbox.berth(&[&["serve"], flags].concat());
    command.env("LD_PRELOAD", library()).env("FAKETIME_TIMESTAMP_FILE", sandbox.path("offset"));
    command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    sandbox.serve_with(command);
}

/// A fleet with two things that would expire in a leap: an idle instance, and an ended cluster.
fn fleet() -> (Sandbox, Cloud) {
    let more = "fleet.max_instances = 2\nfleet.release_idle_after = '1h'\nfleet.call_timeout = '5s'";
    let (mut sandbox, cloud) = with_cloud(more);
    // Compiling under libfaketime would be slow.
    up(sandbox.serve(), "a", 2);
    up(&sandbox, "ended", 2);
    sandbox.run(&["down", "ended"]);
    (sandbox, cloud)
}

fn clock_warning(sandbox: &Sandbox) -> Option<String> {
    let warnings = get(sandbox, "status")["warnings"].take();
    warnings.as_array().unwrap().iter().map(Value::to_string).find(|warning| warning.contains("clock"))
}

/// Nothing has expired, timers still fire, and events are in order.
#[track_caller]
fn assert_unharmed(sandbox: &Sandbox, cloud: &Cloud) {
    cloud.await_listings();
    assert_eq!(get(sandbox, "clusters/ended")["state"], "stopped");
    let before = cloud.running("a");
    cloud.crash(&before[0]);
    eventually("a replacement, after its back-off", || (cloud.running("a").len() == 2).then_some(()));
    // A fresh count of deaths, so that the next replacement is as quick.
    up(sandbox, "a", 0);
    up(sandbox, "a", 2);
    assert_eq!((cloud.census().0.len(), cloud.census().2), (2, 2));

    let events = get(sandbox, "events")["items"].take();
    assert!(events.as_array().unwrap().iter().map(|event| event["at"].as_str()).is_sorted());
}

#[test]
fn a_jump_either_way_changes_nothing_in_a_running_server() {
    let (mut sandbox, cloud) = fleet();
    restart(&mut sandbox, "+0", &[]);
    for offset in ["+30d", "-30d", "+10y", "-10y"] {
        set_clock(&sandbox, offset);
        assert!(clock_warning(&sandbox).is_some(), "the server sees the jump");
        assert_unharmed(&sandbox, &cloud);
    }
    set_clock(&sandbox, "+0");
    assert_eq!(clock_warning(&sandbox), None);
    sandbox.terminate_server();
}

#[test]
fn a_start_with_a_clock_that_is_years_off_leaves_no_trace_once_it_is_put_right() {
    let (mut sandbox, cloud) = fleet();
    for (offset, advice) in [("-5y", "never goes back"), ("+5y", "--trust-clock")] {
        restart(&mut sandbox, offset, &[]);
        assert_contains(&clock_warning(&sandbox).unwrap(), advice);
        assert_unharmed(&sandbox, &cloud);
    }
    restart(&mut sandbox, "+0", &[]);
    assert_eq!(clock_warning(&sandbox), None);
    assert_unharmed(&sandbox, &cloud);
    sandbox.terminate_server();
}

#[test]
fn a_leap_that_was_believed_ends_nothing_in_use_and_timers_work_after_it_is_taken_back() {
    let (mut sandbox, cloud) = fleet();
    let running = cloud.running("a");
    for (offset, flags) in [("+100d", &[][..]), ("+5y", &["--trust-clock"])] {
        restart(&mut sandbox, offset, flags);
        assert_eq!(clock_warning(&sandbox), None);
        cloud.await_listings();
    }
    restart(&mut sandbox, "+0", &[]);
    assert_contains(&clock_warning(&sandbox).unwrap(), "never goes back");
    sandbox.http("POST", "/v1/jobs", JOB);
    assert_eq!(get(&sandbox, "jobs/j?wait=ended&timeout=60s")["state"], "succeeded");
    assert_eq!(cloud.running("a"), running);
    sandbox.terminate_server();
}

#[test]
fn saved_logs_are_neither_expired_nor_hidden_by_a_wrong_clock() {
    let mut sandbox = sandbox!("");
    let leave_a_log = |sandbox: &Sandbox, name| {
        sandbox.run(&["up", name, "--count", "1", "--", "sh", "-c", "echo last words; sleep 600"]);
        eventually("its words", || sandbox.run(&["logs", name]).contains("last words").then_some(()));
        sandbox.run(&["down", name]);
    };
    leave_a_log(sandbox.serve(), "first");
    for (offset, name) in [("+5y", "ahead"), ("-5y", "behind")] {
        restart(&mut sandbox, offset, &[]);
        leave_a_log(&sandbox, name);
        ["first", name].iter().for_each(|name| assert_contains(&sandbox.run(&["logs", name]), "last words"));
    }
    sandbox.terminate_server();
}

/// Or the tests that open them would begin to fail one day.
#[test]
fn nothing_in_the_fixtures_of_releases_expires() {
    for fleet in releases::all().iter().flat_map(|release| ["exec", "sim", "static"].map(|name| release.join(name))) {
        let mut sandbox = sandbox!("");
        releases::install(&sandbox, &fleet, "");
        sandbox.serve();
        // The first may answer before it has dropped what is old.
        for _ in 0..2 {
            restart(&mut sandbox, "+10y", &["--trust-clock"]);
            releases::assert_as_it_was(&sandbox);
        }
        sandbox.terminate_server();
    }
}
