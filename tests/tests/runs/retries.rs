//! A run that starts again, and what is told of it afterwards.

use super::*;

#[test]
fn submit_prints_every_attempt_and_gives_the_status_of_the_last() {
    let sandbox = with_cluster("");
    let script = "echo x >> ~/tries; n=$(wc -l < ~/tries); echo attempt $n; [ $n = 2 ]";
    assert_eq!(sandbox.run(&submit(&["--key", "twice", "--retries", "3"], script)), "attempt 1\nattempt 2\n");
    let run = sandbox.json(&["runs", "twice"]);
    assert_eq!(sandbox.run(&["logs", run["earlier_containers"][0].as_str().unwrap()]), "attempt 1\n");
    assert_eq!(sandbox.run(&["wait", "--logs", "twice"]), "attempt 1\nattempt 2\n");
    assert_contains(&sandbox.run(&["events"]), "run twice starts again, with retry 1 of 3");

    assert_eq!(finish(&sandbox, &submit(&["--retries", "1"], "echo no; exit 7")).expect(7).stdout, "no\nno\n");
    assert_contains(&sandbox.fail(1, &submit(&["--retries", "101"], "true")), "100 retries");
}

#[test]
fn a_runs_page_gives_the_cause_first_and_then_the_times_and_the_cost() {
    let mut sandbox = sandbox!("instance_types = [{ name = 'dear', resources = { memory = '1g' }, price = 3600 }]");
    let script = "sleep 1; printf 'Traceback (most recent call last):\\n  File x\\nKeyError: 7\\n'; exit 1";
    let line = ["submit", "own", "--ephemeral", "--command", "--key", "a", "--memory", "1g", "sh", "-c", script];
    assert_contains(&sandbox.serve().fail(1, &line), "berth: run a has failed: KeyError: 7");
    let page = sandbox.run(&["runs", "a"]);
    assert!(page.starts_with("Run a has failed: KeyError: 7\n"), "{page}");
    assert_contains(&page, "s booting, ");

    // At this price, a second costs 1.
    let run = sandbox.json(&["runs", "a"]);
    let [booting, running, cost] = ["booting_s", "running_s", "cost"].map(|key| run[key].as_f64().unwrap());
    assert!(running >= 1.0 && (running - 0.01..=booting + running + 0.01).contains(&cost), "{run}");
}
