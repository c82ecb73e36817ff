//! One large cluster: placing it, holding it, and coming back to it.

use std::time::{Duration, Instant};

use berth_tests::{sandbox, workspace_root};
use serde_json::{Value, json};

use crate::peers::Peers;
use crate::server::{SIM, Server, workers};
use crate::table::{RUNS, Times, fact, goal, race, timed};
use crate::tenants::{self, spread};

pub const CONTAINERS: u32 = 10_000;

/// Two rounds of the default `reconcile_every`.
const IDLE_TIME: Duration = Duration::from_secs(20);

struct Run {
    decided: Duration,
    running: Duration,
    peak_mib: f64,
}

/// Two containers to an instance.
fn fill(server: &Server, containers: u32) -> Run {
    fill_with(server, containers, &spread("bulk", containers, "30g"))
}

fn fill_with(server: &Server, containers: u32, clusters: &[(String, Value)]) -> Run {
    let (mut client, began) = (server.client(), Instant::now());
    client.place_all(clusters);
    let decided = began.elapsed();
    clusters.iter().for_each(|(name, _)| client.wait(name, "running"));
    let run = Run { decided, running: began.elapsed(), peak_mib: server.peak_mib() };
    assert_eq!(client.instances(), u64::from(containers.div_ceil(2)));
    run
}

/// Until all are decided, until all run, and the most memory of any run.
fn fill_repeatedly(containers: u32) -> (Times, Times, f64) {
    // The first start compiles the component.
    drop(Server::start(SIM));
    let runs: Vec<_> = (0..RUNS).map(|_| fill(&Server::start(SIM), containers)).collect();
    let peak_mib = runs.iter().map(|run| run.peak_mib).fold(0.0, f64::max);
    (runs.iter().map(|run| run.decided).collect(), runs.iter().map(|run| run.running).collect(), peak_mib)
}

pub fn place(peers: &Peers) {
    let ((decided, running, _), peer) = (fill_repeatedly(CONTAINERS), peers.placing());
    race("10,000 containers on 5,000 instances: request to durable decision", &decided, 500, peer);
    race("The same, to all running", &running, 150, peer);
}

/// One request after the other, each of which waits for its own commit.
pub fn place_for_tenants(peers: &Peers) {
    const TENANTS: u32 = 100;
    let (config, clusters) =
        (tenants::with_at_least(SIM, TENANTS), tenants::spread_over(TENANTS, "bulk", CONTAINERS, "30g"));
    let times = Times::of(|| fill_with(&Server::start(&config), CONTAINERS, &clusters).decided);
    race("10,000 containers as 100 tenants' requests, to durable decision", &times, 150, peers.placing());
}

pub fn restart(peers: &Peers) {
    let mut server = Server::start(SIM);
    fill(&server, CONTAINERS - 1);
    let times = Times::of(|| {
        let time = timed(|| {
            server.restart();
            server.client().place("probe", &workers(1, "30g"));
        });
        server.client().remove("probe");
        time
    });
    race("`kill -9` to the next placement", &times, 10, peers.best(|peer| Some(peer.restart_s)));
}

pub fn footprint(peers: &Peers) {
    // With no cache, as on a new machine, so that compiling the component counts.
    let mut sandbox = sandbox!("");
    sandbox.set_env("XDG_CACHE_HOME", sandbox.path("cache"));
    sandbox.write("berth.toml", &format!("data_dir = 'state'\n{SIM}{}", tenants::configured()));
    let server = Server::start_in(sandbox);
    fill(&server, CONTAINERS);
    let (idle, peak) = (idle_percent(&server), server.peak_mib());

    let measured = format!("{peak:.0} MiB{}", peers.aside("MiB", |peer| Some(peer.peak_mib)));
    goal("Peak memory, from a first start", measured, "under 100 MiB", peak < 100.0);
    goal("Idle CPU", format!("{idle:.1}% of a core"), "under 2%", idle < 2.0);
}

/// The plugin's own time is not counted. Containers with limits are measured most often.
pub fn measuring(_: &Peers) {
    let plugin = json!(workspace_root().join("benches/figures/measuring_plugin.py"));
    let config = format!(
        "provider = {{ kind = 'exec', command = ['python3', {plugin}] }}
        instance_types = [{{ name = 't', resources.memory = '60g' }}]"
    );
    for (class, limit) in [("guaranteed", "30g"), ("burstable", "40g")] {
        let (server, mut clusters) = (Server::start(&config), spread("bulk", CONTAINERS, "30g"));
        clusters.iter_mut().for_each(|(_, spec)| spec["groups"][0]["limits"] = json!({"memory": limit}));
        server.client().run_all(&clusters);
        let (what, idle) = (format!("Idle CPU, measuring {class} containers through a plugin"), idle_percent(&server));
        goal(&what, format!("{idle:.1}% of a core"), "under 2%", idle < 2.0);
    }
}

fn idle_percent(server: &Server) -> f64 {
    let before = server.cpu_seconds();
    std::thread::sleep(IDLE_TIME);
    100.0 * (server.cpu_seconds() - before) / IDLE_TIME.as_secs_f64()
}

pub fn tenfold(_: &Peers) {
    let (small, large) = (fill_repeatedly(CONTAINERS), fill_repeatedly(10 * CONTAINERS));
    for (what, small, large) in [("to durable decision", small.0, large.0), ("to all running", small.1, large.1)] {
        let ratio = large.median() / small.median();
        goal(&format!("100,000 containers: {what}"), format!("{large}: {ratio:.1} times"), "15 times", ratio <= 15.0);
    }
    let (peak, ratio) = (large.2, large.2 / small.2);
    fact("10,000 containers: peak memory, with the component in the cache", format!("{:.0} MiB", small.2));
    goal("100,000 containers: the same", format!("{peak:.0} MiB: {ratio:.1} times"), "10 times", ratio <= 10.0);
}
