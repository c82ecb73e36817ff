//! Calls that are repeated, dropped, or made at once.

use super::*;

#[tokio::test]
async fn a_repeated_place_starts_nothing_twice() {
    let fixture = Fixture::new();
    assert_eq!(join_all([fixture.place("a"), fixture.place("a")]).await, [Ok(()), Ok(())]);
    fixture.set_state("berth-a", "exited");
    fixture.place("a").await.unwrap();
    assert_eq!((fixture.engine.count("/create"), fixture.engine.count("/start")), (1, 1));
    assert_eq!(fixture.list().await.unwrap(), [("a".to_owned(), Some(3))]);
}

#[tokio::test]
async fn an_unplace_is_final_whatever_a_dropped_place_has_reached() {
    for (step, starts) in [("/containers/json", 0), ("/containers/create", 0), ("/start", 1)] {
        let fixture = Fixture::new();
        fixture.abandon_place("a", step).await;
        let on = instance("i");
        tokio::join!(fixture.docker.unplace(&on, "a"), fixture.release_soon()).0.unwrap();
        assert_eq!(fixture.place("a").await.unwrap_err().kind, ErrorKind::Fatal);
        assert_eq!((fixture.engine.names().len(), fixture.engine.count("/start")), (0, starts), "{step}");
    }
}

#[tokio::test]
async fn a_pull_outlasts_its_call_is_shared_and_holds_up_no_unplace() {
    let fixture = Fixture::new();
    lock(&fixture.engine.state).lacks_image = true;
    fixture.abandon_place("a", "/images/create").await;
    let unplace = async {
        until(|| fixture.engine.count("/containers/create") == 3).await;
        fixture.docker.unplace(&instance("i"), "b").await.unwrap();
        fixture.release_soon().await;
    };
    let (a, b, ()) = tokio::join!(fixture.place("a"), fixture.place("b"), unplace);
    assert_eq!((a, b.unwrap_err().kind), (Ok(()), ErrorKind::Fatal));
    assert_eq!((fixture.engine.count("/images/create"), fixture.engine.names()), (1, vec!["berth-a".to_owned()]));
}

#[tokio::test]
async fn a_container_that_was_never_started_is_started_by_a_place_or_else_discarded() {
    let fixture = Fixture::new();
    for (id, name) in [("a", "berth-a"), ("b", "berth-b")] {
        fixture.place(id).await.unwrap();
        fixture.set_state(name, "created");
    }
    fixture.place("a").await.unwrap();
    assert_eq!(fixture.list().await.unwrap(), [("a".to_owned(), None)]);
    until(|| fixture.engine.names() == ["berth-a"]).await;
}

#[tokio::test]
async fn containers_get_distinct_gpus_even_across_a_restart() {
    let (fixture, on) = (Fixture::new(), instance("i"));
    let places = ["a", "b"].map(|id| fixture.docker.place(&on, request(id, 2)));
    assert_eq!(join_all(places).await, [Ok(()), Ok(())]);
    let devices = |name| fixture.created(name)["HostConfig"]["DeviceRequests"][0]["DeviceIDs"].clone();
    let first = if devices("berth-a") == json!(["0", "1"]) { "a" } else { "b" };

    let restarted = runtime(fixture.folder.path());
    restarted.unplace(&on, first).await.unwrap();
    lock(&fixture.engine.state).podman = Some("5.4.0");
    restarted.ping(&on).await.unwrap();
    restarted.place(&on, request("c", 3)).await.unwrap();
    assert_eq!(devices("berth-c"), json!(["nvidia.com/gpu=0", "nvidia.com/gpu=1", "nvidia.com/gpu=4"]));
}

#[tokio::test]
async fn the_managers_gpus_are_used_unless_another_instance_on_the_engine_has_them() {
    let fixture = Fixture::new();
    for (on, id, asked, given) in [
        ("i", "a", vec![2, 0], json!(["2", "0"])),
        ("j", "b", vec![0, 1], json!(["3", "1"])),
        ("j", "c", vec![3], json!(["4"])),
        ("j", "shares-with-c", vec![3], json!(["4"])),
    ] {
        let request = request(id, asked.len() as u64);
        let devices = vec![Devices { name: "gpus".to_owned(), numbers: asked }];
        fixture.docker.place(&instance(on), ContainerRequest { devices, ..request }).await.unwrap();
        assert_eq!(fixture.created(&format!("berth-{id}"))["HostConfig"]["DeviceRequests"][0]["DeviceIDs"], given);
    }
    assert_eq!(fixture.created("berth-a")["Env"], json!(["BERTH_DEVICES_GPUS=0,1"]));
}

#[tokio::test]
async fn docker_gets_an_init_and_a_log_in_two_halves() {
    let fixture = Fixture::new();
    fixture.place("a").await.unwrap();
    let host = &fixture.created("berth-a")["HostConfig"];
    assert_eq!(host["Init"], true);
    assert_eq!(host["LogConfig"]["Config"], json!({"max-size": "4096k", "max-file": "2"}));
}

#[tokio::test]
async fn a_groups_java_options_add_to_its_variable() {
    let fixture = Fixture::new();
    let env = to_properties(&[("JAVA_TOOL_OPTIONS".to_owned(), "-Dx=1".to_owned())].into());
    let options = [("image", "apache/spark:4.3.0"), ("java_options", "-Dspark.shuffle.readHostLocalDisk=false")];
    let options = to_properties(&options.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
    let request = ContainerRequest { env, options, ..request("a", 0) };
    fixture.docker.place(&instance("i"), request).await.unwrap();
    let created = fixture.created("berth-a");
    assert_eq!(created["Image"], "apache/spark:4.3.0");
    assert_eq!(created["Env"][0], "JAVA_TOOL_OPTIONS=-Dspark.shuffle.readHostLocalDisk=false -Dx=1");
}

#[tokio::test]
async fn a_cpu_limit_is_capped_by_the_machines_size_which_is_asked_for_once() {
    let fixture = Fixture::new();
    for id in ["a", "b"] {
        let limits = vec![Amount { name: "cpus".to_owned(), value: 8000 }];
        fixture.docker.place(&instance("i"), ContainerRequest { limits, ..request(id, 0) }).await.unwrap();
        assert_eq!(fixture.created(&format!("berth-{id}"))["HostConfig"]["NanoCpus"], 2_000_000_000);
    }
    assert_eq!(fixture.engine.count("/info"), 1);
}
