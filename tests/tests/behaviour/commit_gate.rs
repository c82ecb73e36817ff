//! Nothing leaves the kernel unless it is stored, and a faulty guest takes down no more than it must.

use std::time::Duration;

use berth_host::Unanswered;
use berth_host::internals::engine::{EMBEDDED_COMPONENT, Limits, Program, Request, Store, Writes};
use berth_tests::cache_dir;
use berth_tests::sandbox::assert_contains;
use berth_tests::world::{DiskMode, Fate, MINUTE, World, sized, spec, workers};
use serde_json::{Value, json};

type Ticket = berth_host::internals::engine::Ticket<Result<(), berth_host::internals::contract::Refusal>>;

fn apply(name: &str, body: Value) -> (Request, Ticket) {
    let spec = spec(name, body);
    Request::write(move |session| session.apply(&spec, false))
}

fn with_memory_cap(mebibytes: usize) -> World {
    let mut world = World::default();
    let limits = Limits { memory_bytes: mebibytes << 20, ..Limits::default() };
    world.program = Program::compile(EMBEDDED_COMPONENT, limits, Some(&cache_dir())).unwrap();
    world.restart();
    world
}

#[test]
fn a_failed_commit_releases_nothing_while_reads_go_on_and_writes_come_back() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    world.disk.set_mode(DiskMode::Full);
    let (write, mut write_ticket) = apply("b", workers(2));
    let (read, mut read_ticket) = Request::read(|session| session.list_clusters(None, None, 9));
    world.calls.clear();
    world.step(vec![write, read]);

    let Err(Unanswered::Unavailable(cause)) = write_ticket.try_recv().unwrap() else { panic!("it was answered") };
    assert_contains(&cause, "the disk is full");
    assert_eq!((read_ticket.try_recv().unwrap().unwrap().len(), world.calls.len()), (1, 0));

    world.disk.set_mode(DiskMode::Healthy);
    world.run_for(MINUTE);
    world.up_and_running("b", 2);
    assert_eq!(world.cloud.launched(), 2);
}

#[test]
fn of_a_batch_that_traps_only_the_request_at_fault_fails() {
    let mut world = with_memory_cap(8);
    let huge = json!({"groups": [{"name": "worker", "count": 1, "command": ["x".repeat(9 << 20)]}]});
    let batch = [apply("before", workers(1)), apply("huge", huge), apply("after", workers(1))];
    let (requests, tickets): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    world.step(requests);

    let replies: Vec<_> = tickets.into_iter().map(|mut ticket| ticket.try_recv().unwrap()).collect();
    assert!(matches!(replies[..], [Ok(Ok(())), Err(Unanswered::Trapped(_)), Ok(Ok(()))]), "{replies:?}");
    world.wait("before", "running");
    world.wait("after", "running");
    assert_eq!((world.clusters().len(), world.cloud.launched()), (2, 1));
}

#[test]
fn a_trap_that_no_request_caused_pauses_writes_for_ever_longer() {
    let mut world = with_memory_cap(8);
    world.up_and_running("a", 1);
    // Every listing is now too large for the guest.
    let flood = berth_host::internals::contract::LaunchRequest::new(
        "x".repeat(1 << 20),
        berth_tests::world::OWNER,
        "standard",
        9,
    );
    world.cloud.launch(world.now, &flood).unwrap();
    world.run_for(2 * MINUTE);

    let mut attempts = world.times_of("list_instances");
    attempts.dedup();
    let pauses: Vec<_> = attempts[1..].windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(pauses, [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
    let (request, mut ticket) = apply("b", workers(1));
    world.step(vec![request]);
    assert!(matches!(ticket.try_recv().unwrap(), Err(Unanswered::Unavailable(_))));
    assert_eq!(world.cluster("a").state, "running");

    world.fates.insert("list_instances", Fate::hanging());
    world.run_for(MINUTE);
    world.put("b", sized(1, "1g"));
    world.wait("b", "running");
}

#[test]
fn a_component_that_loops_is_stopped_at_its_deadline() {
    let limits = Limits { deadline: Duration::from_millis(100), ..Limits::default() };
    let mut world = World::default();
    world.program = Program::compile(&with_an_endless_start(EMBEDDED_COMPONENT), limits, Some(&cache_dir())).unwrap();
    assert_contains(&world.try_restart().unwrap_err().to_string(), "ran past its deadline");
}

/// Appends a core module whose start function is `loop br 0 end`, and an instance of it.
fn with_an_endless_start(component: &[u8]) -> Vec<u8> {
    const MODULE: &[u8] =
        b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x08\x01\0\x0a\x09\x01\x07\0\x03\x40\x0c\0\x0b\x0b";
    let (mut rest, mut modules) = (&component[8..], 0);
    while let [section, after @ ..] = rest {
        let digits = after.iter().position(|byte| *byte < 0x80).unwrap() + 1;
        let length = after[..digits].iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
        modules += u8::from(*section == 1);
        rest = &after[digits + length..];
    }
    [component, &[1, MODULE.len() as u8], MODULE, &[2, 4, 1, 0, modules, 0]].concat()
}

#[test]
fn records_that_are_newer_damaged_or_incomplete_are_refused() {
    for (key, value, cause) in [
        ("cluster/a", Some("3{}"), "a newer version"),
        ("quota/a", Some("1{}"), "a newer version"),
        ("cluster/a", Some("1{\"gro"), "damaged"),
        ("cluster/a", None, "lacks the cluster"),
        ("instance/0000000001", None, "lacks the instance"),
    ] {
        let mut world = World::default();
        world.up_and_running("a", 1);
        let records = vec![(key.to_owned(), value.map(|text: &str| text.as_bytes().to_vec()))];
        world.disk.commit(0, &Writes { records, ..Writes::default() }).unwrap();
        assert_contains(&world.try_restart().unwrap_err().to_string(), cause);
    }
}
