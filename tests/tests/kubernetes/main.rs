//! The `kubernetes` provider against a real API server, scheduler and kubelet, which `rig` starts.

mod namespace;

use std::io::Write;
use std::process::{Command, Stdio};

use berth_tests::eventually;
use berth_tests::postgres::Postgres;
use berth_tests::sandbox::{Background, Finished, assert_contains, send_signal};
use berth_tests::visit::Visit;
use namespace::{Namespace, rig};
use rustix::process::Signal;
use serde_json::{Value, json};

const OVERFLOW: &str = "[pools.overflow]\nprovider.kind = 'sim'";

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn ended_run(own: &Namespace, name: &str, script: &str, more: Value) -> Value {
    let mut spec = json!({"name": name, "cluster": name, "ephemeral": {}, "command": ["sh", "-c", script]});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let (status, answer) = own.berth.http("POST", "/v1/runs", &spec.to_string());
    assert_eq!(status, 200, "{answer}");
    own.berth.http("GET", &format!("/v1/runs/{name}?wait=ended&timeout=90s"), "").1
}

#[test]
fn a_container_is_a_restricted_pod_with_its_own_address_secrets_scratch_and_signals() {
    let own = Namespace::serve("service", "");
    own.apply_example("server.yaml", "--dry-run=server");
    let script = r#"trap 'echo draining; echo done >$BERTH_SCRATCH/state' USR1
        echo "at $URL with $KEY, $(id -u), $$(a)"; echo up >$BERTH_SCRATCH/state
        httpd -p $BERTH_PORT_HTTP -h $BERTH_SCRATCH; while :; do sleep 1 & wait; done"#;
    let page = "http://${BERTH_HOST}:${BERTH_PORT_HTTP}/state";
    let mut spec = json!({"groups": [{
        "name": "web", "count": 2, "command": ["sh", "-c", script], "ports": ["http"], "scratch": {},
        "env": {"URL": "<${BERTH_HOST}>"}, "secret_env": {"KEY": "open-sesame"}, "ready": {"url": page},
        "drain": {"signal": "USR1", "until": {"url": page, "contains": "done"}, "grace": "10m"},
    }]});
    assert_eq!(own.berth.http("PUT", "/v1/clusters/app", &spec.to_string()).0, 200);
    own.await_running("app");

    let (pods, log) = (own.pods(), own.berth.run(&["logs", "app"]));
    assert!(pods.len() == 2 && !format!("{pods:?} {log}").contains("open-sesame"));
    for pod in &pods {
        assert_contains(&log, &format!("at <{}> with ", pod["status"]["podIP"].as_str().unwrap()));
    }
    assert_contains(&log, ", 185, ");

    let id = pods[0]["metadata"]["annotations"]["berth/container"].as_str().unwrap();
    let mut exec = own.berth.berth(&["exec", id, "--", "sh", "-c", "cat; echo $KEY >&2; exit 7"]);
    let mut exec = exec.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    exec.stdin.take().unwrap().write_all(b"typed").unwrap();
    let done = Finished::from(exec.wait_with_output().unwrap()).expect(7);
    assert_eq!((&*done.stdout, done.stderr.trim()), ("typed", "open-sesame"));
    eventually("a measurement", || own.berth.json(&["status", "app"])["groups"][0]["peak"].as_object().map(drop));

    spec["groups"][0]["count"] = 1.into();
    own.berth.http("PUT", "/v1/clusters/app", &spec.to_string());
    eventually("one to drain", || (own.pods().len() == 1).then_some(()));
    own.berth.run(&["down", "app"]);
    own.assert_empty();
}

