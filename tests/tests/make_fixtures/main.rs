//! Writes `tests/fixtures/releases/NAME`, once for each stored format: `cargo test --test make_fixtures -- NAME`.

mod fleets;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use berth_host::internals::contract::StoredRecord;
use berth_host::internals::engine::{SqliteStore, Store, Writes};
use berth_tests::postgres::{KEY, Postgres};
use berth_tests::releases::{self, copy_folder, facts};
use berth_tests::sandbox::Sandbox;
use berth_tests::{eventually, sandbox, workspace_root};
use serde_json::{Value, json};

/// The start of the year 2200. A server's clock never goes back, so whenever a fixture is opened, no time has passed.
const START: u64 = 7_258_118_400_000;

const LISTS: [&str; 11] = [
    "schedules",
    "clusters",
    "containers",
    "instances",
    "jobs",
    "runs",
    "logs",
    "frameworks",
    "history",
    "tokens",
    "machines",
];

struct Fleet {
    sandbox: Sandbox,
    settings: &'static str,
    requests: Vec<Value>,
    /// What to read besides the lists, and before them.
    readings: Vec<String>,
}

impl Fleet {
    fn start(settings: &'static str, files: &[(&str, &str)]) -> Self {
        let mut sandbox = sandbox!(settings);
        sandbox.set_env("PATH", "/usr/bin:/bin");
        files.iter().for_each(|(name, text)| drop(sandbox.write(name, text)));
        fs::create_dir(sandbox.path("state")).unwrap();
        SqliteStore::open(&sandbox.path("state/berth.db")).unwrap().commit(START, &Writes::default()).unwrap();
        sandbox.serve();
        Self { sandbox, settings, requests: Vec::new(), readings: Vec::new() }
    }

    /// A request that a later one undoes, or that is not safe to repeat.
    #[track_caller]
    fn once(&mut self, method: &str, path: &str, body: Value) -> Value {
        let path = format!("/v1/{path}");
        let (status, answer) = self.sandbox.http(method, &path, &body.to_string());
        assert_eq!(status, 200, "{method} {path}: {answer}");
        self.requests.push(json!({"method": method, "path": path, "body": body, "stands": false}));
        answer
    }

    /// A request that still stands at the end, so that repeating it must change nothing.
    #[track_caller]
    fn ask(&mut self, method: &str, path: &str, body: Value) {
        self.once(method, path, body);
        self.requests.last_mut().unwrap()["stands"] = json!(true);
    }

    /// The same on the command line.
    #[track_caller]
    fn command(&mut self, line: &str) {
        let arguments: Vec<_> = line.split(' ').collect();
        self.sandbox.run(&arguments);
        self.requests.push(json!({"arguments": arguments, "stands": true}));
    }

    #[track_caller]
    fn await_state(&self, path: &str, state: &str) {
        let is_there = || self.sandbox.http("GET", &format!("/v1/{path}"), "").1["state"] == state;
        eventually(&format!("{path} to be {state}"), || is_there().then_some(()));
    }

    /// Its server must have stopped. Returns the kinds of its records.
    fn save(self, folder: &Path) -> BTreeSet<String> {
        copy_folder(&self.sandbox.path(""), folder, &[]);
        for name in ["berth.toml", "server.log", "state/lock", "state/reserve", "state/url", "go", "backup.tar"] {
            let _ = fs::remove_file(folder.join(name));
        }
        fs::write(folder.join("settings.toml"), self.settings.trim_start()).unwrap();
        write_json(&folder.join("requests.json"), &json!(self.requests));

        // The answers are those of a server that has opened the copy, as a later version will.
        let mut again = sandbox!("");
        releases::install(&again, folder, "");
        let mut kinds = BTreeSet::new();
        let mut store = SqliteStore::open(&again.path("state/berth.db")).unwrap();
        let kind = |key: &str| key.split('/').next().unwrap().to_owned();
        let mut take = |records: &[StoredRecord]| {
            kinds.extend(records.iter().map(|record| kind(&record.key)));
            Ok(())
        };
        store.load(&mut take).unwrap();
        drop(store);
        again.serve();
        let paths = self.readings.iter().map(String::as_str).chain(LISTS).map(|path| format!("/v1/{path}"));
        let answers = paths.map(|path| json!({"answer": facts(&again, &path), "path": path}));
        write_json(&folder.join("answers.json"), &answers.collect());
        kinds
    }
}

fn write_json(path: &Path, value: &Value) {
    fs::write(path, format!("{value:#}\n")).unwrap();
}

/// As the guest's source names them, so that a new kind cannot be forgotten here.
fn all_kinds() -> BTreeSet<String> {
    let source = fs::read_to_string(workspace_root().join("guest/src/state/records/tables.rs")).unwrap();
    source.split("Table::new(\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()).collect()
}

fn main() {
    let release = releases::root().join(std::env::args().nth(1).expect("name the fixture's folder"));
    assert!(!release.exists(), "{} exists, and a released fixture never changes", release.display());
    let draft = tempfile::tempdir().unwrap();
    let file = |name: &str| -> PathBuf { draft.path().join(name) };

    fs::copy(workspace_root().join("examples/wasm-plugin/plugin.wasm"), file("plugin.wasm")).unwrap();

    let exec = fleets::exec();
    exec.sandbox.run(&["backup", "--full", file("exec-backup.tar").to_str().unwrap()]);
    let fleets = BTreeMap::from([("exec", exec), ("sim", fleets::sim()), ("static", fleets::machines())]);
    let kinds: BTreeSet<_> = fleets.into_iter().flat_map(|(name, fleet)| fleet.save(&file(name))).collect();
    assert_eq!(kinds, all_kinds(), "the fleets must have every kind of record");

    let (database, mut mover) = (Postgres::start(), sandbox!(""));
    mover.set_env("BERTH_STORE_KEY", KEY);
    releases::install(&mover, &file("exec"), &format!("store.url = '{}'", database.url()));
    mover.run(&["store", "move", "--to", "postgres"]);
    fs::write(file("exec-postgres.sql"), database.dump()).unwrap();

    copy_folder(draft.path(), &release, &[]);
    println!("wrote {}", release.display());
}
