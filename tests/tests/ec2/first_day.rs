//! Setting an account up, and what goes wrong in a new one.

use std::os::unix::fs::PermissionsExt;

use berth_tests::eventually;
use berth_tests::sandbox::{Finished, assert_contains};

use crate::moto::{SHARED, text, texts};
use crate::rig::Rig;

#[test]
fn init_writes_a_configuration_that_the_next_command_launches_with_and_destroy_removes_what_it_made() {
    let mut rig = Rig::new();
    rig.berth.set_env("AWS_ENDPOINT_URL", &rig.proxy.url);
    let run = |line: &str, status| {
        Finished::from(rig.berth.unconfigured(&Vec::from_iter(line.split(' '))).output().unwrap()).expect(status)
    };
    assert_contains(&run("init ec2 --region us-east-1 --yes", 1).stderr, "is in no VPC of us-east-1");
    let vpc =
        text(&SHARED.ec2("DescribeVpcs", &[("Filter.1.Name", "is-default"), ("Filter.1.Value.1", "true")]), "vpcId");
    let init = format!("init ec2 --region us-east-1 --vpc {vpc}");
    assert!(run(&init, 1).stderr.contains("--yes") && rig.proxy.calls("CreateKeyPair").is_empty());
    assert_contains(&run(&format!("{init} --yes"), 0).stderr, "up to 3 instances of type m6i.large at $0.0960 an hour");
    assert_contains(&run(&format!("{init} --yes"), 1).stderr, "is there already");

    let owner = rig.proxy.calls("CreateKeyPair")[0]["KeyName"].clone();
    let key = rig.berth.path(&format!(".config/berth/{owner}.pem"));
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let made = || texts(&SHARED.ec2("DescribeSecurityGroups", &[]), "groupName").contains(&owner);
    assert!(made());
    // No machine stands behind moto's instances, so none may come to be connected to.
    rig.proxy.cloud().booting = true;
    run("up etl --spark --no-wait", 0);
    let launch = eventually("a launch", || rig.proxy.calls("RunInstances").pop());
    assert_eq!((&launch["KeyName"], &*launch["BlockDeviceMapping.1.Ebs.Throughput"]), (&owner, "250"));
    eventually("its answer", || run("instances", 0).stdout.contains("booting").then_some(()));
    assert_contains(&run("instances -o json", 0).stdout, "0.096");

    assert_contains(&run("destroy --purge --yes --settle 1s", 0).stderr, &format!("Removed the key pair {owner}"));
    assert!(!made() && !key.exists() && !rig.berth.path(".config/berth/berth.toml").exists());
}

#[test]
fn doctor_tries_a_launch_without_making_one_and_names_a_small_quota() {
    let rig = Rig::new();
    assert_contains(
        &rig.berth.run(&["doctor"]),
        "L-1216C47A allows 8 vCPUs of on-demand standard instances, and 500 of",
    );
    assert!(rig.proxy.calls("RunInstances")[0]["DryRun"] == "true" && rig.running().is_empty());
    rig.proxy.cloud().stock.insert("m5.large".to_owned(), 0);
    let refused = Finished::from(rig.berth.berth(&["doctor"]).output().unwrap()).expect(1);
    assert_contains(&refused.stdout, "type m5.large: RunInstances failed with");
}

#[test]
fn a_boot_that_ends_for_capacity_halts_nothing_and_any_other_quotes_the_console() {
    let mut rig = Rig::new();
    rig.berth.serve();
    rig.proxy.cloud().ends_boots = Some("Server.InsufficientInstanceCapacity: none left");
    rig.ask_for("etl", 1);
    rig.await_calls("RunInstances", 4);
    assert!(!rig.events().contains("halted"), "{}", rig.events());
    rig.proxy.cloud().ends_boots = Some("Client.InstanceInitiatedShutdown: it did");
    eventually("the cause", || rig.events().contains("it did; its console ends with: Kernel panic").then_some(()));
}

#[test]
fn a_terminated_instance_is_replaced_without_waiting_for_missing_grace() {
    let mut rig = Rig::new();
    rig.berth.serve();
    rig.ask_for("etl", 1);
    rig.await_state("etl", "running");
    let first = rig.known();
    SHARED.ec2("TerminateInstances", &[("InstanceId.1", &first[0])]);
    eventually("another", || Some(rig.known()).filter(|known| known.len() == 1 && *known != first));
    assert_contains(&rig.events(), &format!("EC2 says {} is terminated", first[0]));
}
