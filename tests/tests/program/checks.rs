//! `berth config check` and `berth doctor`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use berth_tests::sandbox;
use berth_tests::sandbox::{Finished, Sandbox, assert_contains};
use serde_json::{Value, json};

use crate::SIM;

const TYPE: &str = "instance_types = [{ name = 't', resources.memory = '60g', price = 2 }]";

/// Notes each method that it is asked for, and gives `$1` to a listing.
const PLUGIN: &str = r#"
    echo started >> calls
    while read -r line; do
        echo "$line" | sed 's/.*"method":"\([a-z_]*\)".*/\1/' >> calls
        id=$(echo "$line" | sed 's/^{"id":\([0-9]*\),.*/\1/')
        case $line in *list_instances*) answer=$1 ;; *) answer='"error":{"code":-32601}' ;; esac
        echo "{\"id\":$id,$answer}"
    done
"#;

fn with_plugin(answer: &str) -> Sandbox {
    let sandbox =
        sandbox!(format!("{TYPE}\nprovider = {{ kind = 'exec', command = ['sh', 'plugin.sh', '{answer}'] }}"));
    sandbox.write("plugin.sh", PLUGIN);
    sandbox
}

/// The verdict, detail and advice of each finding on a subject.
#[track_caller]
fn doctor(sandbox: &Sandbox, status: i32, flags: &[&str]) -> impl Fn(&str) -> String + use<> {
    let finished =
        Finished::from(sandbox.berth(&["doctor", "-o", "json"]).args(flags).output().unwrap()).expect(status);
    let findings = serde_json::from_str::<Value>(&finished.stdout).unwrap()["findings"].as_array().unwrap().clone();
    assert!(findings.iter().all(|finding| finding["advice"].is_string() == (finding["verdict"] != "ok")));
    move |subject| {
        let found = findings.iter().filter(|finding| finding["subject"] == subject);
        let parts = found.flat_map(|finding| ["verdict", "detail", "advice"].map(|key| finding[key].as_str()));
        parts.flatten().collect::<Vec<_>>().join(": ")
    }
}

#[test]
fn a_check_shows_what_is_in_force_and_starts_and_stores_nothing() {
    let sandbox = with_plugin("");
    assert_contains(&sandbox.run(&["config", "check", "berth.toml"]), "berth.toml is valid.");
    let shown = sandbox.json(&["config", "check"]);
    assert_eq!(
        ["provider", "runtime", "container_memory", "max_instances"].map(|key| &shown[key]),
        [&json!("exec"), &json!("exec"), &json!("2GiB"), &json!(100)]
    );
    assert_eq!(shown["instance_types"][0]["resources"]["memory"], "60GiB");
    assert!(!sandbox.path("state").exists() && !sandbox.path("calls").exists());
}

#[test]
fn a_check_takes_the_words_that_it_prints_and_warns_of_a_quota_that_binds_nothing() {
    let mut sandbox = sandbox!("");
    sandbox.set_env("HOME", sandbox.path("home"));
    let fleet = "fleet = { release_idle_after = 'never', hold_after = 'never' }";
    let tenants = "tenants.b.quota = { gpus = 1, fpags = 2 }";
    sandbox.write("home.toml", &format!("data_dir = '~/x'\nprovider.kind = 'sim'\n{fleet}\n{tenants}"));
    let shown = sandbox.json(&["config", "check", "home.toml"]);
    assert_eq!((&shown["data_dir"], &shown["release_idle_after"]), (&json!(sandbox.path("home/x")), &Value::Null));
    assert_eq!(shown["warnings"], json!(["tenant b has a quota on fpags, which no instance type has"]));
}

