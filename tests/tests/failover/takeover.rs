//! One server fails, and clients go on with the other.

use std::fs;

use berth_tests::eventually;
use berth_tests::sandbox::{Background, Finished, assert_contains};
use rustix::process::Signal;
use serde_json::json;

use crate::rig::{Rig, call, up, words, workers};
use crate::wire::State;

#[test]
fn a_standby_answers_shows_who_leads_and_takes_over_at_a_kill_and_at_a_stop() {
    let mut rig = Rig::serving("store.lease = '10m'");
    let [first, second] = &mut rig.servers;
    up(second, "etl", 3);
    let before = rig.cloud.census();
    let leads = |server| call(server, "GET", "status", "")["leader"].clone();
    assert_eq!((leads(first), leads(second), second.http("GET", "/healthz", "").0), (json!(true), json!(false), 200));
    eventually("both", || second.run(&["status"]).contains("standby, up to date").then_some(()));
    assert_contains(&second.run(&["doctor"]), &format!("{}: leader", first.url()));
    assert_contains(&second.metrics(), &format!("berth_server_leads{{url=\"{}\"}} 0", second.url()));

    // With that lease, neither of these has waited for it.
    first.kill_server();
    rig.await_leader(1);
    rig.servers[0].serve();
    assert_eq!(rig.leader(), 1);
    rig.servers[1].run(&["stop"]);
    rig.await_leader(0);
    rig.servers[1].kill_server().serve();
    eventually("both", || (call(&rig.servers[0], "GET", "status", "")["servers"][1] != json!(null)).then_some(()));
    assert_contains(&rig.servers[1].run(&["stop"]), "It was a standby");
    rig.cloud.await_listings();
    assert_eq!((rig.leads(0), rig.cloud.census()), (Some(true), before));
}

#[test]
fn a_leader_that_wakes_up_deposed_does_nothing_and_clients_go_on_without_it() {
    let rig = Rig::serving("fleet.max_instances = 1");
    let [first, second] = &rig.servers;
    let both = format!("{},{}", first.url(), second.url());
    let with_both = |mut command: std::process::Command| {
        command.env("BERTH_SERVER", &both).env("BERTH_TOKEN", first.token());
        Background::start(command)
    };
    up(first, "blocker", 2);
    first.run(&words("run --name later --tasks 2 -- work"));
    let mut waiting = with_both(first.unconfigured(&words("wait later")));

    rig.signal(0, Signal::STOP);
    let mut python = first.command(std::env::var("BERTH_TEST_PYTHON").expect("set BERTH_TEST_PYTHON"));
    python.env("PYTHONPATH", berth_tests::workspace_root().join("clients/python")).arg("-Bc");
    python.arg("import berth_client; print(berth_client.Berth().cluster('blocker').name)");
    let python = with_both(python);
    assert!(!waiting.has_ended());
    with_both(first.unconfigured(&words("down blocker"))).finish().expect(0);
    waiting.finish().expect(0);
    assert_eq!(python.finish().expect(0).stdout, "blocker\n");
    up(second, "next", 2);
    let before = rig.cloud.census();

    // By its own records, `blocker` now lacks its containers.
    rig.signal(0, Signal::CONT);
    assert_eq!(call(first, "GET", "clusters/blocker", "")["state"], "stopped");
    rig.cloud.await_listings();
    assert_eq!((rig.leader(), rig.cloud.census()), (1, before));
    assert!(rig.cloud.books().tasks.values().eq(&[1, 1]));
}

#[test]
fn a_leader_that_is_cut_off_from_the_database_passes_requests_to_its_successor() {
    let rig = Rig::serving("");
    eventually("both", || (call(&rig.servers[0], "GET", "status", "")["servers"][1] != json!(null)).then_some(()));
    rig.wires[0].set(State::Silent);
    rig.await_leader(1);
    eventually("a change through it", || {
        (rig.servers[0].http("PUT", "/v1/clusters/etl", &workers(1)).0 == 200).then_some(())
    });
    rig.wires[0].set(State::Sound);
    rig.signal(1, Signal::KILL);
    rig.await_leader(0);
    up(&rig.servers[0], "etl", 1);
    assert_eq!(rig.cloud.books().started, 1);
}

