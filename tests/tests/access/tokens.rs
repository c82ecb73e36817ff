//! A token's life.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use berth_tests::ports::own_fleet_ports;

use super::*;

#[test]
fn a_token_is_shown_once_stored_hashed_and_outlasts_a_crash_as_its_revocation_does() {
    let mut sandbox = serve(SIM);
    let [kept, revoked] = ["kept", "revoked"].map(|name| User::of(&sandbox, name, "red").token);
    sandbox.run(&["tokens", "revoke", "revoked"]);
    sandbox.kill_server().serve();

    let status = |token: &str| http("GET", &(sandbox.url() + "/v1/clusters"), token, "").0;
    let (id, secret) = kept.rsplit_once('_').unwrap();
    assert_eq!([&kept, &revoked, &format!("{id}_{}", "0".repeat(64))].map(|token| status(token)), [200, 401, 401]);
    let listed = sandbox.run(&["tokens"]);
    assert!(listed.contains("kept   tenant  red") && !listed.contains("revoked"), "{listed}");
    assert!(is_stored(&sandbox, "berth.db", "kept") && !is_stored(&sandbox, "berth.db", secret));
    for shown in [sandbox.json(&["tokens"]).to_string(), sandbox.run(&["events"]), sandbox.server_log()] {
        assert!(shown.contains("kept") && !shown.contains(secret), "{shown}");
    }

    sandbox.configure(&format!("{SIM}\n[tenants.blue]"));
    sandbox.kill_server().serve();
    assert_refused(User { sandbox: &sandbox, token: kept }.http("GET", "/v1/clusters", ""), 403, "tenant red");
}

#[test]
fn a_token_that_makes_no_sense_is_refused_with_the_cause() {
    let sandbox = serve(&format!("{SIM}\n[tenants.red]"));
    let ops = User::new(&sandbox, "ops", &["--role", "admin"]);
    for (spec, status, cause) in [
        (json!({"name": "ops", "tenant": "red"}), 409, "already a token"),
        (json!({"name": "admin", "role": "admin"}), 409, "already a token"),
        (json!({"name": "a b", "tenant": "red"}), 422, "letters"),
        (json!({"name": "a"}), 422, "name the token's tenant"),
        (json!({"name": "a", "tenant": "rde"}), 422, "[tenants.rde]"),
        (json!({"name": "a", "tenant": "default"}), 422, "another name"),
        (json!({"name": "a", "tenant": "red", "role": "admin"}), 422, "leave the tenant out"),
        (json!({"name": "a", "role": "root"}), 422, "read-only"),
    ] {
        assert_refused(ops.http("POST", "/v1/tokens", spec), status, cause);
    }
    assert_contains(&sandbox.fail(1, &["tokens", "revoke", "admin"]), "BERTH_TOKEN");
    assert_contains(&sandbox.fail(1, &["tokens", "revoke", "a"]), "no token named");
    ops.run(&["tokens", "revoke", "ops"]);
    assert_contains(&ops.finish(1, &["status"]).stderr, "revoked");
}

#[test]
fn a_revocation_ends_the_tokens_logs_waits_and_tunnels_and_nothing_else() {
    let sandbox = serve(&(own_fleet_ports() + PROCESSES));
    let [rita, rudi] = ["rita", "rudi"].map(|name| User::of(&sandbox, name, "red"));
    let group = json!({"name": "db", "count": 1, "ports": ["sql"], "command": ["sh", "-c", "echo up; sleep 600"]});
    rita.ok("PUT", "/v1/clusters/shop", json!({"groups": [group]}));
    let port = rita.get("/v1/clusters/shop?wait=running&timeout=60s")["groups"][0]["endpoint"]["ports"]["sql"].take();
    let inside = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    let tunnel = format!("/v1/containers/{}/ports/sql", rita.list("/v1/containers", "id")[0]);

    let request = |user: &User, path: &str, headers: &str| {
        let mut stream = TcpStream::connect(sandbox.url().trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(berth_tests::PATIENCE)).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {}\r\n{headers}\r\n", user.token)
            .unwrap();
        stream
    };
    let wait = request(&rita, "/v1/clusters/shop?wait=stopped&timeout=1h", "connection: close\r\n");
    let [(ritas, _ritas_end), (rudis, mut rudis_end)] = [&rita, &rudi].map(|user| {
        let mut outside = request(user, &tunnel, "connection: upgrade\r\nupgrade: tcp\r\n");
        let mut status = [0; 12];
        outside.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 101");
        (outside, inside.accept().unwrap().0)
    });
    let mut logs = Background::start(rita.berth(&["logs", "shop", "--follow"]));
    logs.await_output("up");

    sandbox.run(&["tokens", "revoke", "rita"]);
    assert_contains(&logs.finish().expect(1).stderr, "revoked");
    assert_contains(&std::io::read_to_string(wait).unwrap(), "the token has been revoked");
    std::io::read_to_string(ritas).expect("the tunnel ends");
    (&rudis).write_all(b"still").unwrap();
    rudis_end.read_exact(&mut [0; 5]).unwrap();
    assert_eq!(rudi.get("/v1/clusters/shop")["state"], "running");
}
