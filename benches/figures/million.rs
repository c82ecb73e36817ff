//! A million containers on 100,000 instances.

use std::time::Duration;

use crate::peers::Peers;
use crate::requests::PAUSE;
use crate::server::{Client, SIM, Server, workers};
use crate::table::{Times, each_within, goal, race, timed};
use crate::tenants::spread;

const CONTAINERS: u32 = 1_000_000;
const RUNS: usize = 3;

/// What `berth status`, the dashboard's first view and Prometheus ask for, and a page of each long list.
const READS: [&str; 9] = [
    "/v1/status",
    "/v1/clusters",
    "/v1/tenants",
    "/v1/cost",
    "/v1/events?latest=true&limit=100",
    "/metrics",
    "/v1/instances",
    "/v1/containers",
    "/v1/containers?cluster=small-1",
];

#[derive(Default)]
struct Samples {
    running: Vec<Duration>,
    small: Vec<Duration>,
    reads: Vec<Duration>,
    restarts: Vec<Duration>,
    peak_mib: f64,
}

pub fn million(peers: &Peers) {
    let mut samples = Samples::default();
    (0..RUNS).for_each(|_| measure(&mut samples));
    let Samples { running, small, reads, restarts, peak_mib } = samples;
    race("1,000,000 containers on 100,000 instances, to all running", &Times::from_iter(running), 2, peers.placing());
    goal(
        "The same: peak memory, before and after a restart",
        format!("{peak_mib:.0} MiB"),
        "1,024 MiB",
        peak_mib <= 1024.0,
    );
    race("The same: `kill -9` to the next placement", &Times::from_iter(restarts), 6, peers.placing());
    each_within(50, "The same: small requests meanwhile", &Times::from_iter(small));
    each_within(50, "The same: the status, metrics, and a page of each list", &Times::from_iter(reads));
}

fn measure(samples: &mut Samples) {
    let (mut server, clusters) = (Server::start(SIM), spread("bulk", CONTAINERS, "6g"));
    let (mut client, mut probes) = (server.client(), 0);
    let mut probe = |client: &mut Client| {
        probes += 1;
        client.place(&format!("small-{probes}"), &workers(1, "1m"));
    };
    std::thread::scope(|scope| {
        let large = scope.spawn(|| timed(|| server.client().run_all(&clusters)));
        while !large.is_finished() {
            std::thread::sleep(PAUSE);
            samples.small.push(timed(|| probe(&mut client)));
        }
        samples.running.push(large.join().unwrap());
    });
    // The small ones take one more, or a few, since each of the others is full.
    assert!((100_000..100_010).contains(&client.instances()));
    samples.reads.extend(READS.repeat(10).into_iter().map(|path| timed(|| client.read(path))));
    samples.peak_mib = samples.peak_mib.max(server.peak_mib());
    samples.restarts.push(timed(|| {
        server.restart();
        probe(&mut server.client());
    }));
    samples.peak_mib = samples.peak_mib.max(server.peak_mib());
}