#[test]
fn the_database_and_the_leader_are_reached_over_tls_and_only_if_they_are_trusted() {
    let mut rig = Rig::new("");
    let make = |server: usize, name: &str| {
        let line = format!("req -x509 -noenc -newkey rsa:2048 -subj /CN={name} -keyout {name}.key -out {name}.pem");
        Finished::from(rig.servers[server].command("openssl").args(words(&line)).output().unwrap()).expect(0);
        ["pem", "key"].map(|ending| rig.servers[server].path(&format!("{name}.{ending}")))
    };
    let ([certificate, key], [own, _], _) = (make(0, "db"), make(0, "own"), make(1, "own"));
    rig.database.secure(&certificate, &key, "sesame");
    let trusting = |file: &std::path::Path| {
        format!(
            "store.ca_file = {}\ntls = {{ cert_file = 'own.pem', key_file = 'own.key' }}\n{}",
            json!(file),
            rig.cloud.config()
        )
    };
    let (wrong, right) = (trusting(&own), trusting(&certificate));
    rig.configure(&wrong);
    assert_contains(&rig.servers[0].fail(1, &["serve"]), "invalid peer certificate");
    rig.configure(&right);
    assert_contains(&rig.servers[0].fail(1, &["serve"]), "password missing");
    for server in &mut rig.servers {
        server.set_env("PGPASSWORD", "sesame");
        server.serve();
    }
    rig.servers[1].run(&words("up etl --count 1 -- work"));
    assert_eq!(rig.servers[1].json(&["status"])["leader"], false);
    assert!(
        fs::read_to_string(rig.servers[1].path("server.log"))
            .is_ok_and(|log| log.contains("standby of https://") && !log.contains("sesame"))
    );
}

#[test]
fn what_could_not_be_taken_over_or_opened_is_refused_by_name() {
    let mut rig = Rig::new("");
    rig.servers[0].serve();
    for (key, cause) in [("short", "32 characters or more"), (&*"x".repeat(32), "BERTH_STORE_KEY is not the key")] {
        rig.servers[1].set_env("BERTH_STORE_KEY", key);
        assert_contains(&rig.servers[1].fail(1, &["serve"]), cause);
    }
    for (config, cause) in [
        ("", "the local provider is tied"),
        ("provider.kind = 'sim'\nruntime.kind = 'process'", "the process runtime is tied"),
    ] {
        rig.configure(config);
        assert_contains(&rig.servers[1].fail(1, &["serve"]), cause);
    }
    rig.servers[1].set_env("BERTH_STORE_KEY", berth_tests::postgres::KEY);
    rig.configure(&rig.cloud.config().replace("'bash'", "'missing'"));
    assert_contains(&rig.servers[1].fail(1, &["serve"]), "is not in PATH");
    rig.configure(&format!("store.advertise = '127.0.0.1'\n{}", rig.cloud.config()));
    let twin = rig.servers[0].url().replace("http://127.0.0.1", "127.0.0.2");
    assert_contains(&rig.servers[1].fail(1, &["serve", "--listen", &twin]), "store.advertise");
    rig.configure("provider.kind = 'sim'");
    rig.servers[0].kill_server();
    rig.database.sql("UPDATE berth_fleet SET format = 99");
    assert_contains(&rig.servers[0].fail(1, &["serve"]), "newer version");
    rig.database.sql("DROP TABLE berth_fleet, berth_terms, berth_servers, berth_items");
    assert_contains(&rig.servers[0].fail(1, &["serve"]), "does not hold the fleet berth-");
    rig.database.crash();
    assert_contains(&rig.servers[0].fail(1, &["serve"]), "cannot use the PostgreSQL database postgres at 127.0.0.1");
}
