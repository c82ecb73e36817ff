//! A backup is older than the cloud. Whatever has happened since, restoring it starts nothing and ends nothing.

use berth_guest::Request;
use berth_guest::wit::JobSpec;
use serde_json::json;

use crate::world::{
    Fate, MINUTE, Records, SECOND, World, assert_contains, fatal, job_spec, load, method, sized, unknown, workers,
};

/// Starts the manager on the backup, and forgets the calls so far.
fn restore(world: &mut World, backup: Records) {
    world.journal = backup;
    world.config.restore_id = Some(world.now.to_string());
    world.calls.clear();
    world.restart();
}

/// By the cloud's books.
fn at_work(world: &World) -> (Vec<String>, Vec<String>) {
    let containers = world.cloud.alive().flat_map(|(id, _)| world.cloud.list_containers(id));
    (world.alive(), containers.filter(|container| container.exit.is_none()).map(|container| container.id).collect())
}

/// Restores, and requires that a quarter of an hour, with a restart in it, changes nothing that runs.
#[track_caller]
fn restore_harmlessly(world: &mut World, backup: Records) {
    let before = at_work(world);
    restore(world, backup);
    world.run_for(MINUTE);
    world.restart();
    world.run_for(14 * MINUTE);
    assert_eq!(at_work(world), before);
    let starts = world.calls.iter().filter(|(_, request)| matches!(method(request), "launch" | "place"));
    assert_eq!(starts.count(), 0);
}

fn is_paused(world: &World, name: &str) -> bool {
    world.cluster(name).reason.is_some_and(|reason| reason.code == "restored")
}

#[test]
fn a_cluster_that_is_as_it_was_goes_on_by_itself() {
    let mut world = World::default();
    world.up_and_running("a", 3);
    let backup = world.journal.clone();
    restore_harmlessly(&mut world, backup);
    assert_eq!(world.count_events("restored"), 1);

    world.kill(&world.running("a")[0], 1, true);
    world.run_for(MINUTE);
    assert_eq!((world.running("a").len(), &*world.cluster("a").state), (3, "running"));
}

#[test]
fn clusters_that_were_stopped_shrunk_or_refilled_since_wait_for_an_operator() {
    let mut world = World::default();
    let names = ["grown", "refilled", "shrunk", "stopped"];
    names.iter().for_each(|name| world.up_and_running(name, 2));
    let backup = world.journal.clone();
    world.up_and_running("grown", 5);
    world.kill(&world.running("refilled")[0], 1, true);
    world.up_and_running("shrunk", 1);
    world.down("stopped");
    world.run_for(MINUTE);

    restore_harmlessly(&mut world, backup);
    assert_eq!(names.map(|name| is_paused(&world, name)), [false, true, true, true]);
    assert_contains(&world.reason("shrunk"), "`berth resume shrunk`");

    world.up("shrunk", 2);
    world.run_for(MINUTE);
    assert_eq!(world.running("shrunk").len(), 1, "a request that is only repeated is no decision");
    world.down("stopped");
    assert_eq!(world.resume_paused(Some("shrunk")).unwrap(), ["shrunk"]);
    world.wait("shrunk", "running");
    assert_eq!(world.resume_paused(None).unwrap(), ["refilled"]);
    world.wait("refilled", "running");
    assert!(world.running("stopped").is_empty() && world.resume_paused(None).unwrap().is_empty());
}

#[test]
fn capacity_that_was_filled_since_is_not_handed_out_however_late_the_first_listing_is() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let backup = world.journal.clone();
    world.up_and_running("forgotten", 1);

    world.fates.insert("list_containers", Fate::taking(30 * SECOND));
    restore(&mut world, backup);
    world.up("b", 1);
    assert_contains(&world.reason("b"), "to be listed");
    world.wait("b", "running");
    let used = world.cloud.alive().map(|(_, instance)| instance.used["memory"] >> 10);
    assert_eq!(used.collect::<Vec<_>>(), [60, 30]);
}

#[test]
fn an_instance_that_was_idle_or_on_its_way_out_and_has_been_filled_since_is_kept() {
    let mut world = World::new("fleet.release_idle_after = '5m'");
    world.up_and_running("a", 2);
    world.down("a");
    world.run_for(4 * MINUTE);
    let backup = world.journal.clone();
    world.up_and_running("forgotten", 2);
    world.run_for(60 * MINUTE);

    // Not even when nobody can say what is on it.
    world.fates.insert("list_containers", Fate::refused(unknown("no route")));
    restore_harmlessly(&mut world, backup);
    let released = world.release("node-1", false);
    assert_contains(&released.unwrap_err().message, "have not been listed since the restore");

    world.fates.clear();
    world.run_for(15 * MINUTE);
    assert_eq!(world.running("forgotten").len(), 2);
}

