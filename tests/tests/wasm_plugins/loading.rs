//! What is refused at start-up, and the checked-in plugins themselves.

use std::fs;
use std::path::Path;

use berth_host::internals::Provider;
use berth_host::internals::wasm::Role;
use berth_tests::sandbox::assert_contains;
use berth_tests::workspace_root;
use serde_json::{Value, json};

use crate::{example_plugin, load, unruly_plugin};

fn refusal(path: &Path, role: Role, settings: Value) -> String {
    format!("{:#}", load(path, role, settings).err().expect("it was accepted"))
}

/// A component with all of the provider's functions, each of the wrong type, around a module with these items.
fn impostor(items: &str) -> String {
    let functions = ["launch", "describe", "terminate", "list-instances"];
    let exports = functions.map(|name| format!(r#"(export "{name}" (func $nothing))"#)).concat();
    format!(
        r#"(component
            (core module $module (func (export "nothing")) {items})
            (core instance $core (instantiate $module))
            (func $nothing (canon lift (core func $core "nothing")))
            (instance $provider {exports})
            (export "berth:plugin/provider@1.0.0" (instance $provider)))"#
    )
}

#[test]
fn the_checked_in_plugins_are_built_from_these_sources() {
    let root = workspace_root();
    for plugin in xtask::PLUGINS {
        let expected = plugin.stamp_for(root, &fs::read(root.join(plugin.component)).unwrap()).unwrap();
        let found = fs::read_to_string(root.join(plugin.stamp)).unwrap();
        assert_eq!(found, expected, "{} is stale: run `cargo xtask component`", plugin.component);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plugin_needs_the_interfaces_of_its_role_and_no_others() {
    assert_contains(&refusal(&unruly_plugin(), Role::Both, json!({})), "add a [runtime]");
    let message = refusal(&unruly_plugin(), Role::Runtime, json!({}));
    assert_contains(&message, "(runtime.path) as a plugin: it does not export berth:plugin/runtime@1.0.0");

    assert_eq!(load(&unruly_plugin(), Role::Provider, json!({})).unwrap().identity().await, Ok(None));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_is_no_plugin_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plugin.wasm");
    assert_contains(&refusal(&path, Role::Provider, json!({})), "plugin.wasm (provider.path)");

    for (text, cause) in [
        ("(module)".to_owned(), "not a valid WebAssembly component"),
        ("(component)".to_owned(), "it does not export berth:plugin/provider@1.0.0"),
        (r#"(component (import "magic" (func)))"#.to_owned(), "magic"),
        (impostor(""), "type mismatch"),
        (impostor("(func $start (loop (br 0))) (start $start)"), "provider.deadline = 2s"),
        (impostor("(memory 48) (memory 48)"), "provider.memory = 4MiB"),
        (impostor("(table 1000000 funcref)"), "provider.memory = 4MiB"),
    ] {
        fs::write(&path, wat::parse_str(text).unwrap()).unwrap();
        assert_contains(&refusal(&path, Role::Provider, json!({"deadline": "2s", "memory": "4MiB"})), cause);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_setting_that_cannot_work_is_named() {
    for (settings, cause) in [
        (json!({"hosts": []}), "http_hosts"),
        (json!({"http_hosts": ["http://127.0.0.1/v1"]}), "no path"),
        (json!({"secret_env": ["BERTH_TEST_NEVER_SET"]}), "secret_env names BERTH_TEST_NEVER_SET, which is not set"),
        (json!({"secret_env": ["KEY=hunter2"]}), "takes names only"),
        (json!({"secret_env": ["A"], "env": {"A": "b"}}), "in both"),
        (json!({"folders": [{"path": "absent", "at": "/a"}]}), "absent, which provider.folders names"),
        (json!({"deadline": "0s"}), "provider.deadline must be above zero"),
        (json!({"poll_every": "0s"}), "provider.poll_every must be above zero"),
        (json!({"concurrency": 0}), "nonzero"),
        (json!({"memory": "1MiB"}), "provider.memory = 1MiB"),
    ] {
        let message = refusal(&example_plugin(), Role::Both, settings);
        assert_contains(&message, cause);
        assert!(!message.contains("hunter2"), "{message}");
    }
}