#[test]
fn a_run_gets_its_files_keeps_its_output_and_says_why_it_failed() {
    let own = Namespace::serve("runs", "");
    let hello = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";
    own.berth.http("PUT", &format!("/v1/uploads/{hello}"), "hello");
    // containerd 1.6 drops what it has not read when a container exits.
    let read =
        ended_run(&own, "read", "cat 'a b'; echo; seq 20000; sleep 2; printf end", json!({"files": {"a b": hello}}));
    assert_eq!(read["state"], "succeeded", "{read}");
    let numbers: String = (1..=20_000).map(|number| format!("{number}\n")).collect();
    let (output, expected) = (own.berth.run(&words("wait --logs read")), format!("hello\n{numbers}end"));
    let difference = output.lines().zip(expected.lines()).find(|(line, wanted)| line != wanted);
    assert_eq!((difference, output.lines().count()), (None, expected.lines().count()));

    for (name, script, more, cause) in [
        ("writes", "echo 1 >result.csv", json!({}), "wrote result.csv, which is removed with it"),
        ("greedy", "x=a; while :; do x=$x$x; done", json!({}), "ran out of memory"),
        ("fails", "echo bad row; exit 3", json!({}), "exited with code 3"),
        ("absent", "", json!({"command": ["no-such-program"]}), "could not start"),
    ] {
        let run = ended_run(&own, name, script, more);
        assert!(run["state"] == "failed" && run["reason"].as_str().unwrap().contains(cause), "{run}");
    }
    own.assert_empty();
}

#[test]
fn what_kubernetes_has_no_room_for_goes_to_the_next_pool() {
    let own = Namespace::serve("full", OVERFLOW);
    let pool_of = |name: &str| own.berth.json(&["status", name])["pool"].clone();
    own.script(0, "up wide --cpus 900 --timeout 90s", "sleep 999");
    assert_eq!(pool_of("wide"), "overflow");
    assert_contains(&own.berth.run(&words("events -n 100")), "Insufficient cpu");
    own.berth.run(&["down", "wide"]);
    own.assert_empty();

    own.kubectl("create quota small --hard pods=1,requests.cpu=1");
    eventually("the quota to count", || own.kubectl("get quota").contains("0/1").then_some(()));
    own.script(0, "up first --require pool=pods --timeout 90s", "sleep 999");
    own.script(0, "up second --count 2 --timeout 90s", "sleep 999");
    assert_eq!((pool_of("first"), pool_of("second"), own.pods().len()), (json!("pods"), json!("overflow"), 1));
    assert_contains(&own.berth.run(&words("events -n 100")), "exceeded quota: small");
    own.berth.run(&words("destroy --yes --settle 1s"));
    own.assert_empty();
}

#[test]
fn no_pod_is_doubled_or_left_by_a_kill_a_restart_of_the_api_server_or_an_eviction() {
    let mut own = Namespace::serve("faults", "");
    let names = |own: &Namespace| Vec::from_iter(own.pods().iter().map(|pod| pod["metadata"]["name"].to_string()));
    own.script(0, "up app --count 3 --no-wait", "sleep 999");
    eventually("the first pod", || own.pods().pop());
    own.berth.kill_server().serve();
    own.await_running("app");
    let first = names(&own);
    assert_eq!(first.len(), 3);

    let pid = std::fs::read_to_string(format!("{}/api.pid", rig())).unwrap();
    send_signal(pid.trim().parse().unwrap(), Signal::KILL);
    // So that the watch cannot go on from where it was.
    let etcd =
        |line: &str| Finished::from(Command::new("etcdctl").args(words(line)).output().unwrap()).expect(0).stdout;
    let written: Value = serde_json::from_str(&etcd("put /test 1 --write-out json")).unwrap();
    etcd(&format!("compact {}", written["header"]["revision"]));
    let is_ready = || Command::new("kubectl").args(words("get --raw /readyz")).output().unwrap().status.success();
    eventually("the API server", || is_ready().then_some(()));
    assert_eq!(names(&own), first);

    let victim = first[0].trim_matches('"');
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": victim}});
    let file = own.berth.write("eviction.json", &eviction.to_string());
    own.kubectl(&format!(
        "create --raw /api/v1/namespaces/faults/pods/{victim}/eviction --filename {}",
        file.display()
    ));
    eventually("its replacement", || Some(names(&own)).filter(|now| now.len() == 3 && !now.contains(&first[0])));
    own.await_running("app");

    own.berth.run(&words("down app --no-wait"));
    own.berth.kill_server().serve();
    own.assert_empty();
}

