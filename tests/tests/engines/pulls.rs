//! The engine pulls from a registry of the test's own, which wants a password.

use std::collections::HashMap;
use std::fs;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::{Json, Router};
use berth_tests::sandbox::assert_contains;
use serde_json::json;

use super::*;
use crate::programs::{command, output};

/// It makes the engine's header differ between the two alphabets of base64.
const PASSWORD: &str = "s3cret???>>>";
const BASIC: &str = "Basic bWU6czNjcmV0Pz8/Pj4+";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// Longer than the tests' `call_timeout`.
const LAYER_DELAY: Duration = Duration::from_secs(5);

/// Serves the machine's files as `team/app:1`.
struct Registry {
    address: String,
    layer_downloads: Arc<AtomicUsize>,
    _runtime: tokio::runtime::Runtime,
}

/// The files by their path, and the layer's path.
fn contents(machine: &Machine) -> (HashMap<String, Vec<u8>>, String) {
    let mut files = HashMap::new();
    let mut add = |kind: &str, bytes: Vec<u8>| {
        fs::write(machine.path("blob"), &bytes).unwrap();
        let digest = format!("sha256:{}", &output(command("sha256sum", &machine.path("")).arg("blob"))[..64]);
        let entry =
            json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest, "size": bytes.len()});
        files.insert(format!("/v2/team/app/blobs/{digest}"), bytes);
        entry
    };
    // With padding, it is a layer that the machine does not have yet.
    let layer = add("layer.v1.tar", [fs::read(machine.path("files.tar")).unwrap(), vec![0; 1024]].concat());
    let architecture = machine.run(&["image", "inspect", "--format={{.Architecture}}", IMAGE]);
    let layers = json!({"type": "layers", "diff_ids": [layer["digest"]]});
    let settings = json!({"architecture": architecture, "os": "linux", "config": {}, "rootfs": layers});
    let settings = add("config.v1+json", settings.to_string().into());
    let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": settings, "layers": [layer]});
    // Docker asks for it again, by its digest.
    let digest = text(&add("manifest.v1+json", manifest.to_string().into())["digest"]);
    files.insert(format!("/v2/team/app/manifests/{digest}"), manifest.to_string().into());
    files.extend([("/v2/team/app/manifests/1".into(), manifest.to_string().into()), ("/v2/".into(), Vec::new())]);
    (files, format!("/v2/team/app/blobs/{}", text(&layer["digest"])))
}

fn machine_and_registry() -> (Machine, Registry) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let machine = Machine::with_registries(&format!("[[registry]]\nlocation = \"{address}\"\ninsecure = true\n"));

    let (contents, layer_downloads) = (Arc::new(contents(&machine)), Arc::new(AtomicUsize::new(0)));
    let downloads = layer_downloads.clone();
    let answer = move |uri: Uri, headers: HeaderMap| async move {
        let errors = |code, message| Json(json!({"errors": [{"code": code, "message": message}]}));
        if headers.get(AUTHORIZATION).is_none_or(|given| given != BASIC) {
            let (challenge, body) = ([(WWW_AUTHENTICATE, "Basic realm=\"test\"")], errors("UNAUTHORIZED", "who?"));
            return (StatusCode::UNAUTHORIZED, challenge, body).into_response();
        }
        let (files, layer) = &*contents;
        if uri.path() == layer {
            downloads.fetch_add(1, Ordering::SeqCst);
            tokio::time::sleep(LAYER_DELAY).await;
        }
        match files.get(uri.path()) {
            Some(bytes) => ([(CONTENT_TYPE, MANIFEST)], bytes.clone()).into_response(),
            None => (StatusCode::NOT_FOUND, errors("MANIFEST_UNKNOWN", "manifest unknown")).into_response(),
        }
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.spawn(async {
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), Router::new().fallback(answer)).await
    });
    (machine, Registry { address, layer_downloads, _runtime: runtime })
}

fn config_with_account(machine: &Machine, registry: &Registry, password: &str) -> String {
    let account = format!("registries = [{{ prefix = \"{}/team\", username = \"me\", {password} }}]", registry.address);
    config(machine, &machine.endpoint(), &account)
}

#[test]
fn one_pull_with_credentials_serves_all_containers_and_outlasts_their_calls() {
    let (machine, registry) = machine_and_registry();
    let config = config_with_account(&machine, &registry, "password_env = \"REGISTRY_PASSWORD\"");
    let mut sandbox = sandbox!(config.replace("max_instances", "call_timeout = \"3s\", max_instances"));
    sandbox.set_env("REGISTRY_PASSWORD", PASSWORD);
    sandbox.serve();
    up(&sandbox, "app", &["--count", "3", "--image", &format!("{}/team/app:1", registry.address)], POLITE);
    assert_eq!((machine.containers().len(), registry.layer_downloads.load(Ordering::SeqCst)), (3, 1));
}

#[test]
fn a_refused_pull_fails_the_cluster_and_a_new_password_needs_no_restart() {
    let (machine, registry) = machine_and_registry();
    let sandbox = serve(&config_with_account(&machine, &registry, "password_file = \"password\""));
    let failure = |cluster, image: &str| {
        let image = format!("{}/{image}", registry.address);
        sandbox.fail(1, &["up", cluster, "--timeout", "60s", "--image", &image, "--", "true"])
    };
    assert_contains(&failure("anonymous", "other/app:1"), "[[runtime.registries]]");

    sandbox.write("password", "out-of-date\n");
    let refusal = failure("refused", "team/app:1");
    assert_contains(&refusal, "unauthorized");
    assert!(!(refusal + &sandbox.server_log()).contains("out-of-date"));

    sandbox.write("password", &format!("{PASSWORD}\n"));
    assert_contains(&failure("missing", "team/app:2"), "manifest unknown");
}
