//! Kills, suspensions, cut connections and crashes of the database, while clients make changes through both servers.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use berth_tests::webhook::Webhook;
use berth_tests::{eventually, within};
use fastrand::Rng;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::{Rig, call, up, workers};
use crate::wire::State;

const CLIENTS: u64 = 3;
const MAX_INSTANCES: usize = 30;
const TASKS: usize = 3;
const SCHEDULES: usize = 10;
const FAULTS: [&str; 5] = ["kill -9", "SIGSTOP", "cut connection", "silent connection", "database crash"];

struct Servers {
    addresses: [String; 2],
    token: String,
    is_over: AtomicBool,
}

#[derive(Default)]
struct Diary {
    stopped: Vec<String>,
    /// Those that had to be asked for more than once, so that a request may yet arrive.
    doubtful: Vec<String>,
    running: VecDeque<(String, u64)>,
    jobs: Vec<String>,
    acknowledged: usize,
    unanswered: usize,
}

impl Servers {
    fn ask(&self, server: usize, method: &str, path: &str, body: &str) -> Option<(u16, Value)> {
        let mut stream = TcpStream::connect(&self.addresses[server]).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(5))).unwrap();
        let head = format!("Authorization: Bearer {}\r\nContent-Length: {}", self.token, body.len());
        stream.write_all(format!("{method} /v1/{path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes()).ok()?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).ok()?;
        let (head, body) = answer.split_once("\r\n\r\n")?;
        Some((head[9..12].parse().unwrap(), serde_json::from_str(body).ok()?)).filter(|(status, _)| *status != 503)
    }

    fn keep_asking(&self, client: u64, mut random: Rng) -> Diary {
        let mut diary = Diary::default();
        for round in (0..).take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            let (name, before, mut choice) = (format!("w{client}-{round}"), diary.unanswered, random.fork());
            let mut insist = |method, path: &str, body: &str| {
                let (status, answer) = eventually("an answer", || {
                    let answer = self.ask(choice.usize(..2), method, path, body);
                    diary.unanswered += usize::from(answer.is_none());
                    answer
                });
                assert_eq!(status, 200, "{method} {path}: {answer}");
                answer
            };
            if random.u8(..5) == 0 {
                insist(
                    "POST",
                    "jobs",
                    &json!({"name": name, "tasks": TASKS, "retries": 0, "command": ["true"]}).to_string(),
                );
                diary.jobs.push(name);
            } else if diary.running.len() > 2 {
                // One that was lost would not be found.
                let (name, _) = diary.running.pop_front().unwrap();
                insist("DELETE", &format!("clusters/{name}"), "");
                diary.stopped.push(name);
            } else {
                let count = random.u64(1..4);
                insist("PUT", &format!("clusters/{name}"), &workers(count));
                diary.doubtful.extend((diary.unanswered > before).then(|| name.clone()));
                diary.running.push_back((name, count));
            }
            diary.acknowledged += 1;
            sleep(Duration::from_millis(random.u64(..100)));
        }
        diary
    }
}

/// Returns how long it took until another server led, or the database had one again.
fn afflict(rig: &mut Rig, fault: usize, random: &mut Rng) -> Duration {
    let (leader, began) = (rig.leader(), Instant::now());
    match fault {
        0 => _ = rig.servers[leader].kill_server(),
        1 => rig.signal(leader, Signal::STOP),
        2 => rig.wires[leader].set(State::Cut),
        3 => rig.wires[leader].set(State::Silent),
        _ => {
            rig.database.crash();
            rig.database.resume();
            rig.leader();
            return began.elapsed();
        }
    }
    rig.await_leader(1 - leader);
    let took = began.elapsed();
    sleep(Duration::from_millis(random.u64(..500)));
    match fault {
        0 => _ = rig.servers[leader].serve(),
        1 => rig.signal(leader, Signal::CONT),
        _ => rig.wires[leader].set(State::Sound),
    }
    took
}

