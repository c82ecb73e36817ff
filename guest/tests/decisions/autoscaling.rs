//! A group follows its samples, steadily, and never on a metric that is missing.

use berth_guest::wit::{Amount, Consumer, Home, Sample};
use serde_json::{Value, json};

use crate::world::{MINUTE, Millis, SECOND, World, load, run_spec};

const PERIOD: Millis = 10 * SECOND;

fn elastic(count: u32) -> Value {
    let autoscale = json!({"min": 0, "max": 20, "metric": "queue", "target": 1});
    json!({"groups": [{"name": "worker", "count": count, "autoscale": autoscale}]})
}

fn running(body: Value) -> World {
    let mut world = World::default();
    world.put("a", body);
    world.wait("a", "running");
    world
}

/// Returns the count at the end.
fn sample_for(world: &mut World, time: Millis, mut sample: impl FnMut() -> Sample) -> u32 {
    for _ in 0..time / PERIOD {
        world.report("a", sample());
        world.run_for(PERIOD);
    }
    world.cluster("a").groups[0].count
}

fn application(wanted: u64, granted: u64, gib: u64) -> Sample {
    let memory = |gib: u64| vec![Amount { name: "memory".into(), value: gib << 10 }];
    let consumer =
        Consumer { name: "app".into(), wanted, granted: Some(granted), needs: memory(gib), extensions: Vec::new() };
    Sample { consumers: vec![consumer], offer: memory(27), ..load(0) }
}

#[test]
fn it_grows_at_once_and_shrinks_only_after_the_window() {
    let mut world = running(elastic(2));
    assert_eq!(sample_for(&mut world, PERIOD, || load(7500)), 8);
    assert_eq!(world.running("a").len(), 8);
    assert_eq!(sample_for(&mut world, PERIOD, || load(99_000)), 20);
    assert_eq!(sample_for(&mut world, 5 * MINUTE, || load(3000)), 20);
    assert_eq!(world.cluster("a").groups[0].scaling.as_ref().unwrap().code, "stabilising");
    assert_eq!(sample_for(&mut world, PERIOD, || load(3000)), 3);
}

#[test]
fn a_noisy_steady_metric_causes_no_flapping_even_across_crashes() {
    for seed in 0..3 {
        let (mut world, mut random) = (running(elastic(10)), fastrand::Rng::with_seed(seed));
        let mut counts = vec![10];
        for _ in 0..120 {
            counts.push(sample_for(&mut world, MINUTE, || load(random.u64(7500..=12_500))));
            if random.u32(..20) == 0 {
                world.restart();
            }
        }
        counts.dedup();
        let grows_again = counts.windows(3).any(|three| three[0] > three[1] && three[1] < three[2]);
        assert!(!grows_again && counts.len() <= 3, "seed {seed}: {counts:?}");
    }
}

#[test]
fn a_missing_or_partial_metric_never_shrinks_it() {
    let mut world = running(elastic(5));
    world.report("a", load(0));
    world.run_for(60 * MINUTE);
    assert_eq!(world.cluster("a").groups[0].scaling.as_ref().unwrap().code, "no-metric");
    assert_eq!(sample_for(&mut world, 4 * MINUTE, || load(0)), 5);
    world.restart();
    assert_eq!(sample_for(&mut world, 4 * MINUTE, || load(0)), 5);
    assert_eq!(sample_for(&mut world, 20 * MINUTE, || Sample { is_complete: false, ..load(0) }), 5);
    assert_eq!(sample_for(&mut world, PERIOD, || Sample { is_complete: false, ..load(9000) }), 9);
}

#[test]
fn repeating_the_request_keeps_what_the_autoscaler_chose() {
    let mut world = running(elastic(2));
    world.report("a", load(6000));
    world.restart();
    world.put("a", elastic(2));
    assert_eq!(world.cluster("a").groups[0].count, 6);
    world.put("a", elastic(3));
    assert_eq!(world.cluster("a").groups[0].count, 3);
    let refusal = world.resize("a", "worker", 21).unwrap_err();
    assert!(refusal.message.contains("from 0 to 20"), "{refusal:?}");
}

#[test]
fn it_never_grows_for_an_executor_that_fits_no_container() {
    assert_eq!(sample_for(&mut running(elastic(1)), MINUTE, || application(9000, 0, 28)), 1);
}

#[test]
fn it_grows_only_once_for_an_application_that_gets_nothing_from_it() {
    let mut world = running(elastic(2));
    for _ in 0..3 {
        sample_for(&mut world, 10 * MINUTE, || application(500, 0, 8));
        world.restart();
    }
    assert_eq!((world.network.started.len(), world.running("a").len()), (3, 1));

    assert_eq!(sample_for(&mut world, PERIOD, || application(4000, 1000, 8)), 4);
}

#[test]
fn a_restart_does_not_make_it_try_again_for_a_backlog_that_growth_did_not_help() {
    let mut world = running(elastic(2));
    assert_eq!(sample_for(&mut world, 10 * MINUTE, || application(10_000, 2000, 8)), 2);
    world.restart();
    assert_eq!(sample_for(&mut world, PERIOD, || application(10_000, 2000, 8)), 2);
    assert_eq!(world.count_events("autoscaled"), 2);
}

#[test]
fn a_cluster_stops_itself_once_it_has_been_seen_idle_for_long_enough() {
    let mut body = elastic(1);
    body["stop_after_idle"] = json!("10m");
    let mut world = running(body);
    sample_for(&mut world, 9 * MINUTE, || load(0));
    sample_for(&mut world, PERIOD, || load(1));
    sample_for(&mut world, 9 * MINUTE, || load(0));
    world.run_for(20 * MINUTE);
    sample_for(&mut world, 9 * MINUTE, || load(0));
    world.submit_run(run_spec("job", Home::Shared("a".into()), Some(20 * MINUTE), json!({}))).unwrap();
    sample_for(&mut world, 29 * MINUTE, || load(0));
    assert_eq!(world.cluster("a").state, "running");
    sample_for(&mut world, 2 * MINUTE, || load(0));
    assert_eq!(world.cluster("a").state, "stopped");
}

#[test]
fn only_admitted_groups_that_name_a_metric_are_watched() {
    let mut world = World::new("fleet.max_instances = 1");
    world.up("fixed", 1);
    world.put("admitted", elastic(1));
    let mut queued = elastic(1);
    queued["groups"][0]["min_count"] = json!(1);
    world.put("queued", queued);
    let [watched] = &world.manager().list_watched()[..] else { panic!("one group") };
    assert_eq!([&watched.cluster, &watched.group, &watched.metric], ["admitted", "worker", "queue"]);
}
