//! What a run writes is kept, or the run fails.

use super::*;

const WRITE: &str = "mkdir out && echo rows > out/part-0";

#[test]
fn a_command_writes_to_the_folder_that_it_was_submitted_from() {
    let sandbox = with_cluster("");
    sandbox.write("in.txt", "rows\n");
    sandbox.run(&submit(&["--files", "in.txt"], "mkdir out && cp in.txt out/part-0"));
    assert_eq!(fs::read_to_string(sandbox.path("out/part-0")).unwrap(), "rows\n");
    assert!(!sandbox.path("berth-output").exists());
}

#[test]
fn with_uploads_from_elsewhere_it_gets_a_folder_beneath_that_and_says_so() {
    let sandbox = with_cluster("");
    fs::create_dir(sandbox.path("lib")).unwrap();
    sandbox.write("lib/in.txt", "rows\n");
    sandbox.write("in.txt", "the user's own");
    sandbox.run(&submit(&["--files", "lib/in.txt", "--key", "reads"], "grep rows in.txt"));
    assert!(!sandbox.path("berth-output").exists());

    let run = finish(&sandbox, &submit(&["--files", "lib/in.txt", "--key", "copies"], "cp in.txt out.txt")).expect(0);
    assert_contains(&run.stderr, "berth-output/copies");
    let kept: Vec<_> = fs::read_dir(sandbox.path("berth-output/copies")).unwrap().flatten().collect();
    assert_eq!((kept.len(), fs::read_to_string(kept[0].path()).unwrap()), (1, "rows\n".to_owned()));
    assert_eq!(fs::read_to_string(sandbox.path("in.txt")).unwrap(), "the user's own");
}

#[test]
fn from_another_machine_it_fails_rather_than_lose_what_it_wrote() {
    let sandbox = with_cluster("");
    let elsewhere = json!({"path": sandbox.path(""), "identity": "another machine's"});
    for (name, folder) in [("api", Value::Null), ("remote", elsewhere)] {
        let request = json!({"name": name, "cluster": "etl", "command": ["sh", "-c", WRITE], "folder": folder});
        assert_eq!(sandbox.http("POST", "/v1/runs", &request.to_string()).0, 200);
        let complaint = sandbox.fail(1, &["wait", name]);
        assert!(complaint.contains("wrote out/part-0") && complaint.contains("s3a://"), "{complaint}");
    }
    assert!(!sandbox.path("out").exists());

    let tidy =
        json!({"name": "tidy", "cluster": "etl", "command": ["sh", "-c", "touch .lock a && mkdir empty && rm a"]});
    sandbox.http("POST", "/v1/runs", &tidy.to_string());
    await_state(&sandbox, "tidy", "succeeded");
}
