//! What a run writes is kept, or the run fails.

use super::*;

const WRITE: &str = "mkdir out && echo rows > out/part-0";

#[test]
fn a_command_writes_to_the_folder_that_it_was_submitted_from() {
    let sandbox = with_cluster("");
    sandbox.run(&submit(&[], WRITE));
    assert_eq!(fs::read_to_string(sandbox.path("out/part-0")).unwrap(), "rows\n");
    assert!(!sandbox.path("berth-output").exists());
}

#[test]
fn one_with_uploads_reads_them_as_they_were_and_hands_back_its_output_without_replacing_any() {
    let sandbox = with_cluster("");
    for day in ["mon", "tue"] {
        sandbox.write("day.txt", day);
        let script = format!("{GATE}; mkdir out; cp day.txt out/{day}; cp day.txt out/last");
        sandbox.run(&submit(&["--no-wait", "--key", day, "--files", "day.txt"], &script));
    }
    sandbox.write("day.txt", "wed");
    fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.write("out/last", "sun");
    sandbox.write("go", "");
    for day in ["mon", "tue"] {
        assert_contains(&finish(&sandbox, &["wait", day]).expect(0).stderr, &format!("berth-output/{day}"));
    }
    let files = ["out/mon", "out/tue", "out/last", "berth-output/tue/out/last", "day.txt"];
    assert_eq!(files.map(|name| fs::read_to_string(sandbox.path(name)).unwrap()), ["mon", "tue", "sun", "tue", "wed"]);

    sandbox.run(&submit(&["--key", "reads", "--files", "day.txt"], "grep wed day.txt"));
    assert!(!sandbox.path("berth-output/reads").exists());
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

    let digest = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";
    sandbox.http("PUT", &format!("/v1/uploads/{digest}"), "hello");
    let command = ["sh", "-c", "echo more >> log.csv"];
    let appends = json!({"name": "appends", "cluster": "etl", "files": {"log.csv": digest}, "command": command});
    sandbox.http("POST", "/v1/runs", &appends.to_string());
    assert_contains(&sandbox.fail(1, &["wait", "appends"]), "wrote log.csv");

    let tidy =
        json!({"name": "tidy", "cluster": "etl", "command": ["sh", "-c", "touch .lock a && mkdir empty && rm a"]});
    sandbox.http("POST", "/v1/runs", &tidy.to_string());
    await_state(&sandbox, "tidy", "succeeded");
}
