//! The API over TLS. The certificates in `tests/fixtures/tls` are for these tests alone.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use berth_tests::ports::own_fleet_ports;
use berth_tests::tunnel::Tunnel;

use super::*;

fn fixture(name: &str) -> String {
    berth_tests::workspace_root().join("tests/fixtures/tls").join(name).to_str().unwrap().to_owned()
}

fn identity(certificate: &str, key: &str) -> String {
    format!("tls = {{ cert_file = {:?}, key_file = {:?} }}\n", fixture(certificate), fixture(key))
}

#[test]
fn a_client_trusts_only_a_listed_certificate_or_one_issued_for_the_name() {
    for (name, trusted, other) in
        [("server", "ca.pem", "self-signed.pem"), ("self-signed", "self-signed.pem", "ca.pem")]
    {
        let sandbox = serve(&(identity(&format!("{name}.pem"), &format!("{name}.key")) + SIM));
        let rita = User::of(&sandbox, "rita", "red");
        let by_name = sandbox.url().replace("127.0.0.1", "localhost");
        let status =
            |code, url: &str, file| rita.finish(code, &["status", "--server", url, "--ca-file", &fixture(file)]);
        assert_contains(&status(0, &by_name, trusted).stdout, "Server https://localhost");
        assert_contains(&status(1, &by_name, other).stderr, "--ca-file");
        assert_contains(&status(1, &by_name.replace("https", "http"), trusted).stderr, "start its URL with https://");
        if name == "server" {
            assert_contains(&status(1, &sandbox.url(), trusted).stderr, "not valid for name");
        }
    }
}

#[test]
fn logs_and_tunnels_work_while_other_handshakes_stall() {
    let sandbox = serve(&(identity("server.pem", "server.key") + &own_fleet_ports()));
    let stall = |_| {
        let mut stream = TcpStream::connect(sandbox.url().trim_start_matches("https://")).unwrap();
        stream.write_all(&[22, 3, 1]).unwrap();
        stream
    };
    // More than the server keeps.
    let _stalled: Vec<_> = (0..300).map(stall).collect();

    let group = "name = 'db', count = 1, resources.memory = '64m', ports = ['sql'], command = ['sh', '-c', 'echo up; sleep 600']";
    sandbox.write("shop.toml", &format!("groups = [{{ {group} }}]"));
    let cluster = sandbox.json(&["up", "shop", "-f", "shop.toml"]);
    sandbox.start(&["logs", "shop", "--follow"]).await_output("up");

    let inside = TcpListener::bind(format!("127.0.0.1:{}", cluster["groups"][0]["endpoint"]["ports"]["sql"])).unwrap();
    let tunnel = Tunnel::open(&sandbox, &["shop"]);
    let mut client = TcpStream::connect(&tunnel.url).unwrap();
    client.write_all(b"ping").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let (mut server, mut heard) = (inside.accept().unwrap().0, String::new());
    server.read_to_string(&mut heard).unwrap();
    server.write_all(heard.repeat(10_000).as_bytes()).unwrap();
    drop(server);
    assert_eq!(std::io::read_to_string(client).unwrap(), "ping".repeat(10_000));
}

#[test]
fn a_server_does_not_start_with_a_bad_identity() {
    for (certificate, key, cause) in [
        ("server.pem", "self-signed.key", "must hold the key"),
        ("server.key", "server.key", "holds no certificate"),
        ("server.pem", "missing.key", "tls.key_file"),
    ] {
        assert_contains(&sandbox!(identity(certificate, key)).fail(1, &["serve"]), cause);
    }
    let flags = ["serve", "--tls-cert-file", &fixture("server.pem"), "--tls-key-file", "flagged.key"];
    assert_contains(&sandbox!(identity("server.pem", "server.key")).fail(1, &flags), "flagged.key");
}
