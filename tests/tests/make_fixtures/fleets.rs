//! Three fleets that between them have every kind of record and of file.

use super::*;

const EXEC: &str = r#"
provider = { kind = "exec", command = ["sh", "plugin.sh"] }
fleet = { reconcile_every = "1s", boot_timeout = "24h", call_timeout = "24h", missing_grace = "24h" }
instance_types = [
    { name = "plain", resources = { memory = "64g", cpus = 16 }, price = 0.5 },
    { name = "unanswered", resources.memory = "4g", taints = ["odd"], price = 1 },
    { name = "slow", resources.memory = "4g", taints = ["odd"], price = 1 },
    { name = "broken", resources.memory = "4g", taints = ["odd"], price = 1 },
    { name = "short", resources.memory = "4g", taints = ["odd"], price = 1 },
]
tenants.red = { weight = 2, quota.memory = "4g", max_priority = 5 }
"#;

const SIM: &str = r#"
provider = { kind = "sim", boot_time = "1ms" }
instance_types = [
    { name = "large", resources = { memory = "60g", cpus = 16, gpus = 2 }, price = 0.77 },
    { name = "rented", pool = "rack", resources.memory = "4g", taints = ["odd"], price = 1 },
]
pools.rack = { priority = -1, provider.kind = "sim" }
"#;

const STATIC: &str = r#"
provider.kind = "static"
runtime = { kind = "process", enforce_limits = false }
"#;

fn workers(count: u32) -> Value {
    json!({"groups": [{"name": "worker", "count": count, "command": ["work"]}]})
}

fn on_type(name: &str, count: u32) -> Value {
    let placement = json!({"require": {"type": name}, "tolerate": ["odd"]});
    json!({"name": name, "count": count, "command": ["work"], "placement": placement})
}

/// Clusters and instances in each state, and work of every other kind.
pub fn exec() -> Fleet {
    let mut fleet = Fleet::start(EXEC, &[("plugin.sh", include_str!("plugin.sh"))]);
    let token = fleet.once("POST", "tokens", json!({"name": "rita", "tenant": "red"}));
    fleet.sandbox.write("tenant-token", token["token"].as_str().unwrap());
    let web = json!({"name": "web", "count": 2, "command": ["serve"], "ports": ["http"], "env": {"A": "b"},
        "secret_env": {"KEY": "hunter2"}, "resources": {"memory": "1g", "cpus": 0.5}, "limits": {"memory": "2g"},
        "autoscale": {"min": 1, "max": 4, "metric": "queue", "target": 5}});
    let proxy = json!({"name": "proxy", "sidecar_of": "web", "command": ["proxy"]});
    let client =
        json!({"name": "client", "count": 1, "after": "web", "command": ["ask"], "placement": {"spread": true}});
    fleet.ask("PUT", "clusters/running", json!({"groups": [web, proxy, client]}));
    fleet.await_state("clusters/running", "running");
    clusters_in_other_states(&mut fleet);

    for (name, command, state) in [("ended", "finish", "succeeded"), ("busy", "work", "running")] {
        let work = json!({"name": format!("{name}-job"), "tasks": 2, "command": [command], "workload": "sort"});
        fleet.ask("POST", "jobs", work);
        fleet.await_state(&format!("jobs/{name}-job"), state);
        fleet.ask("POST", "runs", json!({"name": format!("{name}-run"), "cluster": "running", "command": [command]}));
        fleet.await_state(&format!("runs/{name}-run"), state);
    }
    fleet.ask("PUT", "frameworks/outsider", json!({"minimum": {"memory": "1g"}}));
    let placement = json!({"name": "one", "instance": "node-1", "command": ["work"]});
    fleet.ask("POST", "transactions", json!({"scheduler": "outsider", "placements": [placement]}));
    fleet.once("PUT", "schedules/leap", json!({"cron": "0 0 29 2 *", "job": {"command": ["work"]}}));
    // Or it would fire one day.
    fleet.ask("PUT", "schedules/leap/pause", json!({}));
    let past = json!({"workload": "sort", "instance_type": "plain", "instances": 4, "runtime_s": 90.5});
    fleet.once("POST", "history", json!({"runs": [past]}));

    let is_settled = |container: &Value| container["state"] != "placing";
    eventually("the containers", || {
        facts(&fleet.sandbox, "/v1/containers")["items"].as_array()?.iter().all(is_settled).then_some(())
    });
    let readings = ["runs/ended-run/logs", "jobs/ended-job/tasks", "jobs/ended-job/tasks/1/logs", "tenants"];
    fleet.readings.extend(readings.map(str::to_owned));
    let web = facts(&fleet.sandbox, "/v1/containers?cluster=running")["items"][0]["id"].take();
    fleet.readings.push(format!("containers/{}/logs", web.as_str().unwrap()));
    fleet.sandbox.terminate_server();
    fleet
}

