//! One bad machine costs no cluster and no task, and one bad command costs no fleet.

use berth_guest::Request;
use berth_guest::wit::{Home, JobSpec};
use serde_json::json;

use crate::world::{Fate, MINUTE, SECOND, World, assert_contains, fatal, job_spec, run_spec, sized, workers};

fn with_broken(settings: &str, names: &[&str]) -> World {
    let mut world = World::new(settings);
    world.network.broken.extend(names.iter().map(ToString::to_string));
    world
}

fn state(world: &World, cluster: &str) -> (String, usize) {
    (world.cluster(cluster).state, world.running(cluster).len())
}

/// Lets each task that runs succeed after ten seconds, until the job is over.
fn finish(world: &mut World) -> String {
    for _ in 0..200 {
        let running = world.running("job.j");
        world.run_for(10 * SECOND);
        running.iter().for_each(|id| world.kill(id, 0, true));
    }
    world.job("j").state
}

#[test]
fn an_instance_that_fails_what_runs_elsewhere_is_replaced_and_named() {
    for (count, boot_time) in [(1, 0), (1, 3 * MINUTE), (2, MINUTE), (6, 0), (6, 3 * MINUTE)] {
        let mut world = with_broken("", &["vm-1"]);
        world.cloud.behaviour.boot_time = boot_time;
        world.up("a", count);
        world.run_for(15 * MINUTE);
        assert_eq!(state(&world, "a"), ("running".to_owned(), count as usize));
        assert_eq!(world.alive().len() as u32, count.div_ceil(2));
        assert_eq!(world.cloud.launched() as usize, world.alive().len() + 1);
        let verdict = world.events.iter().find(|event| event.code == "instance-unhealthy").unwrap();
        assert_contains(&verdict.message, "vm-1");
    }
}

#[test]
fn so_is_one_that_goes_bad_later_whatever_crashes_come_between() {
    for crash_every in [SECOND, 3 * SECOND, 7 * SECOND, MINUTE] {
        let mut world = World::default();
        world.up_and_running("a", 4);
        world.run_for(5 * MINUTE);
        world.network.broken.insert("vm-1".to_owned());
        world.cloud.list_containers("vm-1").iter().for_each(|container| world.kill(&container.id, 1, true));
        for _ in 0..20 {
            world.run_for(crash_every);
            world.restart();
        }
        world.run_for(15 * MINUTE);
        assert_eq!(state(&world, "a"), ("running".to_owned(), 4), "{crash_every}");
        assert!(world.cloud.launched() <= 3, "{crash_every}");
    }
}

#[test]
fn a_container_does_not_go_to_and_fro_between_two_bad_instances() {
    let mut world = World::default();
    world.put("a", sized(3, "60g"));
    world.wait("a", "running");
    world.put("a", sized(1, "60g"));
    world.run_for(MINUTE);
    let home = world.network.started[&world.running("a")[0]].0.clone();
    world.network.broken.extend(world.alive().into_iter().filter(|id| *id != home));
    world.put("a", sized(2, "60g"));
    world.run_for(20 * MINUTE);
    assert_eq!((state(&world, "a").1, world.alive()), (2, vec![home, "vm-4".to_owned()]));
}

#[test]
fn a_full_fleet_trades_the_bad_instance_for_another() {
    let mut world = with_broken("fleet.max_instances = 2", &["vm-1"]);
    world.up("a", 4);
    world.run_for(15 * MINUTE);
    assert_eq!((state(&world, "a"), world.alive()), (("running".to_owned(), 4), vec!["vm-2".into(), "vm-3".into()]));
}

#[test]
fn an_engine_that_refuses_every_start_is_replaced_too() {
    let mut world = World::default();
    world.chance = Some(Box::new(|request| match request {
        Request::Place(instance, _) if instance.id == "vm-1" => Fate::refused(fatal("no storage driver")),
        _ => Fate::default(),
    }));
    world.up("a", 4);
    world.run_for(15 * MINUTE);
    assert_eq!((state(&world, "a"), world.alive().len()), (("running".to_owned(), 4), 2));
}

#[test]
fn a_command_that_is_broken_everywhere_fails_quickly_and_buys_one_more_instance_at_most() {
    for (count, settings) in [(1, ""), (2, ""), (20, ""), (20, "fleet.max_instances = 10")] {
        let mut world = with_broken(settings, &["a"]);
        world.up("a", count);
        assert!(world.wait("a", "failed") < MINUTE, "{count}");
        assert_contains(&world.reason("a"), "no space left");
        world.run_for(30 * MINUTE);
        assert!(world.cloud.launched() <= u64::from(count.div_ceil(2)) + 1, "{count}");
        assert_eq!(world.count_events("instance-unhealthy"), 0);
        assert!(world.instances().iter().all(|instance| instance.reason.is_none()));
    }
}

#[test]
fn no_task_uses_up_its_retries_on_a_bad_instance() {
    for (tasks, settings) in [(1, ""), (4, ""), (40, "fleet.max_instances = 3")] {
        let mut world = with_broken(settings, &["vm-1"]);
        world.submit_job(job_spec("j", tasks, json!({}))).unwrap();
        assert_eq!(finish(&mut world), "succeeded", "{tasks}");
        assert_eq!(world.alive().contains(&"vm-1".to_owned()), tasks == 1);
    }
}

#[test]
fn a_job_that_is_broken_everywhere_buys_one_more_instance_at_most() {
    let mut world = with_broken("", &["job.j"]);
    world.submit_job(JobSpec { retries: 5, ..job_spec("j", 8, json!({})) }).unwrap();
    world.run_for(5 * MINUTE);
    assert_eq!((world.job("j").state.as_str(), world.count_events("instance-unhealthy")), ("failed", 0));
    assert!(world.cloud.launched() <= 5);
}