#[test]
fn faults_under_load_lose_nothing_acknowledged_and_double_nothing() {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (seed, rounds, webhook) = (number("BERTH_SEED", 1), number("BERTH_ROUNDS", 15), Webhook::start());
    let mut rig = Rig::serving(&format!(
        "fleet.max_instances = {MAX_INSTANCES}\nfleet.release_idle_after = '20ms'\nfleet.missing_grace = '5s'\nwebhooks = [{{ url = '{}' }}]",
        webhook.url
    ));
    up(&rig.servers[0], "steady", 5);
    for index in 0..SCHEDULES {
        let schedule = json!({"cron": "* * * * *", "job": {"command": ["tick", index.to_string()]}});
        call(&rig.servers[0], "PUT", &format!("schedules/s{index}"), &schedule.to_string());
    }
    let (steady, addresses) =
        (rig.cloud.running("steady"), rig.servers.each_ref().map(|server| server.url().replace("http://", "")));
    let servers = &Servers { addresses, token: rig.servers[0].token(), is_over: false.into() };

    let (mut random, mut times) = (Rng::with_seed(seed as u64), BTreeMap::<_, Vec<_>>::new());
    let diaries: Vec<Diary> = thread::scope(|scope| {
        let start = |(client, random)| scope.spawn(move || servers.keep_asking(client, random));
        let clients: Vec<_> = (0..CLIENTS).map(|client| (client, random.fork())).map(start).collect();
        let afflicted = scope.spawn(|| {
            let began = Instant::now();
            // At least one slot must fall among them.
            for round in (0..).take_while(|round| *round < rounds || began.elapsed().as_secs() < 62) {
                let fault = if round < FAULTS.len() { round } else { random.usize(..FAULTS.len()) };
                sleep(Duration::from_millis(random.u64(200..800)));
                times.entry(FAULTS[fault]).or_default().push(afflict(&mut rig, fault, &mut random));
            }
        });
        let afflicted = afflicted.join();
        servers.is_over.store(true, Ordering::Relaxed);
        afflicted.unwrap();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });

    let (server, cloud) = (&rig.servers[rig.leader()], &rig.cloud);
    (0..SCHEDULES).for_each(|index| drop(call(server, "DELETE", &format!("schedules/s{index}"), "")));
    for diary in &diaries {
        for name in diary.stopped.iter().filter(|name| !diary.doubtful.contains(name)) {
            let (status, cluster) = server.http("GET", &format!("/v1/clusters/{name}?wait=stopped&timeout=60s"), "");
            assert!(status == 404 || cluster["state"] == "stopped", "{cluster}");
        }
        for (name, count) in &diary.running {
            eventually(&format!("{count} of {name}"), || (cloud.running(name).len() as u64 == *count).then_some(()));
        }
        for name in diary.running.iter().map(|(name, _)| name).chain(&diary.doubtful) {
            server.http("DELETE", &format!("/v1/clusters/{name}"), "");
        }
    }
    let jobs: Vec<_> = diaries.iter().flat_map(|diary| &diary.jobs).collect();
    for name in &jobs {
        assert_eq!(
            call(server, "GET", &format!("jobs/{name}?wait=ended&timeout=60s"), "")["state"],
            "succeeded",
            "{name}"
        );
    }
    let told = within(Duration::from_secs(120), "a message for each job", || {
        let told = webhook.taken();
        let names: BTreeSet<_> = told.iter().filter_map(|message| message["name"].as_str()).collect();
        jobs.iter().all(|name| names.contains(name.as_str())).then(|| told.clone())
    });
    assert_eq!(cloud.running("steady"), steady);

    // An instance or a container that the journal had lost would stay for ever.
    call(server, "DELETE", "clusters/steady", "");
    eventually("an empty cloud", || cloud.books().instances.is_empty().then_some(()));
    let books = cloud.books();
    assert!(books.most_at_once <= MAX_INSTANCES);
    assert!(books.tasks.len() >= jobs.len() * TASKS && books.tasks.values().all(|starts| *starts == 1));
    let minutes = BTreeSet::from_iter(books.slots.keys().map(|(_, slot)| slot)).len();
    // The first and the last may fall while the schedules are being made or removed.
    assert!(
        books.slots.len() >= SCHEDULES * minutes.saturating_sub(2).max(1)
            && books.slots.values().all(|starts| *starts == 1)
    );
    // Only the message that is on its way when a leader fails can come again.
    let (faults, repeats) = (
        times.values().flatten().count(),
        told.len() - BTreeSet::from_iter(told.iter().map(|message| message["id"].as_u64())).len(),
    );
    assert!(repeats <= faults);

    let sum = |count: fn(&Diary) -> usize| diaries.iter().map(count).sum::<usize>();
    let (acknowledged, unanswered) = (sum(|diary| diary.acknowledged), sum(|diary| diary.unanswered));
    println!(
        "seed {seed}, {faults} faults: {acknowledged} changes, {unanswered} tries cut off, {} jobs, {} slots, {} instances, \
         {} containers, {} late places, {repeats} of {} messages repeated",
        jobs.len(),
        books.slots.len(),
        books.launched,
        books.started,
        books.late_places,
        told.len()
    );
    for (fault, mut times) in times {
        times.sort();
        println!(
            "{fault}: {} times, {:.2?} until a leader answered, {:.2?} at worst",
            times.len(),
            times[times.len() / 2],
            times[times.len() - 1]
        );
    }
    assert!(
        acknowledged > faults && unanswered > faults / 5 && books.launched > MAX_INSTANCES,
        "there was too little load"
    );
}
