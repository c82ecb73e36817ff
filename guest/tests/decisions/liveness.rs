//! Containers that hang are replaced, and those that only seem to are not.

use berth_guest::wit::CheckResult;
use serde_json::{Value, json};

use crate::world::{Fate, MINUTE, Millis, SECOND, World, assert_contains, job_spec, unknown, workers};

/// Checked every 10 s from 30 s on, and replaced after 3 failures.
fn checked(count: u32) -> Value {
    let mut body = workers(count);
    body["groups"][0]["liveness"] = json!({"url": "http://${BERTH_HOST}:80/"});
    body
}

fn running(count: u32) -> (World, Vec<String>) {
    let mut world = World::default();
    world.put("web", checked(count));
    world.wait("web", "running");
    let ids = world.running("web");
    (world, ids)
}

fn hang(world: &mut World, id: &str) {
    world.network.unwell.insert(id.to_owned(), CheckResult::Failed("no answer".into()));
}

fn silence(world: &mut World, ids: &[String]) {
    world.network.unwell.extend(ids.iter().map(|id| (id.clone(), CheckResult::Silent("no route".into()))));
}

fn checks(world: &World) -> usize {
    world.times_of("check_liveness").len()
}

/// Until that many more have been made, and answered.
fn run_checks(world: &mut World, more: usize) {
    let wanted = checks(world) + more;
    world.run_until("checks", |world| checks(world) >= wanted);
    world.run_for(SECOND);
}

#[test]
fn a_hung_container_is_replaced_after_its_grace_and_three_failures() {
    let (mut world, ids) = running(1);
    let began = world.now;
    hang(&mut world, &ids[0]);
    world.run_until("a death", |world| world.count_events("container-died") == 1);
    let times = world.times_of("check_liveness");
    assert!((30 * SECOND..40 * SECOND).contains(&(times[0] - began)), "{times:?}");
    assert_eq!(times, [0, 10, 20].map(|seconds| times[0] + seconds * SECOND));

    let death = world.cluster("web").last_death.unwrap();
    assert_eq!((&death.container, &*death.cause), (&ids[0], "failed 3 liveness checks in a row (no answer)"));
    world.wait("web", "running");
    world.run_for(10 * MINUTE);
    assert!(world.running("web") != ids && world.count_events("container-died") == 1);
}

#[test]
fn a_pass_ends_a_row_of_failures() {
    let (mut world, ids) = running(1);
    for _ in 0..5 {
        hang(&mut world, &ids[0]);
        run_checks(&mut world, 2);
        world.network.unwell.clear();
        run_checks(&mut world, 1);
    }
    assert_eq!(world.running("web"), ids);
}

#[test]
fn a_check_can_be_added_and_removed_without_a_restart_and_none_is_made_without_one() {
    let mut world = World::default();
    world.up_and_running("web", 2);
    let ids = world.running("web");
    world.run_for(5 * MINUTE);
    assert_eq!(checks(&world), 0);

    world.put("web", checked(2));
    world.run_for(MINUTE - 1);
    assert_eq!(checks(&world), 12);
    world.up("web", 2);
    world.run_for(5 * MINUTE);
    assert_eq!((checks(&world), world.running("web")), (12, ids));
}

#[test]
fn the_managers_downtime_counts_for_nothing() {
    let (mut world, ids) = running(1);
    hang(&mut world, &ids[0]);
    run_checks(&mut world, 2);
    world.crash();
    world.run_for(60 * MINUTE);
    world.restart();
    run_checks(&mut world, 2);
    assert_eq!(world.running("web"), ids);
    run_checks(&mut world, 1);
    assert_eq!(world.count_events("container-died"), 1);
}

#[test]
fn checks_that_the_host_could_not_make_in_time_count_for_nothing() {
    for fate in [Fate::hanging(), Fate::refused(unknown("too many open files")), Fate::taking(11 * SECOND)] {
        let (mut world, ids) = running(1);
        hang(&mut world, &ids[0]);
        world.fates.insert("check_liveness", fate);
        run_checks(&mut world, 10);
        assert_eq!(world.running("web"), ids);
    }
}

#[test]
fn a_partition_kills_nothing_however_it_shows() {
    // Failed checks with listings that hang, fail or mend late; and silence while a cloud's API still lists.
    let listings = [Fate::hanging(), Fate::refused(unknown("no route")), Fate::taking(5 * MINUTE), Fate::default()];
    for (kind, listing) in listings.into_iter().enumerate() {
        let (mut world, ids) = running(6);
        world.run_for(MINUTE);
        if kind < 3 {
            ids.iter().for_each(|id| hang(&mut world, id))
        } else {
            silence(&mut world, &ids)
        }
        world.fates.insert("list_containers", listing);
        world.run_for(30 * MINUTE);
        world.fates.clear();
        world.network.unwell.clear();
        world.run_for(10 * MINUTE);
        assert_eq!((world.running("web"), world.count_events("container-died")), (ids, 0), "{kind}");
    }
}

#[test]
fn silence_counts_while_other_containers_answer() {
    let (mut world, ids) = running(2);
    silence(&mut world, &ids[..1]);
    world.run_for(2 * MINUTE);
    assert_eq!(world.cluster("web").last_death.unwrap().container, ids[0]);
    assert!(world.running("web").contains(&ids[1]));
}

#[test]
fn containers_that_always_hang_back_off_and_end_in_a_crash_loop() {
    let mut world = World::default();
    let mut body = checked(1);
    // Long enough for a container without a check to count as settled.
    body["groups"][0]["liveness"]["grace"] = json!("5m");
    world.put("web", body);
    world.run_until("a failure", |world| {
        world.running("web").iter().for_each(|id| hang(world, id));
        world.cluster("web").state == "failed"
    });
    assert_contains(&world.reason("web"), "keeps crashing (5 times in a row)");
    let deaths = world.events.iter().filter(|event| event.code == "container-died").map(|event| event.at);
    let waits: Vec<Millis> = deaths.zip(&world.times_of("place")[1..]).map(|(died, placed)| placed - died).collect();
    assert_eq!(waits, [500, 1000, 2000, 4000]);
}

#[test]
fn a_hung_task_is_tried_again() {
    let mut world = World::default();
    world.submit_job(job_spec("j", 1, json!({"liveness": {"url": "tcp://${BERTH_HOST}:80"}}))).unwrap();
    world.run_until("a task", |world| !world.running("job.j").is_empty());
    let id = world.running("job.j").remove(0);
    hang(&mut world, &id);
    world.run_for(2 * MINUTE);
    assert_eq!(world.tasks("j")[0].attempts, 2);
}

#[test]
fn a_check_that_cannot_work_is_refused() {
    for (key, value, cause) in [
        ("period", json!("10ms"), "liveness: period must be at least 1s"),
        ("timeout", json!("0s"), "liveness: timeout"),
        ("failures", json!(0), "liveness: failures"),
        ("url", json!("http://h:${BERTH_PORT_UI}/"), "liveness: the url"),
    ] {
        let mut body = checked(1);
        body["groups"][0]["liveness"][key] = value;
        assert_contains(&World::default().apply("web", body, false).unwrap_err().message, cause);
    }
}
