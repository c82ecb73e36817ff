//! The runtime's contract, where a real engine cannot be made to show it.

mod stand_in;

use futures_util::future::join_all;
use serde_json::json;
use stand_in::StandIn;
use tempfile::TempDir;

use super::*;
use crate::contract::{Amount, LaunchRequest, ListedInstance};
use crate::lock;
use crate::service::Inbox;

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

struct Bench {
    folder: TempDir,
    engine: StandIn,
    docker: Docker,
}

fn runtime(folder: &Path) -> Docker {
    let endpoint = format!("unix://{}/engine", folder.display());
    let config = serde_json::from_value(json!({"endpoint": endpoint, "image": "app", "keep_connected": 2})).unwrap();
    Docker::new(&config, folder, folder, OWNER, Arc::new(Machines(endpoint)), Inbox::default().reporter()).unwrap()
}

fn instance(id: &str) -> InstanceRef {
    InstanceRef { id: id.to_owned(), address: "127.0.0.1".to_owned() }
}

fn request(id: &str, gpus: u64) -> ContainerRequest {
    ContainerRequest {
        id: id.to_owned(),
        owner: OWNER.to_owned(),
        cluster: "cluster".to_owned(),
        group: "group".to_owned(),
        resources: vec![Amount { name: "gpus".to_owned(), value: gpus * 1000 }],
        command: Vec::new(),
        env: Vec::new(),
        ports: Vec::new(),
        options: Vec::new(),
        extensions: Vec::new(),
    }
}

async fn until(is_done: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { engine: StandIn::listen(&folder.path().join("engine")), docker: runtime(folder.path()), folder }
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
        lock(&self.engine.books).containers.get_mut(name).unwrap().0 = state;
    }

    fn created(&self, name: &str) -> serde_json::Value {
        lock(&self.engine.books).containers[name].1.clone()
    }
}

#[tokio::test]
async fn a_repeated_place_starts_nothing_twice() {
    let bench = Bench::new();
    assert_eq!(join_all([bench.place("a"), bench.place("a")]).await, [Ok(()), Ok(())]);
    bench.set_state("berth-a", "exited");
    bench.place("a").await.unwrap();
    assert_eq!((bench.engine.count("/create"), bench.engine.count("/start")), (1, 1));
    assert_eq!(bench.list().await.unwrap(), [("a".to_owned(), Some(3))]);
}

#[tokio::test]
async fn an_unplace_is_final_whatever_a_dropped_place_has_reached() {
    for (step, starts) in [("/containers/json", 0), ("/containers/create", 0), ("/start", 1)] {
        let bench = Bench::new();
        bench.abandon_place("a", step).await;
        let on = instance("i");
        tokio::join!(bench.docker.unplace(&on, "a"), bench.release_soon()).0.unwrap();
        assert_eq!(bench.place("a").await.unwrap_err().kind, ErrorKind::Fatal);
        assert_eq!((bench.engine.names().len(), bench.engine.count("/start")), (0, starts), "{step}");
    }
}

#[tokio::test]
async fn a_pull_outlasts_its_call_is_shared_and_holds_up_no_unplace() {
    let bench = Bench::new();
    lock(&bench.engine.books).lacks_image = true;
    bench.abandon_place("a", "/images/create").await;
    let unplace = async {
        until(|| bench.engine.count("/containers/create") == 3).await;
        bench.docker.unplace(&instance("i"), "b").await.unwrap();
        bench.release_soon().await;
    };
    let (a, b, ()) = tokio::join!(bench.place("a"), bench.place("b"), unplace);
    assert_eq!((a, b.unwrap_err().kind), (Ok(()), ErrorKind::Fatal));
    assert_eq!((bench.engine.count("/images/create"), bench.engine.names()), (1, vec!["berth-a".to_owned()]));
}

#[tokio::test]
async fn a_container_that_was_never_started_is_started_by_a_place_or_else_discarded() {
    let bench = Bench::new();
    for (id, name) in [("a", "berth-a"), ("b", "berth-b")] {
        bench.place(id).await.unwrap();
        bench.set_state(name, "created");
    }
    bench.place("a").await.unwrap();
    assert_eq!(bench.list().await.unwrap(), [("a".to_owned(), None)]);
    until(|| bench.engine.names() == ["berth-a"]).await;
}

#[tokio::test]
async fn containers_get_distinct_gpus_even_across_a_restart() {
    let (bench, on) = (Bench::new(), instance("i"));
    let places = ["a", "b"].map(|id| bench.docker.place(&on, request(id, 2)));
    assert_eq!(join_all(places).await, [Ok(()), Ok(())]);
    let devices = |name| bench.created(name)["HostConfig"]["DeviceRequests"][0]["DeviceIDs"].clone();
    let first = if devices("berth-a") == json!(["0", "1"]) { "a" } else { "b" };

    let restarted = runtime(bench.folder.path());
    restarted.unplace(&on, first).await.unwrap();
    lock(&bench.engine.books).podman = Some("5.4.0");
    restarted.ping(&on).await.unwrap();
    restarted.place(&on, request("c", 3)).await.unwrap();
    assert_eq!(devices("berth-c"), json!(["nvidia.com/gpu=0", "nvidia.com/gpu=1", "nvidia.com/gpu=4"]));
}

