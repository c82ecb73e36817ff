//! The event stream.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use berth_tests::ports::own_address;

use super::*;

struct Stream {
    status: u16,
    lines: std::io::Lines<BufReader<TcpStream>>,
}

impl Stream {
    /// HTTP/1.0, so that the body comes without chunks.
    fn open(user: &User, query: &str, headers: &str) -> Self {
        let mut socket = TcpStream::connect(user.sandbox.url().trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(berth_tests::PATIENCE)).unwrap();
        let token = &user.token;
        write!(socket, "GET /v1/events/stream{query} HTTP/1.0\r\nauthorization: Bearer {token}\r\n{headers}\r\n")
            .unwrap();
        let mut lines = BufReader::new(socket).lines();
        let head: Vec<_> = lines.by_ref().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let status = head[0][9..12].parse().unwrap();
        assert_eq!(head.contains(&"content-type: text/event-stream".to_owned()), status == 200, "{head:?}");
        Self { status, lines }
    }
}

impl Iterator for Stream {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let id = self.lines.find_map(|line| Some(line.unwrap().strip_prefix("id: ")?.to_owned()))?;
        let event: Value = self.lines.next()?.unwrap().strip_prefix("data: ").unwrap().parse().unwrap();
        assert_eq!(event["number"].to_string(), id);
        Some(event)
    }
}

fn run_cluster(user: &User, name: &str, spec: Value) {
    user.ok("PUT", &format!("/v1/clusters/{name}"), spec);
    assert_eq!(user.get(&format!("/v1/clusters/{name}?wait=running&timeout=60s"))["state"], "running");
}

fn listed(user: &User, query: &str) -> Vec<Value> {
    user.get(&format!("/v1/events{query}"))["items"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_brings(stream: Stream, events: &[Value]) {
    assert!(!events.is_empty());
    assert_eq!(Vec::from_iter(stream.take(events.len())), events);
}

#[test]
fn a_stream_brings_what_the_list_has_from_now_or_from_a_cursor() {
    let sandbox = serve(SIM);
    let ops = User::new(&sandbox, "ops", &["--role", "admin"]);
    run_cluster(&ops, "early", workers(1));
    let before = listed(&ops, "").len();
    let [from_now, from_beyond, of_one] =
        ["", "?cursor=99999", "?cluster=late"].map(|query| Stream::open(&ops, query, ""));
    run_cluster(&ops, "other", workers(1));
    run_cluster(&ops, "late", workers(1));
    // More than one read's worth.
    (0..300).for_each(|count| drop(ops.ok("PUT", "/v1/clusters/busy", with(workers(0), json!({"priority": count})))));

    let all = listed(&ops, "");
    assert_brings(from_now, &all[before..]);
    assert_brings(from_beyond, &all[before..]);
    assert_brings(of_one, &listed(&ops, "?cluster=late"));
    assert_brings(Stream::open(&ops, "?cursor=0", ""), &all);
    assert_brings(Stream::open(&ops, "?cursor=0", "last-event-id: 3\r\n"), &all[3..]);
    assert_eq!(Stream::open(&ops, "", "last-event-id: three\r\n").status, 400);
}

#[test]
fn a_tenants_stream_has_only_its_own_and_ends_with_its_token_or_the_server() {
    let sandbox = serve(SIM);
    let (red, blue) = (User::of(&sandbox, "rita", "red"), User::of(&sandbox, "bob", "blue"));
    let [of_red, prying, mut of_blue] =
        [(&red, ""), (&red, "?cluster=b"), (&blue, "")].map(|(user, query)| Stream::open(user, query, ""));
    run_cluster(&blue, "b", workers(1));
    run_cluster(&red, "r", workers(1));
    assert_brings(of_red, &listed(&red, ""));

    sandbox.run(&["tokens", "revoke", "rita"]);
    assert_eq!(prying.count(), 0);
    run_cluster(&blue, "later", workers(1));
    assert!(of_blue.any(|event| event["cluster"] == "later"));
    sandbox.run(&["stop"]);
    assert!(of_blue.all(|event| event["tenant"] == "blue"));
}

#[test]
fn streams_that_nobody_reads_count_against_the_limits_and_hold_up_nothing() {
    let sandbox = serve(SIM);
    let (red, ops) = (User::of(&sandbox, "rita", "red"), User::new(&sandbox, "ops", &["--role", "admin"]));
    let open_all = |user| {
        let streams = std::iter::repeat_with(|| Stream::open(user, "?cursor=0", ""));
        Vec::from_iter(streams.take(1000).take_while(|stream| stream.status == 200))
    };
    let (of_red, of_ops) = (open_all(&red), open_all(&ops));
    assert_eq!((of_red.len(), of_ops.len()), (32, 96));
    assert_refused(red.http("GET", "/v1/events/stream", ""), 429, "32 event streams");
    assert_refused(ops.http("GET", "/v1/events/stream", ""), 503, "128 event streams");
    run_cluster(&red, "etl", workers(3));

    drop(of_red);
    eventually("a place", || (Stream::open(&red, "", "").status == 200).then_some(()));
}

#[test]
fn the_command_line_follows_across_a_crash_and_prints_each_event_once() {
    let mut sandbox = sandbox!(SIM);
    sandbox.set_env("BERTH_LISTEN", own_address().to_string());
    sandbox.serve().run(&["up", "first", "--count", "1", "--", "sleep", "600"]);
    let mut follower = sandbox.start(&["events", "--follow", "-o", "json"]);
    follower.await_output("first");
    sandbox.kill_server().serve();
    sandbox.run(&["up", "second", "--count", "1", "--", "sleep", "600"]);

    let all = sandbox.json(&["events"])["items"].as_array().unwrap().clone();
    follower.await_output(&format!("\"number\":{},", all.len()));
    follower.signal(rustix::process::Signal::KILL);
    let printed: Vec<Value> = follower.finish().stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(printed[..all.len()], all);
}
