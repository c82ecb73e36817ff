//! Secret variables, in containers that print them.

use super::*;

const CONFIG: &str = "container.memory = '64m'";

#[test]
fn a_secret_reaches_its_container_and_is_hidden_even_after_a_crash_and_a_new_value() {
    let mut sandbox = serve(CONFIG);
    let script = "trap 'echo last $KEY; exit' TERM; echo $KEY > ~/seen; echo first $KEY; sleep 600 & wait";
    let up = ["up", "app", "--replace", "--secret-env", "KEY", "--", "sh", "-c", script];
    sandbox.set_env("KEY", "hunter-one");
    sandbox.run(&up);
    eventually("its output", || sandbox.run(&["logs", "app"]).contains("first [secret]").then_some(()));
    assert_eq!(std::fs::read_to_string(sandbox.path("seen")).unwrap(), "hunter-one\n");
    let container = sandbox.json(&["status", "app"])["containers"][0]["id"].as_str().unwrap().to_owned();
    let from_within = sandbox.http("GET", &format!("/v1/containers/{container}/logs?offset=8"), "").1;
    assert_eq!(from_within["text"], "[secret]\n");

    sandbox.kill_server().serve().set_env("KEY", "hunter-two");
    sandbox.run(&up);
    sandbox.run(&["down", "app"]);
    assert_eq!(sandbox.run(&["logs", &container]), "first [secret]\nlast [secret]\n");
    assert!(is_stored(&sandbox, "logs.db", "first") && !is_stored(&sandbox, "logs.db", "hunter"));

    sandbox.kill_server().serve();
    let is_forgotten = || std::fs::read_dir(sandbox.path("state/secrets")).unwrap().next().is_none();
    eventually("the values to be forgotten", || is_forgotten().then_some(()));
}

#[test]
fn it_is_hidden_in_a_runs_output_and_in_what_is_quoted_of_a_death() {
    let mut sandbox = serve(CONFIG);
    sandbox.set_env("KEY", "hunter-one\nhunter-two");
    let dying = ["sh", "-c", "echo \"the key $KEY is bad\"; exit 1"];
    sandbox.run(&[&["up", "app", "--no-wait", "--secret-env", "KEY", "--"][..], &dying].concat());
    let submit =
        [&["submit", "job", "--ephemeral", "--command", "--key", "a", "--secret-env", "KEY"][..], &dying].concat();
    let run = Finished::from(sandbox.berth(&submit).output().unwrap()).expect(1);
    assert_eq!(run.stdout, "the key [secret]\n[secret] is bad\n");

    let tail =
        eventually("a death", || sandbox.json(&["status", "app"])["last_death"]["log_tail"].as_str().map(String::from));
    assert_eq!(tail, run.stdout.trim_end());
    let answers =
        ["clusters", "containers", "runs", "events"].map(|list| sandbox.http("GET", &format!("/v1/{list}"), "").1);
    for shown in [json!(answers).to_string(), run.stderr, sandbox.server_log()] {
        assert!(!shown.contains("hunter"), "{shown}");
    }
}

#[test]
fn a_secret_that_could_not_be_kept_is_refused() {
    let mut sandbox = serve(SIM);
    sandbox.set_env("PIN", "123");
    for (argument, cause) in [("UNSET", "export it"), ("KEY=hunter", "only a name"), ("PIN", "too short")] {
        let refusal = sandbox.fail(1, &["up", "app", "--secret-env", argument, "--", "true"]);
        assert!(refusal.contains(cause) && !refusal.contains("hunter"), "{refusal}");
    }
}

