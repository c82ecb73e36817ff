//! The commands and settings that end instances, on EC2.

use berth_tests::eventually;
use berth_tests::sandbox::assert_contains;

use crate::moto::IMAGE;
use crate::rig::{ONE_TYPE, Rig};

#[test]
fn it_passes_the_conformance_check() {
    let rig = Rig::new();
    assert_contains(&rig.berth.run(&["provider", "check", "--yes"]), "ok      its token launches nothing afterwards");
    assert_eq!(rig.proxy.cloud().launched.len(), 1);
}

#[test]
fn idle_instances_are_terminated() {
    let mut rig = Rig::new();
    rig.configure("release_idle_after = '1s'", &format!("image = '{IMAGE}'\n{ONE_TYPE}"));
    rig.berth.serve();
    rig.ask_for("a", 2);
    rig.await_state("a", "running");
    rig.berth.run(&["scale", "a", "1"]);
    eventually("one instance to go", || (rig.running().len() == 1 && rig.known() == rig.running()).then_some(()));
}

#[test]
fn destroy_ends_our_instances_and_no_others_even_without_the_data_directory() {
    let (mut ours, mut theirs) = (Rig::new(), Rig::new());
    for rig in [&mut ours, &mut theirs] {
        rig.berth.serve();
        rig.ask_for("a", 2);
        rig.await_state("a", "running");
    }
    std::fs::remove_dir_all(ours.berth.kill_server().path("state")).unwrap();
    assert_contains(&ours.berth.run(&["destroy", "--yes", "--settle", "1s"]), "Terminated 2 instances.");
    assert_eq!((ours.running().len(), theirs.running().len()), (0, 2));
}

#[test]
fn a_fleet_is_not_pointed_at_another_region() {
    let mut rig = Rig::new();
    rig.berth.serve();
    rig.ask_for("a", 1);
    rig.await_state("a", "running");
    let config = std::fs::read_to_string(rig.berth.kill_server().path("berth.toml")).unwrap();
    rig.berth.write("berth.toml", &config.replace("us-east-1", "us-west-2"));
    assert_contains(&rig.berth.fail(1, &["serve"]), "us-east-1\", but the cloud is now \"aws:");
}
