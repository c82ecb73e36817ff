//! A plugin gets what it was granted, and is stopped when it goes for more.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use berth_host::internals::Provider;
use berth_host::internals::contract::{CallResult, ErrorKind, Property};
use berth_host::internals::wasm::{Role, WasmPlugin};
use berth_tests::PATIENCE;
use berth_tests::sandbox::assert_contains;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::cloud::Cloud;
use crate::{launch_request, load, unruly_plugin};

#[derive(Clone)]
struct Unruly(Arc<WasmPlugin>);

impl Unruly {
    fn with(settings: Value) -> Self {
        Self(load(&unruly_plugin(), Role::Provider, settings).unwrap())
    }

    async fn perform(&self, trick: &str, target: &str) -> CallResult<String> {
        let mut request = launch_request("fine", trick, 1);
        request.parameters.push(Property { name: "target".to_owned(), value: target.to_owned() });
        let outcome = timeout(PATIENCE, self.0.launch(request)).await.expect("the call never ended");
        outcome.map(|ids| ids.concat())
    }

    /// The message, once it is clear that the outcome counts as unknown and that the plugin still works.
    async fn stopped(&self, trick: &str, target: &str) -> String {
        let error = self.perform(trick, target).await.unwrap_err();
        assert_contains(&error.message, "the provider plugin was stopped in launch: ");
        assert_eq!(error.kind, ErrorKind::Unknown);
        assert_eq!(self.perform("behave", "").await.unwrap(), "fine");
        error.message
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_deadline_ends_a_loop_a_sleep_and_a_wait_for_the_cloud() {
    let cloud = Cloud::start();
    cloud.set_answering(false);
    let plugin = Unruly::with(json!({"deadline": "2s", "http_hosts": [cloud.url()]}));
    let silent = format!("{}/", cloud.address);
    let messages =
        tokio::join!(plugin.stopped("loop", ""), plugin.stopped("sleep", ""), plugin.stopped("get", &silent));
    for message in <[String; 3]>::from(messages) {
        assert_contains(&message, "it ran past provider.deadline = 2s");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn looping_calls_hold_up_no_others_and_end_when_they_are_dropped() {
    let plugin = Unruly::with(json!({"deadline": "1h", "concurrency": 5}));
    for _ in 0..2 {
        let start_loop = |plugin: Unruly| async move { plugin.perform("loop", "").await };
        let mut loops: JoinSet<_> = vec![plugin.clone(); 4].into_iter().map(start_loop).collect();
        tokio::spawn(sleep(Duration::from_millis(200))).await.unwrap();
        // In the second round there is a turn for this only if the first round's loops have ended.
        assert_eq!(plugin.perform("behave", "").await.unwrap(), "fine");
        assert!(loops.try_join_next().is_none());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_instance_is_used_again_unless_it_crashed() {
    let plugin = Unruly::with(json!({}));
    for expected in ["1", "2"] {
        assert_eq!(plugin.perform("count-calls", "").await.unwrap(), expected);
    }
    plugin.perform("panic", "").await.unwrap_err();
    assert_eq!(plugin.perform("count-calls", "").await.unwrap(), "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_shows_the_last_words_however_much_came_before() {
    let message = Unruly::with(json!({})).stopped("chatter", "").await;
    for part in ["it crashed", "panicked at src/lib.rs", "the last word"] {
        assert_contains(&message, part);
    }
    assert!(message.len() < 500, "{message}");
}

#[tokio::test(flavor = "multi_thread")]
async fn memory_and_handles_are_capped() {
    let plugin = Unruly::with(json!({"memory": "8MiB"}));
    assert_contains(&plugin.stopped("hoard-memory", "").await, "it needed more than provider.memory = 8MiB");
    assert_contains(&plugin.stopped("hoard-handles", "").await, "WASI handles");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_granted_variables_are_seen() {
    assert_eq!(Unruly::with(json!({})).perform("tell-variables", "").await.unwrap(), "");
    let plugin = Unruly::with(json!({"env": {"REGION": "north"}}));
    assert_eq!(plugin.perform("tell-variables", "").await.unwrap(), "REGION=north");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_granted_hosts_are_reached() {
    let (granted, other) = (Cloud::start(), Cloud::start());
    let plugin = Unruly::with(json!({"http_hosts": [granted.url()]}));
    assert_eq!(plugin.perform("get", &format!("{}/account", granted.address)).await.unwrap(), "401");

    let refusal = format!("it reached for {}, which provider.http_hosts does not grant", other.url());
    for target in [format!("{}/?key=hunter2", other.address), format!("{}@{}/", granted.address, other.address)] {
        assert!(plugin.stopped("get", &target).await.ends_with(&refusal));
    }
    let redirect = format!("{}/?redirect={}/", granted.address, other.url());
    assert_eq!(plugin.perform("get", &redirect).await.unwrap(), "307");
    assert_contains(&plugin.stopped("socket", "").await, "it reached for a socket");

    assert_eq!(granted.books().requests.len(), 2);
    assert!(other.books().requests.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn only_granted_folders_are_reached() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    ["keys", "scratch"].into_iter().for_each(|name| fs::create_dir(path(name)).unwrap());
    fs::write(path("keys/key"), "shared").unwrap();
    fs::write(path("private"), "private").unwrap();
    std::os::unix::fs::symlink("../private", path("keys/link")).unwrap();
    let plugin = Unruly::with(json!({"folders": [
        {"path": path("keys"), "at": "/keys"},
        {"path": path("scratch"), "at": "/scratch", "writable": true},
    ]}));

    assert_eq!(plugin.perform("read", "/keys/key").await.unwrap(), "shared");
    plugin.perform("write", "/scratch/note").await.unwrap();
    assert_eq!(fs::read_to_string(path("scratch/note")).unwrap(), "written");

    let granted = "provider.folders grants only /keys (read-only), /scratch";
    for (trick, folder, name) in [
        ("write", "/keys", "key"),
        ("remove", "/keys", "key"),
        ("read", "/keys", "../private"),
        ("read", "/keys", "link"),
        ("write", "/scratch", "../private"),
    ] {
        assert_contains(&plugin.stopped(trick, &format!("{folder}/{name}")).await, &format!("{name:?}; {granted}"));
    }
    for (name, text) in [("keys/key", "shared"), ("private", "private")] {
        assert_eq!(fs::read_to_string(path(name)).unwrap(), text);
    }

    // What is simply not there is for the plugin to deal with.
    for absent in ["/keys/other", path("private").to_str().unwrap()] {
        let error = plugin.perform("read", absent).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Fatal);
        assert_contains(&error.message, granted);
    }
}
