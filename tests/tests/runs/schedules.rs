//! Runs and jobs on a schedule. The tests turn a stopped server's schedule back, so that slots are due at its start.

use std::time::{SystemTime, UNIX_EPOCH};

use berth_host::internals::engine::SqliteStore;

use super::*;

/// Its latest slot is hours back, and the next hours away.
fn daily() -> String {
    let hour = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 3600;
    format!("0 {} * * *", (hour + 12) % 24)
}

fn with_record(sandbox: &mut Sandbox, change: impl FnOnce(&mut Value)) {
    sandbox.kill_server();
    let mut store = SqliteStore::open(&sandbox.path("state/berth.db")).unwrap();
    let mut record: Value = store.fact("schedule/nightly").unwrap().unwrap().parse().unwrap();
    change(&mut record);
    store.set_fact("schedule/nightly", &record.to_string()).unwrap();
    drop(store);
    sandbox.serve();
}

fn turn_back(sandbox: &mut Sandbox, days: u64) {
    with_record(sandbox, |record| {
        record["settled_until"] = (record["settled_until"].as_u64().unwrap() - days * 86_400_000).into()
    });
}

fn nightly(sandbox: &Sandbox) -> Value {
    sandbox.json(&["schedules"])["items"][0].clone()
}

fn await_event(sandbox: &Sandbox, text: &str) {
    eventually(text, || sandbox.run(&["events"]).contains(text).then_some(()));
}

fn count_runs(sandbox: &Sandbox) -> usize {
    sandbox.json(&["runs"])["items"].as_array().unwrap().len()
}

#[test]
fn a_slot_comes_by_itself_with_its_time_in_the_zone() {
    let sandbox = with_cluster("");
    let line = [
        "run",
        "--name",
        "nightly",
        "--schedule",
        "* * * * *",
        "--time-zone",
        "Asia/Kolkata",
        "--",
        "printenv",
        "BERTH_SCHEDULED_AT",
    ];
    let slot = sandbox.json(&line)["next_at"].as_str().unwrap().to_owned();
    assert!(slot.ends_with(":00+05:30"), "{slot}");
    let submitted = || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        nightly(&sandbox)["last"].as_str().map(str::to_owned)
    };
    let job = berth_tests::within(std::time::Duration::from_secs(120), "the slot", submitted);
    assert_contains(&sandbox.run(&["wait", "--logs", &job]), &slot);
}

#[test]
fn of_the_missed_slots_the_latest_runs_once_across_kills_with_its_upload() {
    let mut sandbox = with_cluster("");
    sandbox.write("step.sh", "echo $BERTH_SCHEDULED_AT >> ~/slots");
    assert_eq!(
        sandbox.run(&submit(&["--key", "nightly", "--schedule", &daily(), "--files", "step.sh"], "sh step.sh")),
        "nightly\n"
    );
    for upload in fs::read_dir(sandbox.path("state/uploads")).unwrap() {
        fs::File::open(upload.unwrap().path()).unwrap().set_modified(UNIX_EPOCH).unwrap();
    }
    turn_back(&mut sandbox, 3);
    await_event(&sandbox, "schedule nightly skips its slots");
    let run = eventually("the slot", || nightly(&sandbox)["last"].as_str().map(str::to_owned));
    await_state(&sandbox, &run, "succeeded");

    // As if it had died between submitting the slot and noting that.
    with_record(&mut sandbox, |record| {
        record["pending"] = json!({"name": record["last"].take(), "at": record["settled_until"]})
    });
    eventually("the slot again", || (nightly(&sandbox)["last"] == *run).then_some(()));
    assert_eq!((fs::read_to_string(sandbox.path("slots")).unwrap().lines().count(), count_runs(&sandbox)), (1, 1));
    assert_eq!(nightly(&sandbox)["error"], Value::Null);
}

#[test]
fn a_slot_waits_for_the_last_run_which_is_then_overdue() {
    let mut sandbox = with_cluster("");
    sandbox.run(&submit(&["--key", "nightly", "--schedule", &daily()], GATE));
    let first = sandbox.run(&["schedules", "trigger", "nightly"]).trim().to_owned();
    assert_contains(&sandbox.fail(1, &["schedules", "trigger", "nightly"]), &first);
    turn_back(&mut sandbox, 1);
    await_event(&sandbox, &format!("run {first} is overdue"));
    assert_eq!(count_runs(&sandbox), 1);
    sandbox.write("go", "");
    eventually("the slot", || (count_runs(&sandbox) == 2).then_some(()));
}

#[test]
fn a_paused_schedule_catches_nothing_up_and_a_refused_slot_says_why() {
    let mut sandbox = with_cluster("");
    sandbox.run(&submit(&["--key", "nightly", "--schedule", &daily()], "true"));
    assert_contains(&sandbox.run(&["schedules", "pause", "nightly"]), "is paused");
    turn_back(&mut sandbox, 1);
    let next = sandbox.json(&["schedules", "resume", "nightly"])["next_at"].take();
    assert!(next.as_str().unwrap() > humantime::format_rfc3339(SystemTime::now()).to_string().as_str(), "{next}");

    sandbox.run(&["down", "etl"]);
    turn_back(&mut sandbox, 1);
    await_event(&sandbox, "schedule nightly has failed");
    assert_contains(&sandbox.run(&["schedules"]), "cluster etl has been stopped");
    sandbox.run(&["schedules", "remove", "nightly"]);
    assert_eq!((nightly(sandbox.kill_server().serve()), count_runs(&sandbox)), (Value::Null, 0));
}

#[test]
fn a_backup_keeps_a_schedule_with_its_upload_and_destroy_ends_it() {
    let mut sandbox = with_cluster("");
    sandbox.write("step.sh", "echo restored");
    let flags = ["--ephemeral", "--command", "--key", "nightly", "--files", "step.sh", "--schedule", &daily()];
    sandbox.run(&[&["submit", "own"], &flags[..], &["sh", "step.sh"]].concat());
    sandbox.run(&["backup", "saved.tar"]);
    sandbox.kill_server();
    fs::remove_dir_all(sandbox.path("state/uploads")).unwrap();
    sandbox.run(&["restore", "saved.tar", "--replace"]);
    let run = sandbox.serve().run(&["schedules", "trigger", "nightly"]);
    assert_eq!(sandbox.run(&["wait", "--logs", run.trim()]), "restored\n");
    sandbox.kill_server().run(&["destroy", "--yes"]);
    assert_eq!(nightly(sandbox.serve()), Value::Null);
}

#[test]
fn a_wrong_schedule_is_refused_with_its_cause() {
    let sandbox = with_cluster("");
    let long = "n".repeat(48);
    for (flags, status, cause) in [
        (&["--schedule", "0 25 * * *"][..], 2, "is not a cron line"),
        (&["--schedule", "0 2 30 2 *"], 1, "never comes"),
        (&["--schedule", "0 2 * * *", "--time-zone", "Berlin"], 1, "Europe/Berlin"),
        (&["--schedule", "0 2 * * *", "--key", &long], 1, "42 characters"),
        (&["--time-zone", "UTC"], 2, "--schedule"),
    ] {
        assert_contains(&sandbox.fail(status, &submit(flags, "true")), cause);
    }
    assert_contains(
        &sandbox.fail(1, &["submit", "nowhere", "--schedule", "0 2 * * *", "--command", "true"]),
        "no cluster",
    );
    assert_eq!(nightly(&sandbox), Value::Null);
}