#[test]
fn a_backup_from_any_moment_of_a_start_doubles_nothing() {
    for steps in 0..6 {
        let mut world = World::default();
        world.cloud.behaviour.boot_time = MINUTE;
        world.up("a", 3);
        (0..steps).for_each(|_| _ = world.tick(world.now + 2 * MINUTE));
        let backup = world.journal.clone();
        world.wait("a", "running");
        world.run_for(60 * MINUTE);
        restore_harmlessly(&mut world, backup);
        assert_eq!(world.instances().len(), 2, "the launch's instances are adopted");
    }
}

#[test]
fn a_launch_that_was_in_flight_is_not_repeated_when_its_instances_have_gone() {
    let mut world = World::default();
    world.up("a", 2);
    let backup = world.journal.clone();
    world.wait("a", "running");
    world.down("a");
    world.wait("a", "stopped");
    world.cloud.lose(world.now, &world.alive()[0]);
    restore_harmlessly(&mut world, backup);
    assert!(world.instances().is_empty() && is_paused(&world, "a"));
}

#[test]
fn work_that_was_queued_or_whose_instance_was_replaced_is_not_launched_for() {
    let mut world = World::new("fleet.max_instances = 2\nfleet.warm_instances = 1");
    world.up_and_running("a", 2);
    world.up("queued", 4);
    let backup = world.journal.clone();
    world.down("queued");
    world.cloud.lose(world.now, &world.alive()[0]);
    world.run_for(10 * MINUTE);
    assert_eq!((world.running("a").len(), world.alive().len()), (2, 2));
    restore_harmlessly(&mut world, backup);
    assert!(is_paused(&world, "a") && is_paused(&world, "queued"));
}

#[test]
fn tasks_that_have_finished_since_run_again_only_on_an_operators_word_and_lose_no_retry() {
    let mut world = World::new("fleet.max_instances = 1");
    let finish = |world: &mut World| {
        world.run_until("end of the job", |world| {
            world.running("job.j").iter().for_each(|id| world.kill(id, 0, true));
            !matches!(&*world.job("j").state, "queued" | "running" | "stopping")
        });
        world.job("j").state
    };
    world.submit_job(JobSpec { retries: 0, ..job_spec("j", 5, json!({})) }).unwrap();
    world.run_for(SECOND);
    let backup = world.journal.clone();
    assert_eq!(finish(&mut world), "succeeded");

    restore_harmlessly(&mut world, backup);
    assert_contains(&world.job("j").reason.unwrap().message, "`berth resume j`");
    assert_eq!(world.resume_paused(Some("j")).unwrap(), ["j"]);
    assert_eq!(finish(&mut world), "succeeded");
}

#[test]
fn a_random_history_after_the_backup_is_left_as_it_is() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new("fleet.max_instances = 6");
        world.cloud.behaviour.boot_time = 20 * SECOND;
        let mut live = |world: &mut World| {
            for _ in 0..12 {
                let name = format!("c{}", random.u8(..4));
                let (instances, containers) = at_work(world);
                match random.u8(..6) {
                    0 => drop(world.stop(&name)),
                    1 => random.choice(&containers).into_iter().for_each(|id| world.kill(id, 1, true)),
                    2 => random.choice(&instances).into_iter().for_each(|id| world.cloud.lose(world.now, id)),
                    _ => drop(world.apply(&name, workers(random.u32(1..6)), false)),
                }
                world.run_for(random.u64(..30 * SECOND));
            }
        };
        live(&mut world);
        let backup = world.journal.clone();
        live(&mut world);
        world.run_for(10 * MINUTE);
        println!("seed {seed}");
        restore_harmlessly(&mut world, backup);
    }
}

