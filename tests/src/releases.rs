//! What each release has left in `tests/fixtures/releases`, for later versions to open.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::Sandbox;

/// What is compared of an answer. Sentences, prices and times of day may change.
const FACTS: &str = "items groups id name state count min_count running tenant priority cluster group instance \
    provider_id type address resources memory cpus endpoint ports tasks succeeded failed index attempts exit_code role \
    workload instance_type instances runtime_s container text secret weight quota";

pub fn root() -> PathBuf {
    crate::workspace_root().join("tests/fixtures/releases")
}

pub fn all() -> Vec<PathBuf> {
    let releases: Vec<_> = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

pub fn copy_folder(from: &Path, to: &Path, left_out: &[&str]) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let name = entry.file_name();
        if !entry.path().is_dir() {
            fs::copy(entry.path(), to.join(name)).unwrap();
        } else if !left_out.iter().any(|folder| name == *folder) {
            copy_folder(&entry.path(), &to.join(name), left_out);
        }
    }
}

/// Gives the sandbox a copy of the fleet. `more` goes before its settings.
pub fn install(sandbox: &Sandbox, fleet: &Path, more: &str) {
    copy_folder(fleet, &sandbox.path(""), &[]);
    sandbox.configure(&format!("{more}\n{}", fs::read_to_string(fleet.join("settings.toml")).unwrap()));
}

pub fn read_list(path: &Path) -> Vec<Value> {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Requires the installed fleet's answers of the sandbox's server.
#[track_caller]
pub fn assert_as_it_was(sandbox: &Sandbox) {
    for entry in read_list(&sandbox.path("answers.json")) {
        let now = facts(sandbox, entry["path"].as_str().unwrap());
        assert!(still_holds(&entry["answer"], &now), "{}\nwas {}\nis  {now}", entry["path"], entry["answer"]);
    }
}

/// The lasting part of the answer to a GET.
#[track_caller]
pub fn facts(sandbox: &Sandbox, path: &str) -> Value {
    let (status, mut answer) = sandbox.http("GET", path, "");
    assert_eq!(status, 200, "{path}: {answer}");
    keep_facts(&mut answer);
    answer
}

fn keep_facts(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(keep_facts),
        Value::Object(fields) => {
            fields.retain(|name, _| FACTS.split_whitespace().any(|fact| fact == name));
            fields.iter_mut().filter(|(name, _)| *name != "ports").for_each(|(_, field)| keep_facts(field));
        }
        _ => {}
    }
}

/// Whether the two are equal, but for fields that `now` has gained.
pub fn still_holds(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(then, now)| still_holds(then, now))
        }
        (Value::Object(then), _) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| still_holds(then, now)))
        }
        _ => then == now,
    }
}
