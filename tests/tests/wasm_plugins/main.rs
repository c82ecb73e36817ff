//! `wasm` providers and runtimes: the example against a mock of its cloud, and a plugin that misbehaves.

mod cloud;
mod confinement;
mod example;
mod loading;
mod server;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use berth_host::internals::contract::LaunchRequest;
use berth_host::internals::wasm::{Role, WasmPlugin};
use berth_tests::{cache_dir, workspace_root};
use serde_json::{Value, json};

const OWNER: &str = "us & co";

fn example_plugin() -> PathBuf {
    workspace_root().join("examples/wasm-plugin/plugin.wasm")
}

fn unruly_plugin() -> PathBuf {
    workspace_root().join("tests/fixtures/unruly-plugin/plugin.wasm")
}

fn load(path: &Path, role: Role, mut settings: Value) -> anyhow::Result<Arc<WasmPlugin>> {
    settings["path"] = json!(path.file_name().unwrap().to_str());
    WasmPlugin::load(&serde_json::from_value(settings)?, role, path.parent().unwrap(), &cache_dir()).map(Arc::new)
}

fn launch_request(token: &str, instance_type: &str, count: u32) -> LaunchRequest {
    LaunchRequest::new(token, OWNER, instance_type, count)
}
