//! Waits overlap: many boots, or many slow calls, take as long as one.

use std::sync::Arc;
use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use berth_host::internals::Provider;
use berth_host::internals::contract::LaunchRequest;
use berth_host::internals::wasm::{Role, WasmPlugin};
use berth_tests::{cache_dir, workspace_root};
use serde_json::json;
use tokio::task::JoinSet;

use crate::peers::Peers;
use crate::server::{SIM, Server, workers};
use crate::table::{Times, fact, timed};

pub fn overlapping_boots(_: &Peers) {
    for count in [2, 200] {
        let times = Times::of(|| {
            let server = Server::start(&format!("{SIM}\nprovider.boot_time = '2s'"));
            timed(|| server.client().run("a", &workers(count, "30g")))
        });
        fact(&format!("{count} containers on instances that boot in 2 s"), times);
    }
}

pub fn overlapping_launches(_: &Peers) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let slow_launch = async |_body: String| {
        tokio::time::sleep(Duration::from_secs(1)).await;
        Json(["vm"])
    };
    runtime.spawn(axum::serve(listener, Router::new().route("/instances", post(slow_launch))).into_future());

    let config = json!({"path": "plugin.wasm", "env": {"CLOUD_URL": url, "CLOUD_KEY": "key"}, "http_hosts": [url]});
    let (config, folder) = (serde_json::from_value(config).unwrap(), workspace_root().join("examples/wasm-plugin"));
    let times = Times::of(|| {
        // A new one each time, so that making its copies counts too.
        let plugin = Arc::new(WasmPlugin::load(&config, Role::Provider, &folder, &cache_dir()).unwrap());
        let launch = |number: u32| {
            let (plugin, request) = (plugin.clone(), LaunchRequest::new(number, "us", "t", 1));
            async move { plugin.launch(request).await.unwrap() }
        };
        timed(|| _ = runtime.block_on((0..100).map(launch).collect::<JoinSet<_>>().join_all()))
    });
    fact("100 launches through a wasm plugin, each waiting 1 s", times);
}