#[test]
fn a_check_refuses_what_a_server_would() {
    let sandbox = sandbox!("");
    let cloud = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ec2 = format!(
        "provider = {{ kind = 'ec2', region = 'eu-west-1', endpoint = 'http://{}', image = 'ami-1' }}
        runtime.kind = 'docker'\nfleet.max_instances = 1\ninstance_types = [{{ name = 'm5.large' }}]",
        cloud.local_addr().unwrap()
    );
    sandbox.configure(&ec2);
    assert_contains(&sandbox.run(&["config", "check"]), "m5.large  as the provider says");
    for (config, cause) in [
        ("[provider]\nkind = 'sim'\nboot_time = 90", "berth.toml, line 5: provider.boot_time: \"90\" is not a time"),
        ("provider.kind = 'sim'\nfleet.objective = 'cost'", "needs prices, but instance type standard has none"),
        ("provider.kind = 'sim'\ncontainer.memory = '1t'", "the largest instance has 60GiB"),
        ("provider.kind = 'sim'\ntenants.b.quota.cpu = 2", "the resource is named cpus, not cpu"),
        ("provider.kind = 'sim'\ncatalog = 'types.csv'", "types.csv: No such file"),
        ("provider.kind = 'sim'\ntls = { cert_file = 'a', key_file = 'b' }", "tls.cert_file"),
        ("runtime = { kind = 'exec', command = ['./plugin'] }", "runtime.command: \"./plugin\" is not an executable"),
        (&ec2.replace("ami-1", "ubuntu"), "image has \"ubuntu\""),
    ] {
        sandbox.configure(config);
        assert_contains(&sandbox.fail(1, &["config", "check"]), cause);
        assert_contains(&doctor(&sandbox, 1, &[])("configuration"), cause);
    }
    cloud.set_nonblocking(true).unwrap();
    assert!(cloud.accept().is_err() && !sandbox.path("state").exists());
}

#[test]
fn the_doctor_looks_for_java_and_spark_where_containers_would() {
    let mut sandbox = sandbox!("runtime = { kind = 'process', enforce_limits = false }");
    sandbox.set_env("JAVA_HOME", sandbox.path(""));
    sandbox.set_env("SPARK_HOME", sandbox.path(""));
    let found = doctor(&sandbox, 0, &[]);
    assert_contains(&found("Java"), "has no bin/java: Install Java 17");
    assert_contains(&found("Spark"), "warning: there is no Spark in");
    assert_contains(&found("cgroups"), "warning: memory and CPU limits are not enforced");
    assert_contains(&found("server"), "none is running: Start it with `berth serve`");

    fs::create_dir(sandbox.path("bin")).unwrap();
    sandbox.write("bin/spark-class", "");
    for (version, verdict) in [("11.0.2", "warning: "), ("21.0.1", "ok: version 21")] {
        let java = sandbox.write("bin/java", &format!("#!/bin/sh\necho 'openjdk version \"{version}\"' >&2"));
        fs::set_permissions(java, Permissions::from_mode(0o700)).unwrap();
        let found = doctor(&sandbox, 0, &[]);
        assert!(found("Java").starts_with(verdict) && found("Spark").starts_with("ok"), "{}", found("Java"));
    }
    assert!(!sandbox.path("state").exists());
    assert_contains(&doctor(&sandbox, 1, &["--data-dir", "berth.toml/state"])("data directory"), "is not a folder");
    sandbox.write("bin/format", "999");
    assert_contains(&doctor(&sandbox, 1, &["--data-dir", "bin"])("data directory"), "a newer version of Berth");
}

#[test]
fn the_doctor_tries_the_server_and_the_token() {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve();
    fs::set_permissions(sandbox.path("state/token"), Permissions::from_mode(0o644)).unwrap();
    let found = doctor(&sandbox, 0, &[]);
    assert_contains(&found("server"), concat!("version ", env!("CARGO_PKG_VERSION"), ", provider sim"));
    assert_contains(&found("server"), "warning: containers are simulated");
    assert_contains(&found("data directory"), "Run `chmod 600 ");
    assert_eq!([found("token"), found("Java")], ["ok: the server takes it", ""]);

    let address = sandbox.url().replace("http://", "");
    sandbox.set_env("BERTH_LISTEN", &address);
    assert_contains(&doctor(&sandbox, 1, &["--data-dir", "other"])("server"), &format!("none can listen on {address}"));
    sandbox.set_env("BERTH_TOKEN", "stale");
    assert_contains(&doctor(&sandbox, 1, &[])("token"), "Set BERTH_TOKEN to");
    assert_contains(&Finished::from(sandbox.berth(&["doctor"]).output().unwrap()).expect(1).stdout, "PROBLEM  token");
}