#[test]
fn an_autoscaled_cluster_neither_grows_nor_shrinks_until_it_is_resumed() {
    let mut world = World::default();
    let autoscale = json!({"min": 0, "max": 20, "metric": "queue", "target": 1, "down_window": "10s"});
    world.put("a", json!({"groups": [{"name": "worker", "count": 2, "autoscale": autoscale}]}));
    world.wait("a", "running");
    let backup = world.journal.clone();
    let sample = |world: &mut World, total| {
        for _ in 0..30 {
            world.report("a", load(total));
            world.run_for(2 * SECOND);
        }
    };
    sample(&mut world, 10_000);
    assert_eq!(world.running("a").len(), 10);

    restore_harmlessly(&mut world, backup);
    let before = at_work(&world);
    [10_000, 0].into_iter().for_each(|total| sample(&mut world, total));
    assert_eq!(at_work(&world), before);
    assert!(is_paused(&world, "a"));
    assert_eq!(world.resume_paused(Some("a")).unwrap(), ["a"]);
    sample(&mut world, 3000);
    assert_eq!(world.cluster("a").groups[0].count, 3);
}

#[test]
fn a_paused_cluster_is_not_replaced_by_nothing() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    let backup = world.journal.clone();
    world.up_and_running("a", 1);
    restore_harmlessly(&mut world, backup);
    let refusal = world.apply("a", sized(2, "10g"), true).unwrap_err();
    assert_contains(&refusal.message, "`berth resume a`");
}

#[test]
fn an_instance_is_not_filled_until_the_provider_has_listed_it() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let backup = world.journal.clone();
    world.fates.insert("list_instances", Fate::refused(unknown("no route")));
    restore(&mut world, backup);
    world.up("b", 1);
    world.run_for(MINUTE);
    assert_eq!(world.times_of("place"), [0; 0]);
    world.fates.clear();
    world.wait("b", "running");
    assert_eq!(world.alive().len(), 1);
}

#[test]
fn an_instance_that_was_booting_and_does_not_answer_is_kept_and_delays_nobody() {
    for error in [unknown("no route"), fatal("the key is refused")] {
        let mut world = World::default();
        world.cloud.behaviour.boot_time = MINUTE;
        world.up("a", 1);
        world.run_for(SECOND);
        let backup = world.journal.clone();
        world.wait("a", "running");

        let silent = world.alive()[0].clone();
        world.chance = Some(Box::new(move |request| match request {
            Request::AwaitInstance(id) if *id == silent => Fate::refused(error.clone()),
            _ => Fate::default(),
        }));
        restore_harmlessly(&mut world, backup);
        assert_contains(&world.instances()[0].reason.as_ref().unwrap().message, "release node-1 --drain");
        world.up_and_running("b", 1);
        assert_eq!((world.alive().len(), world.running("a").len()), (2, 1));

        world.release("node-1", true).unwrap();
        world.run_for(MINUTE);
        assert_eq!((world.alive().len(), world.running("a").len()), (1, 0));
    }
}

#[test]
fn a_new_cluster_does_not_wait_for_an_instance_that_has_been_released_since() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    let backup = world.journal.clone();
    let released = world.alive()[0].clone();
    world.cloud.lose(world.now, &released);

    // As the `process` runtime's does, this listing gives no sign that the instance has gone.
    world.chance = Some(Box::new(move |request| match request {
        Request::Inspect { instance, .. } if instance.id == released => Fate::hanging(),
        _ => Fate::default(),
    }));
    restore(&mut world, backup);
    world.up("b", 1);
    assert!(world.wait("b", "running") < 10 * SECOND);
    assert_eq!(world.instances()[0].reason.as_ref().unwrap().code, "restored");
}

#[test]
fn containers_that_were_started_since_are_adopted_if_their_labels_suit_a_group() {
    let mut world = World::default();
    world.cloud.keeps_labels = true;
    let group = |count, memory| json!({"groups": [{"name": "worker", "count": count, "ports": ["web"], "resources": {"memory": memory}}]});
    for name in ["grown", "refilled", "replaced"] {
        world.put(name, group(1, "10g"));
        world.wait(name, "running");
    }
    let backup = world.journal.clone();
    world.put("grown", group(2, "10g"));
    world.kill(&world.running("refilled")[0], 1, true);
    world.apply("replaced", group(1, "5g"), true).unwrap();
    world.run_for(MINUTE);

    restore_harmlessly(&mut world, backup);
    let state =
        |name| (world.cluster(name).groups[0].count, world.cluster(name).groups[0].running, is_paused(&world, name));
    assert_eq!(["grown", "refilled", "replaced"].map(state), [(2, 2, false), (1, 1, false), (1, 0, true)]);
    world.down("grown");
    world.wait("grown", "stopped");
    assert_eq!((world.count_events("adopted"), world.running("grown").len()), (2, 0));
}
