//! What must hold for both stores, and the way from each to the other.

use berth_tests::postgres::url_at;
use berth_tests::sandbox::{Sandbox, assert_contains, http};
use berth_tests::{eventually, releases};
use serde_json::json;

use crate::rig::{Rig, call, up, words};

/// Enough for several parts.
const LARGE_BYTES: usize = 9_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Store {
    Sqlite,
    Postgres,
}

impl Store {
    fn serve(self, config: impl Fn(&Rig) -> String) -> Rig {
        let mut rig = Rig::new("");
        match self {
            Self::Sqlite => rig.servers[0].configure(&config(&rig)),
            Self::Postgres => rig.configure(&config(&rig)),
        }
        rig.servers[0].serve();
        rig
    }

    /// With PostgreSQL, it has nothing of the first one's disk.
    fn next_server(self, rig: &mut Rig) -> &mut Sandbox {
        rig.servers[0].kill_server();
        &mut rig.servers[usize::from(self == Self::Postgres)]
    }
}

macro_rules! on_both {
    ($($scenario:ident),*) => {$(
        mod $scenario {
            #[test]
            fn on_sqlite() {
                super::$scenario(super::Store::Sqlite);
            }

            #[test]
            fn on_postgres() {
                super::$scenario(super::Store::Postgres);
            }
        }
    )*};
}

on_both!(
    all_that_was_acknowledged_outlasts_a_kill,
    machines_and_their_leases_outlast_a_kill,
    a_backup_is_restored_and_the_fleet_destroyed
);

/// A plugin takes no files, so there is a further pool, with no machines.
fn with_uploads(rig: &Rig) -> String {
    rig.cloud.config()
        + "pools.none = { priority = -1, provider.kind = 'static', runtime = { kind = 'docker', endpoint = 'ssh://{address}' } }"
}

/// One of each kind of thing that is kept.
struct Belongings {
    tokens: [String; 2],
    upload: String,
    events: serde_json::Value,
}

