//! Every call, through the example plugin to its cloud and back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_host::cloud::{LogStart, Runtime, Usage};
use berth_host::internals::Provider;
use berth_host::internals::contract::{
    Amount, ContainerRequest, Devices, ErrorKind, Extension, ExtensionValue, InstanceRef, Port, Property,
};
use berth_host::internals::wasm::{Role, WasmPlugin};
use berth_tests::eventually;
use berth_tests::sandbox::assert_contains;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::cloud::{Cloud, KEY, LOG};
use crate::{OWNER, example_plugin, launch_request, load};

fn connect(url: &str, mut settings: Value) -> Arc<WasmPlugin> {
    settings["env"] = json!({"CLOUD_URL": url, "CLOUD_KEY": KEY});
    settings["http_hosts"] = json!([url]);
    settings["poll_every"] = json!("50ms");
    load(&example_plugin(), Role::Both, settings).unwrap()
}

fn start() -> (Cloud, Arc<WasmPlugin>) {
    let cloud = Cloud::start();
    let plugin = connect(&cloud.url(), json!({}));
    (cloud, plugin)
}

fn property(name: &str, value: &str) -> Vec<Property> {
    vec![Property { name: name.to_owned(), value: value.to_owned() }]
}

fn launch_many(plugin: &Arc<WasmPlugin>, launches: usize) -> JoinSet<Vec<String>> {
    let launch = |number| {
        let plugin = plugin.clone();
        async move { plugin.launch(launch_request(&format!("t{number}"), "small", 1)).await.unwrap() }
    };
    (0..launches).map(launch).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn instances_are_launched_listed_and_terminated() {
    let (cloud, plugin) = start();
    assert_eq!(plugin.identity().await.unwrap().unwrap(), "example-cloud/42/north");

    let mut request = launch_request("t", "small", 2);
    request.parameters = property("image", "debian");
    (request.zone, request.market) = (Some("north-a".to_owned()), Some("spot".to_owned()));
    assert_eq!(plugin.launch(request).await.unwrap(), ["t-0", "t-1"]);
    let order = cloud.books().instances["t-0"].clone();
    assert_eq!((&order["type"], &order["parameters"]), (&json!("small"), &json!({"image": "debian"})));
    assert_eq!([&order["zone"], &order["market"]], ["north-a", "spot"]);

    cloud.books().instances.get_mut("t-0").unwrap()["memory_mib"] = json!(3900);
    cloud.set_state("t-0", "running");
    let measured = plugin.await_measured("t-0").await.unwrap().measured;
    assert_eq!(measured, [Amount { name: "memory".to_owned(), value: 3900 }]);

    for id in ["t-0", "t-0", "never-existed"] {
        plugin.terminate(id).await.unwrap();
    }
    let listed = plugin.list_instances(OWNER).await.unwrap();
    assert_eq!(listed.iter().map(|instance| (&*instance.id, &*instance.token)).collect::<Vec<_>>(), [("t-1", "t")]);
    assert_eq!(plugin.list_instances("others").await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn containers_are_placed_measured_signalled_listed_read_and_unplaced() {
    let (cloud, plugin) = start();
    let id = plugin.launch(launch_request("t", "small", 1)).await.unwrap().remove(0);
    let instance = InstanceRef { id, address: "127.0.0.1".to_owned() };
    // Longer than one write to a WASI stream.
    let long = "é".repeat(50_000);
    let container = ContainerRequest {
        devices: vec![Devices { name: "gpus".to_owned(), numbers: vec![0, 2] }],
        id: "c1".to_owned(),
        owner: OWNER.to_owned(),
        cluster: "etl".to_owned(),
        group: "worker".to_owned(),
        resources: vec![Amount { name: "memory".to_owned(), value: 512 }],
        tenant: "default".to_owned(),
        limits: vec![Amount { name: "memory".to_owned(), value: 512 }],
        command: vec!["sleep".to_owned(), "9".to_owned()],
        env: property("LONG", &long),
        ports: vec![Port { name: "ui".to_owned(), number: 20_001 }],
        options: property("image", "spark"),
        extensions: Vec::new(),
        scratch: None,
    };
    plugin.place(&instance, container.clone()).await.unwrap();
    let expected = json!({
        "id": "c1", "instance": "t-0", "owner": OWNER, "command": ["sleep", "9"], "env": {"LONG": long},
        "limits": {"memory": 512}, "ports": {"ui": 20_001}, "options": {"image": "spark"}, "devices": {"gpus": [0, 2]},
        "tenant": "default",
    });
    assert_eq!(cloud.books().containers["c1"], expected);

    assert_eq!(plugin.usage(&instance, "c1").await.unwrap(), Usage { cpus: 1500, memory: 300 });
    plugin.signal(&instance, "c1", "PWR").await.unwrap();
    assert_eq!(cloud.books().containers["c1"]["signal"], "PWR");

    let exits = async || {
        let listed = plugin.list_containers(&instance, OWNER).await.unwrap();
        listed.into_iter().map(|container| container.exit.map(|exit| exit.code)).collect::<Vec<_>>()
    };
    assert_eq!(exits().await, [None]);
    cloud.books().containers.get_mut("c1").unwrap()["exit_code"] = json!(137);
    assert_eq!(exits().await, [Some(Some(137))]);

    for (start, text) in [(LogStart::Offset(1), &LOG[1..]), (LogStart::TailBytes(7), "second\n")] {
        let chunk = plugin.logs(&instance, "c1", start).await.unwrap();
        assert_eq!((&*chunk.text, chunk.next), (text, LOG.len() as u64));
    }
    plugin.unplace(&instance, "c1").await.unwrap();
    assert_eq!(exits().await, []);

    let resources = vec![Amount { name: "memory".to_owned(), value: 0 }];
    let best_effort = ContainerRequest { id: "c2".to_owned(), tenant: "ads".to_owned(), resources, ..container };
    plugin.place(&instance, best_effort).await.unwrap();
    let order = cloud.books().containers["c2"].clone();
    assert_eq!((&order["limits"], &order["tenant"]), (&json!({"memory": 512}), &json!("ads")));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_failure_keeps_its_kind() {
    let (cloud, plugin) = start();
    for (status, code, kind, retry_after) in [
        (429, "slow_down", ErrorKind::Throttled, 2000),
        (409, "sold_out", ErrorKind::NoCapacity, 0),
        (404, "no_such_instance", ErrorKind::NotFound, 0),
        (401, "bad_key", ErrorKind::Fatal, 0),
        (404, "from_a_proxy", ErrorKind::Unknown, 0),
    ] {
        cloud.books().failures.push_back((status, code));
        let error = plugin.launch(launch_request("t", "small", 1)).await.unwrap_err();
        assert_eq!((error.kind, error.retry_after), (kind, retry_after));
        assert_contains(&error.message, &code.replace('_', " "));
    }

    let mut request = launch_request("t", "small", 1);
    request.extensions.push(Extension { name: "spot".to_owned(), value: ExtensionValue::Flag(true) });
    assert_eq!(plugin.launch(request).await.unwrap_err().kind, ErrorKind::Fatal);
    assert!(cloud.books().instances.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_slow_launches_are_in_flight_together() {
    let (cloud, plugin) = start();
    cloud.set_answering(false);
    let launches = launch_many(&plugin, 100);
    eventually("all of them to arrive before any is answered", || (cloud.books().requests.len() == 100).then_some(()));
    cloud.set_answering(true);
    assert_eq!(launches.join_all().await.concat().len(), 100);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_beyond_the_concurrency_wait_their_turn() {
    let cloud = Cloud::start();
    cloud.set_answering(false);
    let launches = launch_many(&connect(&cloud.url(), json!({"concurrency": 3})), 10);
    eventually("three requests", || (cloud.books().requests.len() >= 3).then_some(()));
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(cloud.books().requests.len(), 3);
    cloud.set_answering(true);
    assert_eq!(launches.join_all().await.concat().len(), 10);
}

#[tokio::test(flavor = "multi_thread")]
async fn booting_instances_are_polled_together_and_only_while_awaited() {
    let (cloud, plugin) = start();
    let ids = plugin.launch(launch_request("t", "small", 250)).await.unwrap();
    let wait = |id: String| {
        let plugin = plugin.clone();
        async move { plugin.await_instance(&id).await.map_err(|error| error.kind) }
    };
    let waits: JoinSet<_> = ids[2..].iter().cloned().map(wait).collect();
    let [broken, ended, unseen] = ["t-0", "t-1", "unseen"].map(|id| tokio::spawn(wait(id.to_owned())));
    let has_asked_about = |size| cloud.books().batches.contains(&size);
    eventually("a round of two calls", || (has_asked_about(200) && has_asked_about(51)).then_some(()));

    cloud.set_state("t-0", "broken");
    cloud.set_state("t-1", "terminated");
    ids[2..].iter().for_each(|id| cloud.set_state(id, "running"));
    assert_eq!(waits.join_all().await, vec![Ok("127.0.0.1".to_owned()); 248]);
    assert_eq!((broken.await.unwrap(), ended.await.unwrap()), (Err(ErrorKind::Fatal), Err(ErrorKind::NotFound)));

    assert!(!unseen.is_finished(), "an instance that the cloud does not show yet is not gone");
    unseen.abort();
    eventually("the polling to end", || {
        let before = cloud.books().batches.len();
        std::thread::sleep(Duration::from_millis(300));
        (cloud.books().batches.len() == before).then_some(())
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_describe_condemns_no_instance_and_a_throttled_one_is_waited_out() {
    let (cloud, plugin) = start();
    cloud.books().boot_at_once = true;
    plugin.launch(launch_request("t", "small", 1)).await.unwrap();
    for failure in [(404, "no_such_instance"), (401, "bad_key")] {
        cloud.books().failures.push_back(failure);
        assert_eq!(plugin.await_instance("t-0").await.unwrap_err().kind, ErrorKind::Unknown);
    }

    cloud.books().failures.push_back((429, "slow_down"));
    let asked = Instant::now();
    assert_eq!(plugin.await_instance("t-0").await.unwrap(), "127.0.0.1");
    assert!(asked.elapsed() >= Duration::from_secs(2));
}
