//! Clients that are slow, have stalled, or come in crowds.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use berth_tests::PATIENCE;
use berth_tests::ports::own_fleet_ports;
use berth_tests::tunnel::Tunnel;
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use super::*;

/// So the server keeps 100 connections, and 90 requests.
const FILES: u64 = 200;

fn serve_with_few_files(sandbox: &mut Sandbox) {
    let mut command = sandbox.command("prlimit");
    command.arg(format!("--nofile={FILES}")).arg(env!("CARGO_BIN_EXE_berth-under-test"));
    command.args(["serve", "--config", "berth.toml"]);
    sandbox.serve_with(command);
}

fn send(sandbox: &Sandbox, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(sandbox.url().split_once("://").unwrap().1).unwrap();
    stream.set_read_timeout(Some(2 * PATIENCE)).unwrap();
    stream.write_all(bytes.as_ref()).unwrap();
    stream
}

fn head(sandbox: &Sandbox, request: &str, more: &str) -> String {
    let token = fs::read_to_string(sandbox.path("state/token")).unwrap();
    format!("{request} HTTP/1.1\r\nAuthorization: Bearer {}\r\n{more}\r\n", token.trim())
}

#[track_caller]
fn read_until(stream: &mut TcpStream, part: &str) {
    let (mut text, mut buffer) = (String::new(), [0; 4096]);
    while !text.contains(part) {
        let length = stream.read(&mut buffer).unwrap();
        assert!(length > 0, "it closed without {part:?}, after: {text}");
        text += &String::from_utf8_lossy(&buffer[..length]);
    }
}

/// Sends a byte now and then, until the server hangs up.
fn trickle(mut stream: TcpStream) -> String {
    stream.set_read_timeout(Some(Duration::from_millis(500))).unwrap();
    let mut answer = Vec::new();
    eventually("the server to hang up", || {
        let is_open =
            stream.read_to_end(&mut answer).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock);
        (!is_open || stream.write_all(b" ").is_err()).then_some(())
    });
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn stalled_clients_are_cut_off_while_polls_streams_and_tunnels_outlast_them() {
    let mut sandbox = sandbox!(own_fleet_ports());
    let group = "name = 'db', count = 1, resources.memory = '64m', ports = ['sql'], command = ['sleep', '600']";
    sandbox.write("shop.toml", &format!("groups = [{{ {group} }}]"));
    let cluster = sandbox.serve().json(&["up", "shop", "-f", "shop.toml"]);
    let inside = TcpListener::bind(format!("127.0.0.1:{}", cluster["groups"][0]["endpoint"]["ports"]["sql"])).unwrap();
    let tunnel = Tunnel::open(&sandbox, &["shop"]);
    let (mut outside, mut inside) = (TcpStream::connect(&tunnel.url).unwrap(), inside.accept().unwrap().0);
    let mut poll = send(&sandbox, head(&sandbox, "GET /v1/clusters/shop?wait=stopped&timeout=5m", ""));
    let mut events = send(&sandbox, head(&sandbox, "GET /v1/events/stream", ""));

    let slow_body = send(&sandbox, head(&sandbox, "PUT /v1/clusters/slow", "Content-Length: 9999\r\n"));
    let (silent, slow_head) = (send(&sandbox, ""), send(&sandbox, "GET /healthz HTTP/1.1\r\nSlow: "));
    // It asks for far more than the buffers hold, and reads none of it.
    let mut deaf = send(&sandbox, "");
    deaf.set_write_timeout(Some(2 * PATIENCE)).unwrap();
    let question = head(&sandbox, &format!("GET /{}", "x".repeat(30_000)), "");
    let deaf = std::thread::spawn(move || (0..).find_map(|_: u64| deaf.write_all(question.as_bytes()).err()).unwrap());
    let slow_body = std::thread::spawn(|| trickle(slow_body));

    assert_eq!((trickle(slow_head), std::io::read_to_string(silent).unwrap()), (String::new(), String::new()));
    assert_contains(&slow_body.join().unwrap(), "the body did not arrive within 30 s");
    assert_ne!(deaf.join().unwrap().kind(), std::io::ErrorKind::WouldBlock);

    outside.write_all(b"still here").unwrap();
    read_until(&mut inside, "still here");
    sandbox.run(&["down", "shop"]);
    read_until(&mut poll, r#""state":"stopped""#);
    read_until(&mut events, "cluster-stopped");
}

#[test]
fn a_crowd_without_tokens_locks_nobody_out() {
    let tls = berth_tests::workspace_root().join("tests/fixtures/tls");
    let tls = format!("tls = {{ cert_file = {:?}, key_file = {:?} }}", tls.join("server.pem"), tls.join("server.key"));
    let plain: &[&[u8]] = &[b"", b"GET /healthz HT", b"GET /healthz HTTP/1.1\r\n\r\n"];
    for (more, openings) in [("", plain), (&tls, &[&b""[..], &[22, 3, 1], b"GET /"])] {
        let (mut sandbox, cloud) = with_cloud(more);
        serve_with_few_files(&mut sandbox);
        sandbox.run(&["up", "a"]);
        let mut follower = sandbox.start(&["events", "--follow"]);
        follower.await_output("cluster a is running");

        let _crowd: Vec<_> =
            openings.iter().cycle().take(2 * FILES as usize).map(|bytes| send(&sandbox, bytes)).collect();
        let open = fs::read_dir(format!("/proc/{}/fd", sandbox.server_pid())).unwrap().count();
        assert!(open < 150, "the server has {open} files open");
        sandbox.run(&["up", "b", "--count", "3"]);
        follower.await_output("cluster b is running");
        assert_eq!(cloud.running("b").len(), 3);
    }
}

#[test]
fn past_the_most_requests_comes_a_refusal_and_then_a_recovery() {
    let (mut sandbox, _cloud) = with_cloud("");
    serve_with_few_files(&mut sandbox);
    up(&sandbox, "a", 1);
    let poll = head(&sandbox, "GET /v1/clusters/a?wait=stopped&timeout=5m", "");
    let mut polls: Vec<_> = (0..89).map(|_| send(&sandbox, &poll)).collect();
    let health = || sandbox.http("GET", "/healthz", "");
    assert_eq!(health().0, 200);
    let refusal = eventually("a refusal", || {
        polls.push(send(&sandbox, &poll));
        Some(health()).filter(|answer| answer.0 == 503)
    });
    assert_contains(&refusal.1.to_string(), "90 requests are under way");
    drop(polls);
    eventually("room", || (health().0 == 200).then_some(()));
    read_until(&mut send(&sandbox, format!("GET /healthz HTTP/1.1\r\nLarge: {}", "x".repeat(64 << 10))), "431");
}

#[test]
fn with_no_descriptors_left_idle_connections_make_way() {
    let (mut sandbox, _cloud) = with_cloud("");
    up(sandbox.serve(), "a", 1);
    let few = Rlimit { current: Some(60), maximum: Some(60) };
    prlimit(Pid::from_raw(sandbox.server_pid() as i32), Resource::Nofile, few).unwrap();
    // These would be kept for two minutes.
    let _crowd: Vec<_> = (0..100)
        .map(|_| {
            let mut stream = send(&sandbox, "GET /healthz HTTP/1.1\r\n\r\n");
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            read_until(&mut stream, "200 OK");
            stream
        })
        .collect();
    up(&sandbox, "b", 3);
}
