//! Takeovers, and what PostgreSQL costs. It needs `BERTH_TEST_POSTGRES`.

use std::time::Duration;

use berth_tests::postgres::{KEY, Postgres};
use berth_tests::sandbox;
use berth_tests::sandbox::send_signal;
use rustix::process::Signal;

use crate::peers::Peers;
use crate::server::{SIM, Server, poll, workers};
use crate::table::{RUNS, Times, goal, timed};
use crate::tenants::spread;

fn start(database: &Postgres) -> Server {
    let mut sandbox = sandbox!(format!("store.url = '{}'\n{SIM}{}", database.url(), crate::tenants::configured()));
    sandbox.set_env("BERTH_STORE_KEY", KEY);
    Server::start_in(sandbox)
}

/// Side by side, with a standby that follows meanwhile.
pub fn placement(_: &Peers) {
    let place = |server: &Server| timed(|| server.client().place_all(&spread("bulk", 10_000, "30g")));
    let (mut alone, mut shared) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        alone.push(place(&Server::start(SIM)));
        let database = Postgres::start();
        shared.push(place(&[start(&database), start(&database)][0]));
    }
    let (alone, shared) = (Times::from_iter(alone), Times::from_iter(shared));
    let ratio = shared.median() / alone.median();
    goal(
        "10,000 containers on PostgreSQL, to durable decision",
        format!("{shared}: {ratio:.1} times SQLite's {alone}"),
        "3 times",
        ratio <= 3.0,
    );
}

pub fn takeover(_: &Peers) {
    for (label, containers, memory) in [("10,000", 10_000, "30g"), ("1,000,000", 1_000_000, "6g")] {
        let database = Postgres::start();
        let mut servers = [start(&database), start(&database)];
        servers[0].client().run_all(&spread("bulk", containers, memory));
        for (fault, signal, most) in
            [("kill -9", Signal::KILL, 1.0), ("SIGSTOP", Signal::STOP, 3.0), ("SIGTERM", Signal::TERM, 1.0)]
        {
            let times = Times::from_iter((0..3).map(|_| take_over(&mut servers, signal)));
            let what = format!("{label} containers: {fault} to the standby's next placement");
            goal(&what, times.to_string(), &format!("under {most} s"), times.median() < 1000.0 * most);
        }
    }
}

/// The first leads, before and after.
fn take_over(servers: &mut [Server; 2], signal: Signal) -> Duration {
    let status = |server: &Server| server.client().send("GET", "/v1/status", "").1;
    let shows = |server: &Server, text: &str| String::from_utf8_lossy(&status(server)).matches(text).count();
    poll("the standby to catch up", || shows(&servers[0], "\"lag_commits\":0") == 2);
    assert_eq!(shows(&servers[0], "\"leader\":true"), 1);
    let time = timed(|| {
        send_signal(servers[0].pid(), signal);
        poll("the takeover", || shows(&servers[1], "\"leader\":true") == 1);
        servers[1].client().place("probe", &workers(1, "1m"));
    });
    servers[1].client().remove("probe");
    servers[0].restart();
    servers.swap(0, 1);
    time
}