impl Belongings {
    fn make(server: &Sandbox) -> Self {
        let group = json!({"name": "worker", "count": 1, "secret_env": {"KEY": "vault-worker"}});
        call(server, "PUT", "clusters/vault", &json!({"groups": [group]}).to_string());
        up(server, "etl", 3);
        server.run(&words("run --name done --tasks 2 -- work"));
        server.run(&words("wait done"));
        call(server, "PUT", "schedules/leap", &json!({"cron": "0 0 29 2 *", "job": {"command": ["work"]}}).to_string());
        let token =
            call(server, "POST", "tokens", r#"{"name": "ann", "role": "admin"}"#)["token"].as_str().unwrap().to_owned();
        eventually("the tasks to go", || (call(server, "GET", "status", "")["containers"] == 4).then_some(()));
        let events = call(server, "GET", "events?cluster=etl", "")["items"].take();

        let content = "a".repeat(LARGE_BYTES);
        let digest = ring::digest::digest(&ring::digest::SHA256, content.as_bytes());
        let upload = format!("uploads/{}", String::from_iter(digest.as_ref().iter().map(|byte| format!("{byte:02x}"))));
        call(server, "PUT", &upload, &content);
        Self { tokens: [server.token(), token], upload, events }
    }

    fn check(&self, server: &Sandbox) {
        for token in &self.tokens {
            assert_eq!(http("GET", &format!("{}/v1/schedules/leap", server.url()), token, "").0, 200);
        }
        assert_eq!(call(server, "GET", &self.upload, "")["bytes"], LARGE_BYTES);
        assert_eq!(call(server, "GET", "events?cluster=etl", "")["items"], self.events);
        assert_contains(&server.run(&words("logs done")), "output of job.done-");
        // The cloud's logs hold the container's id, and the secret is a part of that.
        assert_contains(&server.run(&words("logs vault")), "output of [secret]-");
    }
}

fn all_that_was_acknowledged_outlasts_a_kill(store: Store) {
    let mut rig = store.serve(with_uploads);
    let (belongings, before) = (Belongings::make(&rig.servers[0]), rig.cloud.census());
    belongings.check(store.next_server(&mut rig).serve());
    rig.cloud.await_listings();
    assert_eq!(rig.cloud.census(), before);
    if store == Store::Postgres {
        let count = |column, text| {
            rig.database.sql(&format!("SELECT count(*) FROM berth_items WHERE position('{text}' IN {column}) > 0"))
        };
        assert_eq!(
            [count("key", "cluster/vault"), count("value", "vault-worker"), count("value", &belongings.tokens[0])],
            ["1", "0", "0"]
        );
    }
}

fn machines_and_their_leases_outlast_a_kill(store: Store) {
    let mut rig = store.serve(|_| "provider.kind = 'static'\nruntime.kind = 'sim'\ncontainer.memory = '1g'".to_owned());
    rig.servers[0].run(&words("instances add one --address 127.0.0.2 --memory 1g"));
    up(&rig.servers[0], "etl", 1);
    rig.servers[0].run(&words("instances add two --address 127.0.0.3 --memory 1g"));
    let before = call(&rig.servers[0], "GET", "containers?cluster=etl", "");
    let server = store.next_server(&mut rig).serve();
    up(server, "next", 1);
    assert_eq!(call(server, "GET", "containers?cluster=etl", "")["items"][0]["id"], before["items"][0]["id"]);
    assert_eq!(call(server, "GET", "status", "")["ready_instances"], 2);
}

fn a_backup_is_restored_and_the_fleet_destroyed(store: Store) {
    let mut rig = store.serve(with_uploads);
    let (belongings, file) = (Belongings::make(&rig.servers[0]), rig.servers[0].path("all.tar").display().to_string());
    rig.servers[0].run(&["backup", "--full", &file]);
    call(&rig.servers[0], "DELETE", "schedules/leap", "");
    let refusal = rig.servers[0].fail(1, &["restore", &file, "--replace"]);
    assert_contains(&refusal, if store == Store::Sqlite { "is using the data directory" } else { "stop every server" });

    let before = rig.cloud.census();
    let server = store.next_server(&mut rig);
    assert_contains(&server.fail(1, &["restore", &file]), "pass --replace");
    assert_contains(&server.run(&["restore", &file, "--replace"]), "replaced-1");
    assert!(server.path("state/replaced-1/berth.db").exists());
    belongings.check(server.serve());
    assert_eq!(rig.cloud.census(), before);
    // This cloud takes the end of an instance that is in use for an offence.
    let server = &mut rig.servers[usize::from(store == Store::Postgres)];
    ["etl", "vault"].into_iter().for_each(|name| drop(server.run(&["down", name])));
    server.terminate_server();
    assert!(!rig.cloud.census().0.is_empty());

    let server = store.next_server(&mut rig);
    server.run(&words("destroy --yes --settle 200ms"));
    assert_eq!(server.serve().json(&["status"])["clusters"], json!([]));
    assert!(rig.cloud.census().0.is_empty());
}

#[test]
fn a_fleet_moves_to_postgres_and_back_without_disturbing_a_container() {
    let mut rig = Store::Sqlite.serve(with_uploads);
    let (belongings, before, alone) = (Belongings::make(&rig.servers[0]), rig.cloud.census(), with_uploads(&rig));
    let shared = format!("store.url = '{}'\n{alone}", url_at(rig.database.port));
    let [first, second] = &mut rig.servers;
    first.kill_server().configure(&shared);
    second.configure(&shared);
    assert_contains(&first.fail(1, &["serve"]), "berth store move --to postgres");
    assert_contains(&first.run(&words("store move")), "moved-1");
    first.configure(&alone);
    assert_contains(&first.fail(1, &["serve"]), "is in PostgreSQL");

    belongings.check(second.serve());
    assert_contains(&second.fail(1, &words("store move --to sqlite --data-dir other")), "stop every server");
    second.terminate_server().run(&words("store move --to sqlite"));
    first.configure(&shared);
    assert_contains(&first.fail(1, &["serve"]), "has been moved");
    second.configure(&alone);
    belongings.check(second.serve());
    rig.cloud.await_listings();
    assert_eq!(rig.cloud.census(), before);
}

#[test]
fn a_change_of_key_is_no_restore() {
    let mut rig = Rig::serving("");
    up(&rig.servers[0], "etl", 1);
    eventually("the standby", || rig.servers[0].run(&["status"]).contains("up to date").then_some(()));
    rig.servers.iter_mut().rev().for_each(|server| _ = server.terminate_server());
    rig.servers[0].run(&words("store move --to sqlite"));
    rig.database.sql("DROP TABLE berth_fleet, berth_terms, berth_servers, berth_items");
    rig.servers.iter_mut().for_each(|server| server.set_env("BERTH_STORE_KEY", "x".repeat(32)));
    rig.servers[0].run(&words("store move --to postgres"));
    rig.servers.iter_mut().for_each(|server| _ = server.serve());
    assert!(rig.leader() == 0 && !rig.servers[1].run(&["events"]).contains("comes from a backup"));
}

#[test]
fn what_a_release_has_stored_in_postgres_opens_whole() {
    let dumps = releases::all().into_iter().map(|release| release.join("exec-postgres.sql"));
    let dumps = Vec::from_iter(dumps.filter(|dump| dump.exists()));
    assert!(!dumps.is_empty());
    for dump in dumps {
        let Rig { servers: [mut server, _], database, .. } = Rig::new("");
        database.load(&dump);
        releases::install(&server, &dump.with_file_name("exec"), &format!("store.url = '{}'", database.url()));
        std::fs::remove_dir_all(server.path("state")).unwrap();
        releases::assert_as_it_was(server.serve());
    }
}
