//! The HTTP API of runs.

use super::*;

/// Of "hello".
const DIGEST: &str = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";

fn post(sandbox: &Sandbox, run: Value) -> (u16, Value) {
    sandbox.http("POST", "/v1/runs", &run.to_string())
}

#[test]
fn a_run_is_uploaded_created_awaited_read_and_listed() {
    let sandbox = with_cluster("");
    let upload = format!("/v1/uploads/{DIGEST}");
    assert_eq!(sandbox.http("GET", &upload, "").0, 404);
    assert_eq!(sandbox.http("PUT", &upload, "hello"), (200, json!({"sha256": DIGEST, "bytes": 5})));

    let request = json!({"name": "a", "cluster": "etl", "command": ["cat", "x"], "files": {"x": DIGEST}, "env": {"KEY": "secret"}});
    assert_eq!([post(&sandbox, request.clone()).0, post(&sandbox, request).0], [200, 200]);
    let run = sandbox.http("GET", "/v1/runs/a?wait=ended", "").1;
    assert_eq!(run["state"], "succeeded");
    assert!(!run.to_string().contains("secret"));
    assert_eq!(sandbox.http("GET", "/v1/runs/a/logs?offset=3", "").1, json!({"text": "lo", "next": 5, "final": true}));
    assert_eq!(sandbox.http("DELETE", "/v1/runs/a", "").1["state"], "succeeded");

    let unnamed = post(&sandbox, json!({"cluster": "etl", "command": ["/bin/true"]})).1["name"].take();
    assert!(unnamed.as_str().unwrap().starts_with("true-"), "{unnamed}");
    assert_eq!(sandbox.http("GET", "/v1/runs?limit=1", "").1["next"], "a");
    let rest = sandbox.http("GET", "/v1/runs?limit=1&cursor=a&cluster=etl", "").1;
    assert_eq!((&rest["items"][0]["name"], &rest["next"]), (&unnamed, &Value::Null));
    assert_eq!(sandbox.http("GET", "/v1/runs?cluster=other", "").1["items"], json!([]));
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let sandbox = with_cluster("");
    post(&sandbox, json!({"name": "taken", "cluster": "etl", "command": ["false"]}));
    for (change, status, cause) in [
        (json!({"name": "taken"}), 409, "a different request"),
        (json!({"name": "a/b"}), 422, "name"),
        (json!({"cluster": "nowhere"}), 404, "no cluster"),
        (json!({"ephemeral": {}}), 409, "etl"),
        (json!({"command": []}), 422, "needs a command"),
        (json!({"spark": {"application": "a.py"}}), 422, "not both"),
        (json!({"resources": {"memory": "1t"}}), 422, "memory"),
        (json!({"files": {"x": DIGEST}}), 422, "has not been uploaded"),
        (json!({"files": {"../x": DIGEST}}), 422, "no slash"),
        (json!({"files": {"x": "../token"}}), 422, "not a SHA-256"),
        (json!({"options": {"berth.files": "{}"}}), 422, "options.berth.files"),
    ] {
        let mut request = json!({"cluster": "etl", "command": ["true"]});
        request.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let (found, problem) = post(&sandbox, request);
        assert_eq!(found, status, "{change}: {problem}");
        assert_contains(problem["detail"].as_str().unwrap(), cause);
    }
    for (method, path, status) in [
        ("PUT", &*format!("/v1/uploads/{DIGEST}"), 422),
        ("PUT", "/v1/uploads/..%2Fx", 400),
        ("GET", "/v1/runs/taken?wait=done", 400),
        ("GET", "/v1/runs/nobody/logs", 404),
        ("DELETE", "/v1/runs/nobody", 404),
    ] {
        assert_eq!(sandbox.http(method, path, "not hello").0, status, "{method} {path}");
    }
    assert_eq!(sandbox.json(&["runs"])["items"].as_array().unwrap().len(), 1);
    assert_eq!(fs::read_dir(sandbox.path("state/uploads")).unwrap().count(), 0);
}

#[test]
fn a_run_cannot_be_repeated_by_scaling() {
    let sandbox = with_cluster("");
    sandbox.run(&submit(&["--no-wait", "--key", "shared"], GATE));
    sandbox.run(&["submit", "own", "--ephemeral", "--command", "--no-wait", "--key", "alone", "sh", "-c", GATE]);
    for (cluster, run) in [("etl", "shared"), ("own", "alone")] {
        await_state(&sandbox, run, "running");
        let groups = sandbox.json(&["status", cluster])["groups"].take();
        let own =
            groups.as_array().unwrap().iter().filter(|_| cluster == "own").map(|group| group["name"].as_str().unwrap());
        for group in own.chain([&*format!("run.{run}")]) {
            let (status, answer) =
                sandbox.http("PATCH", &format!("/v1/clusters/{cluster}/groups/{group}"), r#"{"count": 2}"#);
            assert!((400..500).contains(&status), "{group}: {answer}");
        }
    }
    assert_eq!(sandbox.json(&["status"])["containers"], 2);
}