#[test]
fn tasks_with_bad_input_condemn_no_instance() {
    let mut world = World::new("fleet.max_instances = 2");
    world.submit_job(job_spec("j", 12, json!({"resources": {"memory": "60g"}}))).unwrap();
    for _ in 0..100 {
        world.run_for(SECOND);
        for id in world.running("job.j") {
            let env = &world.network.started[&id].1.env;
            let index = &env.iter().find(|variable| variable.name == "BERTH_TASK_INDEX").unwrap().value;
            let is_bad = ["1", "2", "3"].contains(&index.as_str());
            if is_bad || world.now.is_multiple_of(10 * SECOND) {
                world.kill(&id, is_bad.into(), true);
            }
        }
    }
    assert_eq!((world.job("j").failed, world.count_events("instance-suspect")), (3, 1));
    assert_eq!(world.alive(), ["vm-1", "vm-2"]);
}

#[test]
fn after_five_runs_have_failed_on_one_instance_the_next_goes_elsewhere() {
    for (broken, settings, succeeded, launched) in
        [("vm-1", "", 7, 2), ("a", "", 0, 2), ("a", "fleet.max_instances = 1", 0, 1)]
    {
        let mut world = with_broken(settings, &[broken]);
        world.up_and_running("a", 0);
        for number in 0..12 {
            let name = format!("r{number}");
            world.submit_run(run_spec(&name, Home::Shared("a".into()), None, json!({}))).unwrap();
            world.run_for(10 * SECOND);
            world.running("a").iter().for_each(|id| world.kill(id, 0, true));
            world.run_for(SECOND);
            assert!(world.run(&name).ended_at.is_some());
        }
        let successes = (0..12).filter(|number| world.run(&format!("r{number}")).state == "succeeded").count();
        assert_eq!((successes, world.cloud.launched()), (succeeded, launched));
        assert_eq!(world.alive().contains(&"vm-1".to_owned()), broken != "vm-1");
    }
}

#[test]
fn where_other_work_runs_well_it_takes_a_second_verdict_which_an_operator_can_undo() {
    let mut world = World::default();
    world.put("other", sized(1, "10g"));
    world.run_for(MINUTE);
    world.network.broken.insert("vm-1".to_owned());
    for (name, verdicts) in [("a", 0), ("b", 1)] {
        world.put(name, sized(1, "40g"));
        world.run_for(2 * MINUTE);
        assert_eq!((state(&world, name).1, world.count_events("instance-unhealthy")), (1, verdicts));
    }
    assert_eq!(world.running("other").len(), 1);
    world.undrain("vm-1").unwrap();
    assert_eq!(world.instances()[0].reason, None);
}

#[test]
fn a_fatal_place_spares_an_elastic_cluster_that_runs_its_minimum() {
    let mut world = World::default();
    let mut places = 0;
    world.chance = Some(Box::new(move |request| {
        places += u32::from(matches!(request, Request::Place(..)));
        match request {
            Request::Place(..) if places > 2 => Fate { back: SECOND, ..Fate::refused(fatal("quota")) },
            _ => Fate::default(),
        }
    }));
    let mut body = workers(4);
    body["groups"][0]["min_count"] = json!(2);
    world.put("a", body);
    world.run_for(30 * MINUTE);
    assert_eq!(world.running("a").len(), 2);
    world.chance = None;
    world.run_until("all four", |world| world.running("a").len() == 4);
}

#[test]
fn an_instance_that_answers_nothing_is_replaced_after_missing_grace() {
    let mut world = World::new("fleet.missing_grace = '3m'");
    world.up_and_running("a", 6);
    world.network.frozen.insert("vm-2".to_owned());
    let waited = world.run_until("its end", |world| world.alive() == ["vm-1", "vm-3", "vm-4"]);
    assert!((3 * MINUTE..8 * MINUTE).contains(&waited), "{waited}");
    world.wait("a", "running");
    assert_eq!(world.running("a").len(), 6);
}

#[test]
fn nothing_is_replaced_while_most_of_the_fleet_is_silent_nor_as_it_comes_back() {
    let mut world = World::new("fleet.missing_grace = '3m'");
    world.up_and_running("a", 6);
    world.network.frozen.extend(["vm-1", "vm-2"].map(str::to_owned));
    world.run_for(60 * MINUTE);
    world.network.frozen.remove("vm-1");
    world.run_for(2 * MINUTE);
    world.network.frozen.clear();
    world.run_for(30 * MINUTE);
    assert_eq!((world.cloud.launched(), world.alive().len(), world.network.started.len()), (3, 3, 6));
}

#[test]
fn a_suspension_counts_against_no_instance_and_no_container() {
    for suspended_at in [SECOND, 59 * SECOND, 61 * SECOND, 2 * MINUTE] {
        let mut world = World::new("fleet.boot_timeout = '2m'");
        world.cloud.behaviour.boot_time = MINUTE;
        world.fates.insert("place", Fate::taking(5 * SECOND));
        world.up("a", 6);
        world.run_for(suspended_at);
        world.suspend(60 * MINUTE);
        world.run_for(10 * MINUTE);
        assert_eq!(state(&world, "a"), ("running".to_owned(), 6));
        assert_eq!((world.cloud.launched(), world.alive().len(), world.network.started.len()), (3, 3, 6));
        assert_eq!(world.manager().get_fleet().warnings, [""; 0]);
    }
}