#[test]
fn no_other_user_can_read_one_in_a_data_directory_that_is_open() {
    use std::os::unix::fs::PermissionsExt;
    use std::path::{Path, PathBuf};

    fn open_files(path: &Path) -> Vec<PathBuf> {
        match path.metadata().unwrap() {
            about if about.permissions().mode() & 0o077 == 0 => Vec::new(),
            about if about.is_dir() => {
                path.read_dir().unwrap().flat_map(|entry| open_files(&entry.unwrap().path())).collect()
            }
            _ => vec![path.to_owned()],
        }
    }
    let mut sandbox = sandbox!(CONFIG);
    for folder in ["state", "state/containers"] {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        std::fs::set_permissions(sandbox.path(folder), PermissionsExt::from_mode(0o755)).unwrap();
    }
    sandbox.set_env("KEY", "hunter-one");
    sandbox.serve().run(&["up", "app", "--secret-env", "KEY", "--", "sh", "-c", "echo is $KEY; exec sleep 600"]);
    eventually("its output", || sandbox.run(&["logs", "app"]).contains("is [secret]").then_some(()));
    for file in open_files(&sandbox.path("state")) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("hunter"), "{file:?}");
    }
}

#[test]
fn a_retry_finds_its_run_or_job_after_a_secret_was_rotated() {
    let mut sandbox = serve(CONFIG);
    for value in ["hunter-one", "hunter-two"] {
        sandbox.set_env("KEY", value);
        let flags = ["--secret-env", "KEY", "--", "sh", "-c", "echo $KEY >> ~/seen"];
        sandbox.run(&[&["run", "--key", "job", "--wait"][..], &flags].concat());
        sandbox.run(&[&["submit", "etl", "--ephemeral", "--command", "--key", "run"][..], &flags].concat());
    }
    assert_eq!(std::fs::read_to_string(sandbox.path("seen")).unwrap(), "hunter-one\nhunter-one\n");
    assert_contains(&sandbox.fail(1, &["run", "--key", "job", "--", "sh", "-c", "echo $KEY >> ~/seen"]), "different");
}

#[test]
fn a_reader_sees_only_harmless_settings_and_each_cluster_has_a_secret_of_its_own() {
    let sandbox = serve(GRANTS);
    let key = "spark.hadoop.fs.azure.account.key.lake.dfs.core.windows.net=c2VzYW1l";
    let up = [
        "up",
        "etl",
        "--spark",
        "--conf",
        key,
        "--conf",
        "spark.acme.pin=24681357",
        "--conf",
        "spark.jars=/opt/tokenizer.jar",
    ];
    assert_contains(&sandbox.run(&up), "spark.jars=/opt/tokenizer.jar");
    let secret = sandbox.run(&["secret", "etl"]);
    sandbox.run(&["submit", "etl", "--no-wait", "--conf", "spark.other=c2VzYW1l", "local:/app.py"]);
    let reader = User::new(&sandbox, "viewer", &["--role", "read-only"]);
    let shown = json!(
        ["clusters", "clusters/etl", "containers", "runs", "events"].map(|path| reader.get(&format!("/v1/{path}")))
    );
    for hidden in ["c2VzYW1l", "24681357", secret.trim()] {
        assert!(!shown.to_string().contains(hidden), "{shown}");
    }
    assert_eq!(reader.http("GET", "/v1/clusters/etl/settings", "").0, 403);

    sandbox.run(&up);
    assert_eq!(sandbox.run(&["secret", "etl"]), secret);
    sandbox.run(&["down", "etl"]);
    sandbox.run(&up);
    assert_ne!(sandbox.run(&["secret", "etl"]), secret);
}

#[test]
fn the_admins_token_goes_to_no_other_server() {
    let sandbox = serve(SIM);
    sandbox.run(&["status", "--server", &sandbox.url().replace("http://127.0.0.1", "localhost")]);
    let stranger = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    stranger.set_nonblocking(true).unwrap();
    let address = format!("localhost:{}", stranger.local_addr().unwrap().port());
    for own_url in [sandbox.url(), format!("http://berth.{address}")] {
        sandbox.write("state/url", &own_url);
        assert_contains(&sandbox.fail(1, &["status", "--server", &address]), "set BERTH_TOKEN");
    }
    assert!(stranger.accept().is_err());
}
