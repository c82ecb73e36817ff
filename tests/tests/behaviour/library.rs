//! The host as a library, on a real clock.

use std::sync::Arc;

use berth_host::Berth;
use berth_host::providers::sim::Sim;
use berth_host::spec::ClusterSpec;
use berth_host::units::Size;
use berth_tests::PATIENCE;
use berth_tests::sandbox::assert_contains;

#[tokio::test(flavor = "multi_thread")]
async fn an_embedded_manager_places_a_cluster_and_recovers_it() {
    let folder = tempfile::tempdir().unwrap();
    let cloud = Arc::new(Sim::instant(&folder.path().join("cloud.jsonl")).unwrap());
    let start = || Berth::start(folder.path(), cloud.clone(), Size::gib(60), Size::gib(30));
    for name in ["a", "b"] {
        let berth = start().await.unwrap();
        berth.apply(name, ClusterSpec::workers(1, &["true"]), false).await.unwrap();
        assert_eq!(berth.wait(name, "running", PATIENCE).await.unwrap().state, "running");
        assert_eq!(berth.instances().await.unwrap().len(), 1);

        assert_contains(&berth.down("missing").await.unwrap_err().to_string(), "no cluster named");
        assert_contains(&start().await.err().unwrap().to_string(), "another server");
        berth.stop().await;
    }
}