fn clusters_in_other_states(fleet: &mut Fleet) {
    for (name, state) in [("stopped", "stopped"), ("stuck", "stopping")] {
        let path = format!("clusters/{name}");
        fleet.once("PUT", &path, workers(1));
        fleet.await_state(&path, "running");
        fleet.ask("DELETE", &path, json!({}));
        fleet.await_state(&path, state);
    }
    for (name, state) in [("short", "running"), ("broken", "failed"), ("slow", "starting")] {
        let (path, body) = (format!("clusters/on-{name}"), json!({"groups": [on_type(name, 1)]}));
        if state == "failed" {
            drop(fleet.once("PUT", &path, body))
        } else {
            fleet.ask("PUT", &path, body)
        }
        fleet.await_state(&path, state);
    }
    fleet.once("PUT", "clusters/resizing", json!({"groups": [on_type("unanswered", 0)]}));
    fleet.await_state("clusters/resizing", "running");
    fleet.ask("PUT", "clusters/resizing", json!({"groups": [on_type("unanswered", 1)]}));
    fleet.await_state("clusters/resizing", "resizing");

    for (name, state) in [("within-quota", "running"), ("queued", "queued")] {
        let body = json!({"tenant": "red", "priority": 1, "groups": workers(2)["groups"]});
        fleet.ask("PUT", &format!("clusters/{name}"), body);
        fleet.await_state(&format!("clusters/{name}"), state);
    }
}

/// Spark's clusters, whose templates Berth makes. It has been restored from a backup.
pub fn sim() -> Fleet {
    let mut fleet = Fleet::start(SIM, &[]);
    fleet.command("up by-flags --spark --workers 2 --conf spark.executor.memory=4g");
    let gpu = json!({"workers": 1, "resources": {"memory": "8g", "cpus": 2, "gpus": 1}});
    let spark = json!({"workers": 2, "authenticate": true, "connect": true, "profiles": {"gpu": gpu},
        "conf": {"spark.executor.cores": "2"}});
    fleet.ask("PUT", "clusters/by-api", json!({"spark": spark}));
    fleet.await_state("clusters/by-api", "running");
    fleet.readings.push("clusters/by-api/secret".to_owned());
    consolidate(&mut fleet);

    fleet.sandbox.terminate_server().run(&["backup", "backup.tar"]);
    fleet.sandbox.run(&["restore", "backup.tar", "--replace"]);
    fs::remove_dir_all(fleet.sandbox.path("state/replaced-1")).unwrap();
    fleet.sandbox.serve().run(&["resume", "--all"]);
    fleet.sandbox.terminate_server();
    fleet
}

/// Two instances of another pool become one.
fn consolidate(fleet: &mut Fleet) {
    let movable = |memory: &str| {
        let mut group = on_type("rented", 1);
        (group["movable"], group["resources"]) = (json!(true), json!({"memory": memory}));
        json!({"groups": [group]})
    };
    for (name, memory) in [("first", "1g"), ("filler", "3g"), ("second", "1g")] {
        fleet.once("PUT", &format!("clusters/{name}"), movable(memory));
        fleet.await_state(&format!("clusters/{name}"), "running");
    }
    fleet.ask("DELETE", "clusters/filler", json!({}));
    fleet.await_state("clusters/filler", "stopped");
    fleet.sandbox.run(&["consolidate"]);
    eventually("the move", || {
        fleet.sandbox.run(&["events", "-n", "100"]).contains("its containers have been moved").then_some(())
    });
}

/// A machine, and the folder of a process that has ended while no server ran.
pub fn machines() -> Fleet {
    let mut fleet = Fleet::start(STATIC, &[]);
    fleet.ask("PUT", "machines/here", json!({"address": "127.0.0.1", "resources": {"memory": "8g"}}));
    let script = "until [ -e \"$HOME/go\" ]; do sleep 0.05; done; echo last words; exit 7";
    fleet.ask("PUT", "clusters/home", workers(0));
    fleet.ask("POST", "runs", json!({"name": "late", "cluster": "home", "command": ["sh", "-c", script]}));
    fleet.await_state("runs/late", "running");
    fleet.sandbox.terminate_server().write("go", "");
    eventually("its end", || fleet.sandbox.pids_of("supervise-container").is_empty().then_some(()));
    fleet.readings.extend(["runs/late?wait=ended&timeout=60s", "runs/late/logs"].map(str::to_owned));
    fleet
}
