//! Small requests: alone, in crowds, and while the server is busy with others.

use std::sync::mpsc;
use std::time::Duration;

use berth_host::internals::engine::{SqliteStore, Store, Writes};
use serde_json::{Value, json};

use crate::peers::Peers;
use crate::scale::CONTAINERS;
use crate::server::{Client, SIM, Server, workers};
use crate::table::{RUNS, Times, each_within, fact, goal, timed};
use crate::tenants::spread;

const SAMPLES: usize = 200;
pub const PAUSE: Duration = Duration::from_millis(5);
const INSTANCE_MIB: u32 = 60 << 10;
const CLIENTS: u32 = 64;
const REQUESTS_EACH: u32 = 200;

/// Times one container's placement, and then takes it away again.
fn probe(client: &mut Client, memory: &str) -> Duration {
    std::thread::sleep(PAUSE);
    let time = timed(|| client.place("probe", &workers(1, memory)));
    client.remove("probe");
    time
}

pub fn one_more(peers: &Peers) {
    let servers = [Server::start(SIM), Server::start(SIM)];
    let [mut small, mut large] = servers.each_ref().map(Server::client);
    small.run_all(&spread("bulk", 199, "30g"));
    large.run_all(&spread("bulk", CONTAINERS - 1, "30g"));
    let mut store = SqliteStore::open(&servers[0].sandbox.path("bare.db")).unwrap();
    let mut commit = |number: usize| {
        let writes = Writes { records: vec![("key".to_owned(), Some(vec![number as u8; 100]))], ..Writes::default() };
        std::thread::sleep(PAUSE);
        timed(|| store.commit(0, &writes).unwrap())
    };
    // In turns, so that the disk's moods fall on all three alike.
    let samples: Vec<_> =
        (0..SAMPLES).map(|n| [commit(n), probe(&mut small, "30g"), probe(&mut large, "30g")]).collect();
    let [commit, small, large]: [Times; 3] = [0, 1, 2].map(|kind| samples.iter().map(|sample| sample[kind]).collect());

    fact("One bare durable commit", &commit);
    fact("One more container, at 100 instances", &small);
    let measured = format!("{large}{}", peers.aside("ms", |peer| peer.one_more_ms));
    goal("The same, at 5,000", measured, "one commit plus 1 ms", large.median() <= commit.median() + 1.0);
    let ratio = large.median() / small.median();
    goal("The same, against 100", format!("{ratio:.2} times"), "no slower, with 10% for noise", ratio <= 1.1);
}

pub fn many_clients(_: &Peers) {
    let spec = workers(1, "2g");
    let times = Times::of(|| {
        let server = Server::start(SIM);
        let clients: Vec<_> = (0..CLIENTS).map(|_| server.client()).collect();
        let create = |(number, mut client): (usize, Client)| {
            (0..REQUESTS_EACH).for_each(|request| client.place(&format!("c{number}-{request}"), &spec));
        };
        timed(|| {
            std::thread::scope(|scope| {
                clients.into_iter().enumerate().for_each(|each| _ = scope.spawn(|| create(each)))
            })
        })
    });
    let [rate, bare] = [times, Times::of(bare_group_commits)]
        .map(|times| f64::from(CLIENTS * REQUESTS_EACH) * 1000.0 / times.median());
    fact("Bare group commits of 64 threads' records, with no server", format!("{bare:.0} a second"));
    let holds = rate >= 10_000.0 || 2.0 * rate >= bare;
    goal("64 clients, each creating small clusters", format!("{rate:.0} a second"), "10,000, or half of that", holds);
}

/// Each thread has a cluster's and a container's record stored, and waits. Those that wait together share a commit.
fn bare_group_commits() -> Duration {
    let folder = tempfile::tempdir().unwrap();
    let mut store = SqliteStore::open(&folder.path().join("bare.db")).unwrap();
    let (queue, waiting) = mpsc::channel();
    timed(|| {
        std::thread::scope(|scope| {
            for (number, queue) in std::iter::repeat_n(queue, CLIENTS as usize).enumerate() {
                scope.spawn(move || {
                    let (stored, is_stored) = mpsc::channel();
                    for request in 0..REQUESTS_EACH {
                        let record = |kind| (format!("{kind}/c{number}-{request}"), Some(vec![0; 300]));
                        queue.send((["cluster", "container"].map(record), stored.clone())).unwrap();
                        is_stored.recv().unwrap()
                    }
                });
            }
            while let Ok(first) = waiting.recv() {
                let (records, threads): (Vec<_>, Vec<_>) = [first].into_iter().chain(waiting.try_iter()).unzip();
                store.commit(0, &Writes { records: records.concat(), ..Writes::default() }).unwrap();
                threads.iter().for_each(|stored| stored.send(()).unwrap());
            }
        })
    })
}

pub fn during_a_plan(_: &Peers) {
    let (hard, many) = (vec![("large".to_owned(), triplets(167))], spread("large", 10 * CONTAINERS, "30g"));
    for (what, clusters) in [("a hard search", hard), ("100,000 containers", many)] {
        let (mut samples, mut lengths) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            let server = Server::start(SIM);
            let mut client = server.client();
            std::thread::scope(|scope| {
                let large = scope.spawn(|| timed(|| server.client().run_all(&clusters)));
                while !large.is_finished() {
                    std::thread::sleep(PAUSE);
                    samples.push(timed(|| client.place(&format!("small-{}", samples.len()), &workers(1, "1g"))));
                }
                lengths.push(large.join().unwrap());
            });
        }
        let length = Times::from_iter(lengths).median();
        each_within(100, &format!("Small requests during {what}, of {length:.0} ms"), &samples.into_iter().collect());
    }
}

/// Sizes that fill each instance exactly in threes, which greedy packing misses and a search takes long to find.
fn triplets(instances: u32) -> Value {
    let mut random = fastrand::Rng::with_seed(1);
    let sizes = (0..instances).flat_map(|_| {
        let first = random.u32(INSTANCE_MIB * 38 / 100..INSTANCE_MIB * 49 / 100);
        let second = random.u32(INSTANCE_MIB / 4..(INSTANCE_MIB - first) / 2);
        [first, second, INSTANCE_MIB - first - second]
    });
    let group = |(at, size)| json!({"name": format!("g{at}"), "count": 1, "resources": {"memory": format!("{size}m")}});
    json!({"groups": sizes.enumerate().map(group).collect::<Vec<_>>()})
}

pub fn behind_a_queue(_: &Peers) {
    let server = Server::start(&format!("{SIM}\nfleet.max_instances = 100"));
    let mut client = server.client();
    client.run_all(&spread("bulk", 100, "50g"));
    for number in 0..1000 {
        let cluster = client.put(&format!("queued-{number}"), &workers(2, &format!("{}m", 20_000 + number)));
        assert_eq!(cluster["state"], "queued");
    }
    let times = (0..SAMPLES).map(|_| probe(&mut client, "1g")).collect();
    each_within(100, "Small requests behind 1,000 that cannot fit", &times);
}
