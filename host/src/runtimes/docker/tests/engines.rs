//! Engines that change, vanish, or are shared.

use super::*;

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
    let docker = runtime_at(folder.path(), format!("unix://{}/{{address}}", folder.path().display()));
    let is_watched = |number: usize| {
        let on = InstanceRef { id: number.to_string(), address: number.to_string() };
        lock(&docker.watched_site(&on).unwrap().engine.watcher).is_some()
    };
    assert_eq!((0..10_000).filter(|number| is_watched(*number)).count(), 2);
    docker.instance_terminated("0").await.unwrap();
    until(|| is_watched(9_999)).await;
}

#[tokio::test]
async fn plain_tcp_reaches_an_engine_on_loopback() {
    let (folder, listener) =
        (tempfile::tempdir().unwrap(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let docker = runtime_at(folder.path(), format!("tcp://{{address}}:{}", listener.local_addr().unwrap().port()));
    let engine = StandIn::serve(listener);
    docker.place(&instance("i"), request("a", 0)).await.unwrap();
    assert_eq!(engine.names(), ["berth-a"]);
}

#[tokio::test]
async fn a_terminated_instance_is_not_kept_waiting_by_an_engine_that_hangs() {
    let bench = Bench::new();
    bench.place("a").await.unwrap();
    bench.engine.held.send_replace(Some(""));
    let outcome = tokio::time::timeout(FAREWELL_PATIENCE * 3, bench.docker.instance_terminated("i")).await;
    assert_eq!(outcome, Ok(Ok(())));
}

#[tokio::test]
async fn an_archive_that_breaks_off_is_asked_for_again_and_never_taken_for_empty() {
    let (bench, (archive, mut search)) = (Bench::new(), archive_and_search());
    bench.place("a").await.unwrap();
    lock(&bench.engine.books).archives = [Vec::new(), archive[..1024].to_vec(), archive].into();
    bench.docker.search(&instance("i"), "a", &mut search).await.unwrap();
    assert_eq!(search.found.iter().map(|file| &file.tail[..]).collect::<Vec<_>>(), [b"cause"]);
    assert_eq!(bench.engine.count("/archive"), 3);

    let error = bench.docker.search(&instance("i"), "a", &mut search).await.unwrap_err();
    assert!(error.message.contains("broke off"), "{error:?}");
}

#[tokio::test]
async fn the_rest_of_a_cut_log_is_not_taken_for_the_end_of_the_archive() {
    let (bench, (_, search)) = (Bench::new(), archive_and_search());
    bench.place("a").await.unwrap();
    let archive = archive_of(&[0; 4096]);
    lock(&bench.engine.books).archives = [archive[..2048].to_vec(), b"Error: ".repeat(100), archive].into();
    let mut search = FileSearch { tail_bytes: 4096, ..search };
    bench.docker.search(&instance("i"), "a", &mut search).await.unwrap();
    assert_eq!(search.found.iter().map(|file| file.tail.len()).collect::<Vec<_>>(), [4096]);
}

#[tokio::test]
async fn a_container_that_ends_during_a_search_is_searched_again() {
    let (bench, (archive, mut search)) = (Bench::new(), archive_and_search());
    bench.place("a").await.unwrap();
    lock(&bench.engine.books).archives = [vec![0; 1024], archive].into();
    bench.engine.held.send_replace(Some("/archive"));
    let end_it = async {
        until(|| bench.engine.count("/archive") == 1).await;
        lock(&bench.engine.books).containers.values_mut().for_each(|(state, _)| *state = "exited");
        bench.engine.held.send_replace(None);
    };
    let machine = instance("i");
    tokio::join!(bench.docker.search(&machine, "a", &mut search), end_it).0.unwrap();
    assert_eq!((search.found.len(), bench.engine.count("/archive")), (1, 2));
}
