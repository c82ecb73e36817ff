//! The runtime's contract, where a real engine cannot be made to show it.

mod containers;
mod engines;
mod fake_engine;
mod fuzzing;

use fake_engine::FakeEngine;
use futures_util::future::join_all;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::backends::files::Part;
use crate::backends::inbox::Inbox;
use crate::model::contract::{Devices, LaunchRequest, ListedInstance, to_properties};
use crate::util::sync::lock;

const OWNER: &str = "us";

/// Gives the instances whose id starts with `own` an engine of their own.
struct Machines(String);

#[async_trait]
impl Provider for Machines {
    async fn launch(&self, _: LaunchRequest) -> CallResult<Vec<String>> {
        unreachable!("a runtime launches nothing")
    }

    async fn await_instance(&self, _: &str) -> CallResult<String> {
        unreachable!("a runtime is told the address")
    }

    async fn terminate(&self, _: &str) -> CallResult<()> {
        unreachable!("a runtime terminates nothing")
    }

    async fn list_instances(&self, _: &str) -> CallResult<Vec<ListedInstance>> {
        unreachable!("a runtime lists no instances")
    }

    fn engine_endpoint(&self, id: &str) -> Option<String> {
        id.starts_with("own").then(|| self.0.clone())
    }
}

struct Fixture {
    folder: TempDir,
    engine: FakeEngine,
    docker: Docker,
}

fn runtime(folder: &Path) -> Docker {
    runtime_at(folder, format!("unix://{}/engine", folder.display()))
}

fn runtime_at(folder: &Path, endpoint: String) -> Docker {
    let config = serde_json::from_value(json!({"endpoint": endpoint, "image": "app", "keep_connected": 2})).unwrap();
    Docker::new(&config, folder, folder, OWNER, Arc::new(Machines(endpoint)), Inbox::default().reporter()).unwrap()
}

fn archive_of(log: &[u8]) -> Vec<u8> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
    header.set_size(log.len() as u64);
    archive.append_data(&mut header, "apps/0/stderr", log).unwrap();
    archive.into_inner().unwrap()
}

/// A tar file of one log, and a search for its last word.
fn archive_and_search() -> (Vec<u8>, FileSearch) {
    let search =
        FileSearch { folder: "apps".into(), names: &["stderr"], most_files: 2, part: Part::Tail(5), found: vec![] };
    (archive_of(b"the cause"), search)
}

fn instance(id: &str) -> InstanceRef {
    InstanceRef { id: id.to_owned(), address: "127.0.0.1".to_owned() }
}

fn request(id: &str, gpus: u64) -> ContainerRequest {
    ContainerRequest {
        devices: Vec::new(),
        id: id.to_owned(),
        owner: OWNER.to_owned(),
        cluster: "cluster".to_owned(),
        group: "group".to_owned(),
        resources: vec![Amount { name: "gpus".to_owned(), value: gpus * 1000 }],
        tenant: "default".to_owned(),
        limits: Vec::new(),
        command: Vec::new(),
        env: Vec::new(),
        ports: Vec::new(),
        options: Vec::new(),
        extensions: Vec::new(),
        scratch: None,
    }
}

async fn until(is_done: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { engine: FakeEngine::listen(&folder.path().join("engine")), docker: runtime(folder.path()), folder }
    }

    async fn place(&self, id: &str) -> CallResult<()> {
        self.docker.place(&instance("i"), request(id, 0)).await
    }

    async fn list(&self) -> CallResult<Vec<(String, Option<i32>)>> {
        let listed = self.docker.list_containers(&instance("i"), OWNER).await?;
        Ok(listed.into_iter().map(|container| (container.id, container.exit.and_then(|exit| exit.code))).collect())
    }

    /// Drops a place while the engine works on the request that ends like this.
    async fn abandon_place(&self, id: &str, ending: &'static str) {
        self.engine.held.send_replace(Some(ending));
        tokio::select! {
            outcome = self.place(id) => panic!("it ended: {outcome:?}"),
            () = until(|| self.engine.count(ending) == 1) => {}
        }
    }

    async fn release_soon(&self) {
        tokio::time::sleep(Duration::from_millis(100)).await;
        self.engine.held.send_replace(None);
    }

    fn set_state(&self, name: &str, state: &'static str) {
        lock(&self.engine.state).containers.get_mut(name).unwrap().0 = state;
    }

    fn created(&self, name: &str) -> serde_json::Value {
        lock(&self.engine.state).containers[name].1.clone()
    }
}
