//! Engines that change, vanish, or are shared.

use super::*;
use crate::backends::runtimes::docker::logs;

#[tokio::test]
async fn the_api_version_follows_the_engine() {
    let fixture = Fixture::new();
    fixture.place("a").await.unwrap();
    lock(&fixture.engine.state).api = "1.60";
    assert_eq!(fixture.place("b").await.unwrap_err().kind, ErrorKind::Unknown);
    fixture.place("b").await.unwrap();
    assert_eq!(["/v1.44/containers/create", "/v1.52/containers/create"].map(|path| fixture.engine.count(path)), [1, 1]);

    lock(&fixture.engine.state).api = "1.39";
    let error = fixture.docker.await_usable(&instance("i")).await.unwrap_err();
    assert!(error.kind == ErrorKind::Fatal && error.message.contains("upgrade"), "{error:?}");
}

#[tokio::test]
async fn an_engine_that_cannot_be_reached_says_nothing_of_its_containers() {
    let (fixture, on) = (Fixture::new(), instance("i"));
    fixture.place("a").await.unwrap();
    std::fs::remove_file(fixture.folder.path().join("engine")).unwrap();
    let listing = fixture.list().await.map(drop);
    for outcome in
        [listing, fixture.place("b").await, fixture.docker.unplace(&on, "a").await, fixture.docker.ping(&on).await]
    {
        let error = outcome.unwrap_err();
        assert!(error.kind == ErrorKind::Unknown && error.message.contains("cannot reach"), "{error:?}");
    }
    assert_eq!(fixture.docker.instance_terminated("i").await, Ok(()));
}

#[tokio::test]
async fn leftovers_go_only_with_their_instance_or_from_an_engine_that_is_not_shared() {
    let fixture = Fixture::new();
    fixture.place("a").await.unwrap();
    fixture.docker.place(&instance("j"), request("b", 0)).await.unwrap();
    fixture.docker.place(&instance("i"), ContainerRequest { owner: "them".into(), ..request("c", 0) }).await.unwrap();

    fixture.docker.await_usable(&instance("k")).await.unwrap();
    assert_eq!(fixture.engine.names(), ["berth-a", "berth-b", "berth-c"]);
    runtime(fixture.folder.path()).instance_terminated("i").await.unwrap();
    assert_eq!(fixture.engine.names(), ["berth-b", "berth-c"]);
    fixture.docker.place(&instance("own"), request("d", 0)).await.unwrap();
    fixture.docker.await_usable(&instance("own")).await.unwrap();
    assert_eq!(fixture.engine.names(), ["berth-c", "berth-d"]);
}

#[tokio::test]
async fn nothing_starts_on_an_instance_that_was_terminated_during_the_pull() {
    let fixture = Fixture::new();
    lock(&fixture.engine.state).lacks_image = true;
    fixture.engine.held.send_replace(Some("/images/create"));
    let terminate = async {
        until(|| fixture.engine.count("/images/create") == 1).await;
        fixture.docker.instance_terminated("i").await.unwrap();
        fixture.release_soon().await;
    };
    assert!(tokio::join!(fixture.place("a"), terminate).0.is_err());
    assert!(fixture.engine.names().is_empty());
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
    let engine = FakeEngine::serve(listener);
    docker.place(&instance("i"), request("a", 0)).await.unwrap();
    assert_eq!(engine.names(), ["berth-a"]);
}

#[tokio::test]
async fn a_terminated_instance_is_not_kept_waiting_by_an_engine_that_hangs() {
    let fixture = Fixture::new();
    fixture.place("a").await.unwrap();
    fixture.engine.held.send_replace(Some(""));
    let outcome = tokio::time::timeout(TERMINATED_PING_TIMEOUT * 3, fixture.docker.instance_terminated("i")).await;
    assert_eq!(outcome, Ok(Ok(())));
}

#[tokio::test]
async fn an_archive_that_breaks_off_is_asked_for_again_and_never_taken_for_empty() {
    let (fixture, (archive, mut search)) = (Fixture::new(), archive_and_search());
    fixture.place("a").await.unwrap();
    lock(&fixture.engine.state).archives = [Vec::new(), archive[..1024].to_vec(), archive].into();
    fixture.docker.search(&instance("i"), "a", &mut search).await.unwrap();
    assert_eq!(search.found.iter().map(|file| &file.content[..]).collect::<Vec<_>>(), [b"cause"]);
    assert_eq!(fixture.engine.count("/archive"), 3);

    let error = fixture.docker.search(&instance("i"), "a", &mut search).await.unwrap_err();
    assert!(error.message.contains("broke off"), "{error:?}");
}