#[test]
fn a_spark_job_runs_in_pods_through_a_kill_and_can_be_looked_at_afterwards() {
    let mut own = Namespace::serve("spark", "");
    own.berth.write(
        "job.py",
        "from pyspark import SparkContext\n\
         numbers = SparkContext().parallelize(range(100000), 4)\n\
         print('SUMS', sorted(numbers.map(lambda n: (n % 2, n)).reduceByKey(lambda a, b: a + b).collect()))",
    );
    let line = "submit etl --ephemeral --workers 2 --memory 1536m --driver-memory 512m --timeout 5m --key sums --no-wait job.py";
    own.berth.run(&words(line));
    own.berth.http("GET", "/v1/runs/sums?wait=running&timeout=4m", "");
    own.berth.kill_server().serve();
    assert_contains(&own.berth.run(&words("wait --logs sums")), "SUMS [(0, 2499950000), (1, 2500000000)]");
    own.assert_empty();
    assert_contains(&Visit::to(&own.berth, "sums").page, "Completed Jobs (1)");
    own.berth.run(&words("destroy --yes --settle 1s"));
    own.assert_empty();
}

#[test]
fn a_spark_job_and_its_followed_output_go_through_a_takeover_with_nothing_repeated() {
    let database = Postgres::start();
    let mut own = Namespace::serve("takeover", &format!("[store]\nurl = '{}'", database.url()));
    own.apply_example("failover.yaml", "--dry-run=server");
    let standby = own.standby();
    own.berth.write(
        "job.py",
        "import os, time\nfrom pyspark import SparkContext\nspark, step = SparkContext(), 0\n\
         while not os.path.exists('/tmp/last') or step < 3:\n    \
             print('STEP', step, spark.parallelize(range(100), 2).sum(), flush=True); step += 1; time.sleep(0.2)\n\
         print('STEPS', step)",
    );
    let line = "submit etl --ephemeral --workers 1 --memory 1536m --driver-memory 512m --timeout 5m --key steps job.py";
    let mut submit = own.berth.unconfigured(&words(line));
    submit.env("BERTH_SERVER", format!("{},{}", own.berth.url(), standby.url())).env("BERTH_TOKEN", standby.token());
    let mut submit = Background::start(submit);

    eventually("the run", || {
        (standby.http("GET", "/v1/runs/steps?wait=running&timeout=50s", "").1["state"] == "running").then_some(())
    });
    submit.await_output("STEP 1 ");
    // Through the standby: Spark's pages, and an upgraded connection.
    assert_contains(&Visit::to(&standby, "steps").page, "Completed Jobs");
    let driver = standby.json(&["runs", "steps"])["container"].as_str().unwrap().to_owned();
    assert_eq!(standby.run(&["exec", &driver, "--", "echo", "hello"]), "hello\n");

    own.berth.kill_server();
    eventually("the takeover", || (standby.http("GET", "/v1/status", "").1["leader"] == true).then_some(()));
    standby.run(&["exec", &driver, "--", "touch", "/tmp/last"]);
    let output = submit.finish().expect(0).stdout;
    let steps = Vec::from_iter(output.lines().filter(|line| line.starts_with("STEP")));
    let expected =
        (0..steps.len() - 1).map(|step| format!("STEP {step} 4950")).chain([format!("STEPS {}", steps.len() - 1)]);
    assert_eq!(steps, Vec::from_iter(expected));

    // The event log and the output have gone through the database once more.
    own.assert_empty();
    own.berth.serve();
    drop(standby);
    eventually("the takeover", || (own.berth.http("GET", "/v1/status", "").1["leader"] == true).then_some(()));
    assert_contains(&Visit::to(&own.berth, "steps").page, "Completed Jobs");
    own.berth.run(&["stop"]);
    own.berth.run(&words("destroy --yes --settle 1s"));
    own.assert_empty();
}
