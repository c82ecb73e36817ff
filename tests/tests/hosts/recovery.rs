//! Each example, run as its users run it: it places clusters, and comes back from kills and traps.

use std::os::unix::process::ExitStatusExt;

use berth_tests::eventually;
use rustix::process::Signal;
use serde_json::Value;

use crate::host::Host;

crate::for_each_host!(
    places_resizes_and_stops_clusters,
    recovers_from_a_kill_between_commit_and_effects,
    recovers_from_a_kill_between_a_launch_and_its_answer,
    recovers_from_a_trap,
    acts_on_nothing_that_it_could_not_commit,
    admits_one_writer_at_a_time,
    prints_a_refusal_and_fails,
);

fn places_resizes_and_stops_clusters(host: Host) {
    let printed = host.run(&["etl=2"]);
    assert_placed_once(&host, &printed, token_in(&printed));

    let printed = host.run(&["etl=1", "adhoc=1"]);
    assert!(printed.contains("\ncluster adhoc is running\ncluster etl is running\n"), "{printed}");
    assert_eq!(container_sizes(&host), [[30 * 1024; 2]], "the freed room is used before any is bought");

    let printed = host.run(&["etl=0", "adhoc=0"]);
    assert!(printed.contains("\ncluster adhoc is stopped\ncluster etl is stopped\n"), "{printed}");
    assert_eq!(container_sizes(&host), [[0; 0]]);
}

fn recovers_from_a_kill_between_commit_and_effects(host: Host) {
    let token = kill_at(&host, "kill-after-commit");
    assert_eq!(host.instances(), [Value::Null; 0]);
    assert_placed_once(&host, &host.run(&[]), &token);
}

fn recovers_from_a_kill_between_a_launch_and_its_answer(host: Host) {
    let token = kill_at(&host, "kill-after-launch");
    assert_eq!(container_sizes(&host), [[0; 0]], "one instance, still empty");
    assert_placed_once(&host, &host.run(&[]), &token);
}

fn recovers_from_a_trap(host: Host) {
    let printed = host.run(&["etl=2", "--fault", "trap"]);
    assert!(printed.contains("refused (trapped): the component trapped"), "{printed}");
    assert_placed_once(&host, &printed, token_in(&printed));
}

fn acts_on_nothing_that_it_could_not_commit(host: Host) {
    host.break_commits();
    let ended = host.start(&["etl=2"]).wait();
    assert!(ended.status.code() == Some(1) && ended.stderr.starts_with("error: "), "{ended:?}");
    assert_eq!(ended.stdout, "restoring 0 records\n");
    assert_eq!(host.instances(), [Value::Null; 0]);
}

fn admits_one_writer_at_a_time(host: Host) {
    let first = host.start(&["etl=2", "--watch"]);
    let printed = eventually("the cluster to run", || {
        Some(first.printed("stdout")).filter(|printed| printed.contains("cluster-running"))
    });
    let second = host.start(&["other=2"]).wait();
    assert!(!second.status.success() && second.stderr.contains("another host is using"), "{second:?}");

    let before = host.instances();
    drop(first);
    assert_placed_once(&host, &host.run(&[]), token_in(&printed));
    assert_eq!(host.instances(), before, "the containers are adopted, not replaced");
}

fn prints_a_refusal_and_fails(host: Host) {
    let ended = host.start(&["absent=0"]).wait();
    assert!(ended.status.code() == Some(1) && ended.stdout.contains("refused (not-found)"), "{ended:?}");
}

/// Gives the token of the launch that the host had committed when it died.
fn kill_at(host: &Host, fault: &str) -> String {
    let ended = host.start(&["etl=2", "--fault", fault]).wait();
    assert_eq!(ended.status.signal(), Some(Signal::KILL.as_raw()), "{ended:?}");
    token_in(&ended.stdout).to_owned()
}

fn token_in(printed: &str) -> &str {
    let after = printed.split_once("under token ").unwrap_or_else(|| panic!("no launch in:\n{printed}")).1;
    after.split_whitespace().next().unwrap()
}

/// The cloud has launched one instance ever, under this token, and it holds two containers of 30 GiB.
#[track_caller]
fn assert_placed_once(host: &Host, printed: &str, token: &str) {
    let summary = "\ncluster etl is running\ninstance toy-1 (toy-60g) is ready, containers: 2\n";
    assert!(printed.ends_with(summary), "{printed}");
    assert_eq!(container_sizes(host), [[30 * 1024; 2]]);
    assert_eq!(host.instances()[0]["token"], token);
}

/// In MiB, for each instance.
fn container_sizes(host: &Host) -> Vec<Vec<u64>> {
    let sizes = |instance: &Value| {
        instance["containers"].as_object().unwrap().values().map(|each| each["memory"].as_u64().unwrap()).collect()
    };
    host.instances().iter().map(sizes).collect()
}
