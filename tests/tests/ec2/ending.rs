use berth_tests::eventually;

use crate::moto::{IMAGE, SHARED, text};
use crate::rig::{ONE_TYPE, Rig};

fn running_cluster(count: u32) -> Rig {
    let mut rig = Rig::new();
    rig.configure("missing_grace = '1s'", &format!("image = '{IMAGE}'\n{ONE_TYPE}"));
    rig.berth.serve();
    rig.ask_for("etl", count);
    rig.await_state("etl", "running");
    rig
}

#[test]
fn instances_that_never_boot_are_terminated_together_with_their_volumes() {
    let mut rig = Rig::new();
    rig.configure("boot_timeout = '15s'", &format!("image = '{IMAGE}'\n{ONE_TYPE}"));
    rig.proxy.cloud().booting = true;
    rig.proxy.cloud().stock = [("m5.large".to_owned(), 10)].into();
    rig.berth.serve();
    rig.ask_for("stuck", 10);
    eventually("the launch", || (rig.known().len() == 10).then_some(()));
    let owned = [("Filter.1.Name", "tag:berth:owner"), ("Filter.1.Value.1", &rig.owner)];
    assert!(SHARED.ec2("DescribeVolumes", &owned).contains("volumeId"));

    eventually("their end", || rig.known().is_empty().then_some(()));
    assert!(rig.running().is_empty() && !SHARED.ec2("DescribeVolumes", &owned).contains("volumeId"));
    assert!(rig.proxy.calls("TerminateInstances").len() <= 3);
}

#[test]
fn an_interrupted_instance_is_replaced() {
    let rig = running_cluster(2);
    let lost = rig.known().remove(0);
    SHARED.ec2("TerminateInstances", &[("InstanceId.1", &lost)]);
    eventually("a replacement", || Some(rig.known()).filter(|known| known.len() == 2 && !known.contains(&lost)));
    rig.await_state("etl", "running");
    assert_eq!(rig.known(), rig.running());
}

#[test]
fn an_instance_that_has_passed_to_another_owner_is_left_alone() {
    let rig = running_cluster(1);
    let id = rig.known().remove(0);
    SHARED.ec2("CreateTags", &[("ResourceId.1", &id), ("Tag.1.Key", "berth:owner"), ("Tag.1.Value", "another")]);
    let is_refused = |instance: &serde_json::Value| instance["reason"].to_string().contains("left alone");
    eventually("the refusal", || rig.instances().iter().any(is_refused).then_some(()));

    assert!(rig.proxy.calls("TerminateInstances").is_empty());
    let instance = SHARED.ec2("DescribeInstances", &[("InstanceId.1", &id)]);
    assert_eq!(text(instance.split_once("<instanceState>").unwrap().1, "name"), "running");
}

#[test]
fn a_listing_of_several_pages_shows_an_orphan_on_its_last() {
    let rig = running_cluster(1);
    rig.proxy.cloud().one_reservation_a_page = true;
    let by_hand = [
        ("ImageId", IMAGE),
        ("TagSpecification.1.ResourceType", "instance"),
        ("TagSpecification.1.Tag.1.Key", "berth:owner"),
        ("TagSpecification.1.Tag.1.Value", &rig.owner),
    ];
    let orphan = text(&SHARED.ec2("RunInstances", &by_hand), "instanceId");
    eventually("the orphan", || rig.events().contains(&orphan).then_some(()));
    assert!(rig.proxy.calls("DescribeInstances").iter().any(|call| call.contains_key("NextToken")));
    assert_eq!((rig.known().len(), rig.running().len()), (1, 2));
}
