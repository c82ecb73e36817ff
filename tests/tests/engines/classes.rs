//! Requests and limits, as the engine and the kernel see them.

use serde_json::json;

use super::*;

#[test]
fn each_class_is_held_to_its_limits_and_ranked_by_its_request() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    let script = "take() { dd if=/dev/zero of=/dev/null bs=$1 count=1 2>/dev/null; echo $?; }
        trap exit TERM; echo said $(cat /proc/self/oom_score_adj) $(take 60M) $(take 200M); sleep 600 & wait";
    for (name, flags, score, bounds) in [
        ("bursty", "--memory 20m --memory-limit 100m --cpus 0.5 --cpus-limit 1", 500, [20 << 20, 512]),
        ("spare", "--memory 100m --cpus 1 --best-effort", 1000, [6 << 20, 2]),
    ] {
        up(&sandbox, name, &flags.split(' ').chain(["--tenant", "ads"]).collect::<Vec<_>>(), script);
        let log = await_log(&sandbox, name, "said");
        assert!(log.contains(&format!("said {score} 0 137")), "{log}");

        let container = machine.inspect(&text(&sandbox.json(&["status", name])["containers"][0]["id"]));
        let found = ["Memory", "NanoCpus", "MemoryReservation", "CpuShares"].map(|key| &container["HostConfig"][key]);
        assert_eq!(json!(found), json!([100 << 20, 1_000_000_000, bounds[0], bounds[1]]));
        assert_eq!(container["Config"]["Labels"]["berth.tenant"], "ads");
    }
}
