//! The real program under faults, judged by the books of a cloud that outlives it.
//!
//! Needs Linux, bash, `unshare` with user namespaces, `prlimit` and libfaketime.

mod backups;
mod clients;
mod clock;

mod components;
mod damage;
mod full_disk;
mod kills;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use berth_tests::cloud::Cloud;
use berth_tests::sandbox::{Finished, Sandbox, assert_contains};
use berth_tests::{eventually, sandbox};
use serde_json::{Value, json};

/// Its server has not started yet.
fn with_cloud(more: &str) -> (Sandbox, Cloud) {
    let cloud = Cloud::start();
    let sandbox = sandbox!(cloud.config() + more);
    (sandbox, cloud)
}

fn workers(count: u64) -> String {
    json!({"groups": [{"name": "worker", "count": count}]}).to_string()
}

#[track_caller]
fn up(sandbox: &Sandbox, name: &str, count: u64) {
    let (status, answer) = sandbox.http("PUT", &format!("/v1/clusters/{name}"), &workers(count));
    assert_eq!(status, 200, "{answer}");
    await_state(sandbox, name, "running");
}

#[track_caller]
fn await_state(sandbox: &Sandbox, name: &str, state: &str) {
    let cluster = get(sandbox, &format!("clusters/{name}?wait={state}&timeout=60s"));
    assert_eq!(cluster["state"], state, "{cluster}");
}

fn get(sandbox: &Sandbox, path: &str) -> Value {
    sandbox.http("GET", &format!("/v1/{path}"), "").1
}

/// The content of the database's files. SQLite rebuilds its `-shm` at will.
fn database_files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = ["berth.db", "berth.db-wal", "berth.db-mark"].map(|name| folder.join(name));
    paths
        .into_iter()
        .filter_map(|path| Some((path.clone(), fs::read(path).ok()?)))
        .filter(|(_, bytes)| !bytes.is_empty())
        .collect()
}

fn replace_all(bytes: &mut [u8], from: &[u8], to: &[u8]) {
    let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(from)).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..at + to.len()].copy_from_slice(to));
}
