//! This version takes over what each release has stored. If one of these fails, mend the code and never the fixture.

use std::fs;
use std::path::Path;

use berth_tests::releases::{self, assert_as_it_was, facts, read_list, still_holds};
use berth_tests::sandbox;
use berth_tests::sandbox::{Sandbox, assert_contains, http};
use serde_json::{Value, json};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Opens a copy, and requires that neither that nor repeating its requests changes anything.
fn take_over(fleet: &Path, more: &str) -> Sandbox {
    println!("{}", fleet.display());
    let mut sandbox = sandbox!("");
    releases::install(&sandbox, fleet, more);
    assert_as_it_was(sandbox.serve());
    for request in read_list(&sandbox.path("requests.json")).iter().filter(|request| request["stands"] == true) {
        if let Some(arguments) = request["arguments"].as_array() {
            sandbox.run(&arguments.iter().map(text).collect::<Vec<_>>());
        } else {
            let answer = sandbox.http(text(&request["method"]), text(&request["path"]), &request["body"].to_string());
            assert_eq!(answer.0, 200, "{request}: {}", answer.1);
        }
    }
    assert_as_it_was(sandbox.terminate_server().serve());
    sandbox
}

fn grows_and_shrinks(sandbox: &Sandbox) {
    sandbox.run(&["up", "new", "--count", "3", "--", "sleep", "600"]);
    sandbox.run(&["down", "new"]);
}

#[test]
fn every_kind_of_record_is_read_and_old_tokens_and_plugins_work() {
    for release in releases::all() {
        let sandbox = take_over(&release.join("exec"), "");
        let token = fs::read_to_string(sandbox.path("tenant-token")).unwrap();
        assert_eq!(http("GET", &format!("{}/v1/status", sandbox.url()), &token, "").1["tenant"], "red");
        grows_and_shrinks(&sandbox);
    }
}

#[test]
fn spark_clusters_keep_their_containers_and_secrets() {
    releases::all().iter().for_each(|release| grows_and_shrinks(&take_over(&release.join("sim"), "")));
}

#[test]
fn machines_and_the_folders_of_processes_are_read() {
    for release in releases::all() {
        let sandbox = take_over(&release.join("static"), "");
        assert_eq!(facts(&sandbox, "/v1/runs/late")["exit_code"], 7);
        grows_and_shrinks(&sandbox);
    }
}

#[test]
fn a_component_of_the_first_release_is_refused_and_the_data_stays_whole() {
    let release = releases::root().join("1.0.0");
    let mut sandbox = sandbox!("");
    releases::install(
        &sandbox,
        &release.join("exec"),
        &format!("component.path = {}", json!(release.join("manager.wasm"))),
    );
    let refusal = sandbox.fail(1, &["serve"]);
    for part in ["manager.wasm", "rebuild it or remove component.path", "berth:manager/consolidation"] {
        assert_contains(&refusal, part);
    }
    sandbox.configure(&fs::read_to_string(release.join("exec/settings.toml")).unwrap());
    assert_as_it_was(sandbox.serve());
}

#[test]
fn a_database_of_the_first_format_is_backed_up_whole_before_it_is_migrated() {
    let mut sandbox = take_over(&releases::root().join("1.0.0/exec"), "");
    grows_and_shrinks(&sandbox);
    sandbox.terminate_server();
    let backup = fs::read(sandbox.path("state/berth.db.format-1")).unwrap();
    // SQLite's header has `user_version` there.
    assert_eq!(backup[60..64], 1u32.to_be_bytes());

    let mut again = sandbox!("");
    releases::install(&again, &releases::root().join("1.0.0/exec"), "");
    ["state/berth.db-wal", "state/berth.db-shm"].into_iter().for_each(|name| _ = fs::remove_file(again.path(name)));
    fs::write(again.path("state/berth.db"), backup).unwrap();
    assert_as_it_was(again.serve());
}

#[test]
fn a_released_backup_is_restored() {
    for release in releases::all() {
        let mut sandbox = sandbox!("");
        releases::install(&sandbox, &release.join("exec"), "");
        fs::remove_dir_all(sandbox.path("state")).unwrap();
        sandbox.run(&["restore", release.join("exec-backup.tar").to_str().unwrap(), "--keep-tokens"]);
        assert_eq!(facts(sandbox.serve(), "/v1/clusters/running")["state"], "running");
        let outputs =
            read_list(&sandbox.path("answers.json")).into_iter().filter(|entry| entry["answer"]["text"].is_string());
        let is_kept = |entry: Value| still_holds(&entry["answer"], &facts(&sandbox, text(&entry["path"])));
        assert_eq!(outputs.map(is_kept).collect::<Vec<_>>(), [true; 3], "saved logs, and hidden secrets");
    }
}