#[tokio::test]
async fn docker_gets_an_init_and_a_log_in_two_halves() {
    let bench = Bench::new();
    bench.place("a").await.unwrap();
    let host = &bench.created("berth-a")["HostConfig"];
    assert_eq!(host["Init"], true);
    assert_eq!(host["LogConfig"]["Config"], json!({"max-size": "4096k", "max-file": "2"}));
}

#[tokio::test]
async fn the_api_version_follows_the_engine() {
    let bench = Bench::new();
    bench.place("a").await.unwrap();
    lock(&bench.engine.books).api = "1.60";
    assert_eq!(bench.place("b").await.unwrap_err().kind, ErrorKind::Unknown);
    bench.place("b").await.unwrap();
    assert_eq!(["/v1.44/containers/create", "/v1.52/containers/create"].map(|path| bench.engine.count(path)), [1, 1]);

    lock(&bench.engine.books).api = "1.39";
    let error = bench.docker.await_usable(&instance("i")).await.unwrap_err();
    assert!(error.kind == ErrorKind::Fatal && error.message.contains("upgrade"), "{error:?}");
}

#[tokio::test]
async fn an_engine_that_cannot_be_reached_says_nothing_of_its_containers() {
    let (bench, on) = (Bench::new(), instance("i"));
    bench.place("a").await.unwrap();
    std::fs::remove_file(bench.folder.path().join("engine")).unwrap();
    let listing = bench.list().await.map(drop);
    for outcome in [listing, bench.place("b").await, bench.docker.unplace(&on, "a").await, bench.docker.ping(&on).await]
    {
        let error = outcome.unwrap_err();
        assert!(error.kind == ErrorKind::Unknown && error.message.contains("cannot reach"), "{error:?}");
    }
    assert_eq!(bench.docker.instance_terminated("i").await, Ok(()));
}

#[tokio::test]
async fn leftovers_go_only_with_their_instance_or_from_an_engine_that_is_not_shared() {
    let bench = Bench::new();
    bench.place("a").await.unwrap();
    bench.docker.place(&instance("j"), request("b", 0)).await.unwrap();
    bench.docker.place(&instance("i"), ContainerRequest { owner: "them".into(), ..request("c", 0) }).await.unwrap();

    bench.docker.await_usable(&instance("k")).await.unwrap();
    assert_eq!(bench.engine.names(), ["berth-a", "berth-b", "berth-c"]);
    runtime(bench.folder.path()).instance_terminated("i").await.unwrap();
    assert_eq!(bench.engine.names(), ["berth-b", "berth-c"]);
    bench.docker.place(&instance("own"), request("d", 0)).await.unwrap();
    bench.docker.await_usable(&instance("own")).await.unwrap();
    assert_eq!(bench.engine.names(), ["berth-c", "berth-d"]);
}

#[tokio::test]
async fn nothing_starts_on_an_instance_that_was_terminated_during_the_pull() {
    let bench = Bench::new();
    lock(&bench.engine.books).lacks_image = true;
    bench.engine.held.send_replace(Some("/images/create"));
    let terminate = async {
        until(|| bench.engine.count("/images/create") == 1).await;
        bench.docker.instance_terminated("i").await.unwrap();
        bench.release_soon().await;
    };
    assert!(tokio::join!(bench.place("a"), terminate).0.is_err());
    assert!(bench.engine.names().is_empty());
}

#[tokio::test]
async fn only_so_many_engines_are_watched_and_a_terminated_one_makes_room() {
    let folder = tempfile::tempdir().unwrap();
    let endpoint = format!("unix://{}/{{address}}", folder.path().display());
    let config = serde_json::from_value(json!({"endpoint": endpoint, "keep_connected": 2})).unwrap();
    let (provider, reporter) = (Arc::new(Machines(endpoint)), Inbox::default().reporter());
    let docker = Docker::new(&config, folder.path(), folder.path(), OWNER, provider, reporter).unwrap();
    let is_watched = |number: usize| {
        let on = InstanceRef { id: number.to_string(), address: number.to_string() };
        lock(&docker.watched_site(&on).unwrap().engine.watcher).is_some()
    };
    assert_eq!((0..10_000).filter(|number| is_watched(*number)).count(), 2);
    docker.instance_terminated("0").await.unwrap();
    until(|| is_watched(9_999)).await;
}