#[test]
fn the_doctor_finds_a_database_that_a_server_would_refuse() {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve().run(&["up", "a"]);
    sandbox.run(&["stop"]);
    assert!(doctor(&sandbox, 0, &[])("data directory").starts_with("ok"));
    sandbox.write("state/berth.db", &"garbled ".repeat(100));
    assert_contains(&doctor(&sandbox, 1, &[])("data directory"), "`berth restore`");
    fs::remove_file(sandbox.path("state/berth.db")).unwrap();
    assert_contains(&doctor(&sandbox, 1, &[])("data directory"), "is empty or missing");
    fs::remove_file(sandbox.path("state/berth.db-mark")).unwrap();
    sandbox.write("state/berth.db-wal", "all that is left");
    assert_contains(&doctor(&sandbox, 1, &[])("data directory"), "its write-ahead log is not");
    assert!(!sandbox.path("state/berth.db").exists());
}

#[test]
fn the_doctor_only_reads_from_the_provider_and_the_runtime() {
    let sandbox = with_plugin(r#""result":{"instances":[]}"#);
    assert_eq!(doctor(&sandbox, 0, &[])("provider"), "ok: it lists instances");
    assert_eq!(fs::read_to_string(sandbox.path("calls")).unwrap(), "started\nlist_instances\nidentity\n");

    let refusing = with_plugin(r#""error":{"code":1,"message":"no credentials"}"#);
    assert_contains(&doctor(&refusing, 1, &[])("provider"), "problem: it cannot list instances: no credentials");

    let socket = sandbox.path("engine.sock");
    sandbox.configure(&format!("runtime = {{ kind = 'docker', endpoint = 'unix://{}' }}", socket.display()));
    assert_contains(&doctor(&sandbox, 1, &[])("runtime"), "Check that Docker or Podman runs there");
}

#[test]
fn a_damaged_file_is_named_by_the_doctor_kept_out_of_a_backup_and_replaced_by_a_restore() {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve().run(&["up", "a"]);
    sandbox.run(&["stop"]);
    fs::create_dir(sandbox.path("state/secrets")).unwrap();
    let mask = r#"["a-1", ["hunter2"]]"#;
    let inventory = r#"{"added": {}, "removed": [], "serial": 0, "leases": {}, "refused": {}}"#;
    let books = fs::read_to_string(sandbox.path("state/sim.jsonl")).unwrap();
    let sound = [("sim.jsonl", &*books), ("machines.json", inventory), ("secrets/a", mask)];
    sound.iter().for_each(|(name, text)| drop(sandbox.write(&format!("state/{name}"), text)));
    sandbox.run(&["backup", "good.tar"]);
    let good = fs::read(sandbox.path("good.tar")).unwrap();

    for (name, text) in sound {
        let first_line = text.lines().next().unwrap();
        for damage in ["garbled\n", "", &"\0".repeat(text.len()), &first_line[..first_line.len() - 1]] {
            sandbox.write(&format!("state/{name}"), damage);
            assert_contains(&doctor(&sandbox, 1, &[])("data directory"), &format!("{name}: it is damaged"));
        }
        assert_contains(&sandbox.fail(1, &["backup", "good.tar", "--replace"]), &format!("{name}: it is damaged"));
        assert!(fs::read(sandbox.path("good.tar")).unwrap() == good);
        sandbox.run(&["restore", "good.tar", "--replace"]);
        assert_eq!(fs::read_to_string(sandbox.path(&format!("state/{name}"))).unwrap(), text);
    }
    sandbox.write("state/logs.db", &"garbled ".repeat(100));
    assert_contains(&doctor(&sandbox, 1, &[])("data directory"), "holds only saved logs");
    sandbox.run(&["backup", "good.tar", "--replace"]);
    assert_contains(&sandbox.fail(1, &["backup", "full.tar", "--full"]), "cannot back up logs.db");
    for damage in [&b"garbled"[..], b"", b"\xff"] {
        fs::write(sandbox.path("state/format"), damage).unwrap();
        assert_contains(&doctor(&sandbox, 1, &[])("data directory"), "Delete that file");
    }
}
