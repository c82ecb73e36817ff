//! A rack of two machines, with EC2 for the overflow.

use berth_tests::eventually;
use berth_tests::sandbox::assert_contains;
use serde_json::Value;

use crate::moto::IMAGE;
use crate::rig::Rig;

fn configure(rig: &Rig, has_cloud: bool) {
    let machine = |name, host| format!("{{ name = '{name}', address = '127.0.0.{host}', resources.memory = '8g' }}");
    let cloud = format!(
        "[pools.cloud]\nmax_instances = 5\nruntime.kind = 'sim'\n\
         provider = {{ kind = 'ec2', region = 'us-east-1', endpoint = '{}', image = '{IMAGE}' }}\n\
         [[instance_types]]\nname = 'm5.large'\npool = 'cloud'\nprice = 0.1",
        rig.proxy.url
    );
    rig.berth.configure(&format!(
        "owner = '{}'\nfleet = {{ reconcile_every = '1s', consolidate_after = '1s' }}\n\
         [pools.rack]\npriority = 1\nruntime.kind = 'sim'\nprovider = {{ kind = 'static', machines = [{}, {}] }}\n{}",
        rig.owner,
        machine("a", 1),
        machine("b", 2),
        if has_cloud { &cloud } else { "" }
    ));
}

fn pools(rig: &Rig) -> Vec<Value> {
    rig.instances().iter().map(|instance| instance["pool"].clone()).collect()
}

#[test]
fn a_burst_overflows_and_comes_home_through_a_kill() {
    let mut rig = Rig::new();
    configure(&rig, true);
    assert_contains(&rig.berth.run(&["config", "check"]), "provider static, runtime sim, priority 1");
    assert_contains(&rig.berth.run(&["doctor"]), "pool cloud: it lists instances");
    rig.berth.serve();
    rig.ask_for("steady", 2);
    assert_eq!(rig.await_state("steady", "running")["pool"], "rack");
    let burst = ["burst", "--count", "2", "--memory", "6g", "--movable", "--", "work"];
    assert_contains(&rig.berth.run(&[&["plan"], &burst[..]].concat()), "m5.large (pool cloud");

    rig.proxy.cloud().swallows_replies = true;
    rig.berth.run(&[&["up", "--no-wait"], &burst[..]].concat());
    eventually("the launch", || (rig.running().len() == 2).then_some(()));
    rig.berth.kill_server();
    rig.proxy.cloud().swallows_replies = false;
    rig.berth.serve();
    assert_eq!(rig.await_state("burst", "running")["pool"], "cloud");
    assert_eq!(pools(&rig), ["rack", "rack", "cloud", "cloud"]);
    assert!(rig.running().iter().all(|id| rig.known().contains(id)));
    assert_eq!(rig.berth.json(&["cost"])["pools"][1]["price_per_hour"], 0.2);
    assert_contains(&rig.berth.metrics(), "pool_instances{pool=\"cloud\"} 2");

    rig.berth.kill_server();
    configure(&rig, false);
    assert_contains(
        &rig.berth.fail(1, &["serve"]),
        "the pool cloud is no longer configured, but still has 2 instances",
    );
    configure(&rig, true);
    rig.berth.serve().run(&["down", "steady"]);
    eventually("the move", || rig.events().contains("a pool of a higher priority has room").then_some(()));
    rig.berth.kill_server().serve();
    eventually("the cloud to be given up", || (pools(&rig) == ["rack", "rack"]).then_some(()));
    assert_eq!(rig.await_state("burst", "running")["pool"], "rack");
    assert_eq!((rig.running().len(), rig.proxy.cloud().launched.len()), (0, 2));

    rig.berth.run(&["backup", "all.tar"]);
    rig.berth.terminate_server();
    std::fs::remove_dir_all(rig.berth.path("state/pools")).unwrap();
    rig.berth.run(&["restore", "all.tar", "--replace"]);
    assert!(rig.berth.path("state/pools/rack/sim-containers.jsonl").exists());
    rig.berth.serve();

    rig.ask_for("late", 1);
    rig.await_state("late", "running");
    let ended = rig.berth.json(&["destroy", "--yes", "--settle", "1s"]);
    assert_eq!((ended["terminated"].as_array().unwrap().len(), rig.running().len()), (3, 0));
}