#[tokio::test]
async fn the_rest_of_a_cut_log_is_not_taken_for_the_end_of_the_archive() {
    let (fixture, (_, search)) = (Fixture::new(), archive_and_search());
    fixture.place("a").await.unwrap();
    let archive = archive_of(&[0; 4096]);
    lock(&fixture.engine.state).archives = [archive[..2048].to_vec(), b"Error: ".repeat(100), archive].into();
    let mut search = FileSearch { part: Part::Tail(4096), ..search };
    fixture.docker.search(&instance("i"), "a", &mut search).await.unwrap();
    assert_eq!(search.found.iter().map(|file| file.content.len()).collect::<Vec<_>>(), [4096]);
}

#[tokio::test]
async fn a_container_that_ends_during_a_search_is_searched_again() {
    let (fixture, (archive, mut search)) = (Fixture::new(), archive_and_search());
    fixture.place("a").await.unwrap();
    lock(&fixture.engine.state).archives = [vec![0; 1024], archive].into();
    fixture.engine.held.send_replace(Some("/archive"));
    let end_it = async {
        until(|| fixture.engine.count("/archive") == 1).await;
        lock(&fixture.engine.state).containers.values_mut().for_each(|(state, _)| *state = "exited");
        fixture.engine.held.send_replace(None);
    };
    let machine = instance("i");
    tokio::join!(fixture.docker.search(&machine, "a", &mut search), end_it).0.unwrap();
    assert_eq!((search.found.len(), fixture.engine.count("/archive")), (1, 2));
}

#[tokio::test]
async fn a_state_that_only_podman_has_does_not_break_a_listing() {
    let fixture = Fixture::new();
    fixture.place("a").await.unwrap();
    fixture.place("b").await.unwrap();
    fixture.set_state("berth-b", "initialized");
    assert_eq!(fixture.list().await.unwrap(), [("a".to_owned(), None)]);
}

#[tokio::test]
async fn a_dropped_call_closes_its_connection_to_an_engine_that_has_gone_quiet() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    for answer in ["", "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"] {
        let folder = tempfile::tempdir().unwrap();
        let listener = tokio::net::UnixListener::bind(folder.path().join("engine")).unwrap();
        let client = runtime(folder.path()).directory.site(&instance("i")).unwrap().engine.client.clone();
        let respond = async |text: &str| {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_u8().await.unwrap();
            stream.write_all(text.as_bytes()).await.unwrap();
            stream
        };
        let engine = async {
            let _ping = respond("HTTP/1.1 200 OK\r\napi-version: 1.44\r\ncontent-length: 0\r\n\r\n").await;
            let stream = respond(answer).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
            stream
        };
        let mut stream = tokio::select! {
            outcome = logs::follow(&client, "c", "") => panic!("it ended: {outcome:?}"),
            stream = engine => stream,
        };
        tokio::time::timeout(Duration::from_secs(30), stream.read_to_end(&mut Vec::new())).await.unwrap().unwrap();
    }
}

async fn place_after_a_pull_that_says(lines: String) -> CallError {
    let fixture = Fixture::new();
    lock(&fixture.engine.state).lacks_image = true;
    lock(&fixture.engine.state).pull_failure = Some(lines);
    fixture.place("a").await.unwrap_err()
}

#[tokio::test]
async fn a_registrys_refusal_is_fatal_in_either_form() {
    for line in [r#"{"error": "access denied"}"#, r#"{"errorDetail": {"message": "access denied"}}"#] {
        let error = place_after_a_pull_that_says(format!("{{\"status\": \"Pulling\"}}\n{line}")).await;
        assert!(error.kind == ErrorKind::Fatal && error.message.contains("access denied"), "{error:?}");
    }
}

#[tokio::test]
async fn an_answer_is_not_read_past_its_limit() {
    let error = place_after_a_pull_that_says(" ".repeat(33 << 20) + r#"{"error": "access denied"}"#).await;
    assert!(error.kind == ErrorKind::Unknown && error.message.contains("broke off"), "{error:?}");
}
