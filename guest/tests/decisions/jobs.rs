//! Jobs: once acknowledged, they are finished.

use berth_guest::wit::JobSpec;
use serde_json::json;

use crate::world::{Fate, MINUTE, SECOND, World, assert_contains, fatal, job_spec, ranked, sized};

fn job(tasks: u32) -> JobSpec {
    job_spec("j", tasks, json!({}))
}

/// Ends whatever runs of job `j`, with the code that `exit` gives for a task's index and attempt, until the job is over.
fn finish(world: &mut World, exit: impl Fn(u32, u32) -> i32) -> String {
    for _ in 0..100 {
        for id in world.running("job.j") {
            let env = &world.network.started[&id].1.env;
            let [index, attempt] = ["BERTH_TASK_INDEX", "BERTH_TASK_ATTEMPT"]
                .map(|name| env.iter().find(|variable| variable.name == name).unwrap().value.parse().unwrap());
            world.kill(&id, exit(index, attempt), true);
        }
        world.run_for(SECOND);
    }
    world.job("j").state
}

fn attempts(world: &World) -> Vec<u32> {
    world.tasks("j").iter().map(|task| task.attempts).collect()
}

#[test]
fn every_task_runs_once_in_whatever_capacity_there_is_and_leaves_nothing_behind() {
    let mut world = World::new("fleet.max_instances = 1");
    world.submit_job(job(5)).unwrap();
    world.submit_job(job(9)).unwrap();
    assert_eq!((world.counts(["job.j"]), world.clusters().len()), ([2], 0));
    assert_contains(&world.job("j").reason.unwrap().message, "max_instances = 1");

    assert_eq!((finish(&mut world, |_, _| 0), attempts(&world)), ("succeeded".to_owned(), vec![1; 5]));
    assert_eq!((world.containers().len(), world.network.started.len()), (0, 5));
    world.run_for(7 * 24 * 60 * MINUTE);
    assert_eq!(world.manager().get_job("j"), None);
}

#[test]
fn retries_are_bounded_and_a_task_that_fails_does_not_stop_the_others() {
    let mut world = World::default();
    world.submit_job(job(3)).unwrap();
    let state = finish(&mut world, |index, attempt| [0, (attempt < 2).into(), 7][index as usize]);
    assert_eq!((state, attempts(&world)), ("failed".to_owned(), vec![1, 2, 3]));
    assert_contains(&world.job("j").reason.unwrap().message, "1 of 3 tasks failed; the first was task 2");
    let exit = world.tasks("j").remove(2).exit.unwrap();
    assert_eq!((exit.code, &*exit.log_tail), (Some(7), "last words"));
}

#[test]
fn a_crash_restarts_no_task_and_a_lost_instance_costs_no_retry() {
    let mut world = World::new("fleet.max_instances = 1");
    world.submit_job(JobSpec { retries: 0, ..job(3) }).unwrap();
    world.run_for(SECOND);
    world.restart();
    world.run_for(SECOND);
    assert_eq!(attempts(&world), [1, 1, 0]);

    world.cloud.lose(world.now, "vm-1");
    world.run_until("the loss", |world| world.count_events("instance-lost") == 1);
    world.restart();
    assert_eq!((finish(&mut world, |_, _| 0), attempts(&world)), ("succeeded".to_owned(), vec![2, 2, 1]));
}

#[test]
fn a_task_that_keeps_losing_its_instance_is_given_up() {
    let mut world = World::default();
    world.submit_job(job(1)).unwrap();
    for _ in 0..10 {
        world.run_for(10 * MINUTE);
        world.cloud.lose(world.now, &world.alive()[0]);
    }
    world.run_for(10 * MINUTE);
    assert_eq!((world.job("j").state, attempts(&world)), ("failed".to_owned(), vec![10]));
}

#[test]
fn timeouts_end_an_attempt_or_the_whole_job_and_outlast_a_crash() {
    let mut world = World::default();
    world
        .submit_job(JobSpec { task_timeout: Some(2 * MINUTE), timeout: Some(5 * MINUTE), retries: 9, ..job(1) })
        .unwrap();
    world.run_for(MINUTE);
    world.restart();
    world.run_for(4 * MINUTE - SECOND);
    assert_eq!((world.job("j").state, attempts(&world)), ("running".to_owned(), vec![3]));
    assert_eq!((world.counts(["job.j"]), world.job("j").state), ([0], "timed-out".to_owned()));
}

#[test]
fn cancelling_stops_what_runs_and_starts_no_more() {
    let mut world = World::new("fleet.max_instances = 1");
    world.submit_job(job(3)).unwrap();
    world.run_for(SECOND);
    world.cancel_job("j").unwrap();
    assert_eq!((world.counts(["job.j"]), world.job("j").state), ([0], "cancelled".to_owned()));
    assert!(world.tasks("j").iter().all(|task| task.state == "cancelled"));
}

#[test]
fn a_task_takes_the_first_capacity_that_frees_up_and_does_not_wait_for_a_boot() {
    let mut world = World::default();
    world.up_and_running("a", 2);
    world.cloud.behaviour.boot_time = 5 * MINUTE;
    world.submit_job(job(1)).unwrap();
    assert_eq!(world.counts(["job.j"]), [0]);
    world.up("a", 1);
    assert_eq!(world.counts(["job.j"]), [1]);
}

#[test]
fn a_backlog_launches_within_the_jobs_limit_also_across_a_crash_and_uses_other_capacity_too() {
    let mut world = World::default();
    world.up_and_running("a", 1);
    world.submit_job(JobSpec { max_instances: Some(2), ..job(50) }).unwrap();
    assert_eq!((world.counts(["job.j"]), world.cloud.launched()), ([5], 3));
    assert_eq!(world.job("j").reason.unwrap().code, "job-max-instances");
    world.restart();
    assert_eq!((finish(&mut world, |_, _| 0), world.cloud.launched()), ("succeeded".to_owned(), 3));
}

#[test]
fn tasks_count_towards_quotas_and_shares_and_come_back_after_a_preemption() {
    let mut world = World::new("fleet.max_instances = 3\ntenants = { a.quota.memory = '120g', b = {} }");
    world.submit_job(JobSpec { tenant: Some("a".into()), retries: 0, ..job(6) }).unwrap();
    assert_eq!((world.counts(["job.j"]), world.job("j").reason.unwrap().code), ([4], "backlog".to_owned()));
    assert_contains(&world.job("j").reason.unwrap().message, "within the quota of tenant a");
    world.put("fair", ranked("b", 0, 6, 0));
    for id in world.running("job.j").into_iter().take(2) {
        world.kill(&id, 0, true);
    }
    assert_eq!(world.counts(["job.j", "fair"]), [3, 3]);

    world.put("urgent", ranked("b", 1, 6, 6));
    assert_eq!(world.counts(["job.j", "urgent"]), [0, 6]);
    world.down("urgent");
    assert_eq!(finish(&mut world, |_, _| 0), "succeeded");
}

#[test]
fn a_backlog_does_not_pass_a_cluster_that_was_queued_before_it() {
    let mut world = World::new("fleet.max_instances = 1");
    world.put("holder", sized(1, "55g"));
    world.put("earlier", sized(1, "50g"));
    world.submit_job(job_spec("j", 99, json!({"resources": {"memory": "5g"}}))).unwrap();
    assert_eq!(world.counts(["earlier", "job.j"]), [0, 1]);
    world.down("holder");
    assert_eq!(world.counts(["earlier", "job.j"]), [1, 2]);
}

#[test]
fn the_ranking_decides_which_instances_tasks_get() {
    let instances_used = |ranking: &str| {
        let mut world = World::new("fleet.warm_instances = 8\nfleet.max_instances = 8");
        world.run_for(SECOND);
        let spec = job_spec("j", 4, json!({"resources": {"memory": "10g"}}));
        world.submit_job(JobSpec { ranking: ranking.to_owned(), ..spec }).unwrap();
        assert_eq!(world.counts(["job.j"]), [4]);
        world.layout("job.j").len()
    };
    assert_eq!(["best-fit", "spread", "sampling"].map(instances_used), [1, 4, 4]);
}

#[test]
fn a_bad_job_is_refused_with_its_cause() {
    let mut world = World::default();
    for (spec, cause) in [
        (job(0), "from 1 to 100000 tasks"),
        (JobSpec { retries: 101, ..job(1) }, "retries"),
        (JobSpec { ranking: "random".into(), ..job(1) }, "best-fit, spread and sampling"),
        (job_spec("j", 1, json!({"resources": {"memory": "61g"}})), "memory = 61GiB"),
    ] {
        assert_contains(&world.submit_job(spec).unwrap_err().message, cause);
    }
    assert_contains(&world.apply("job.j", sized(1, "1g"), false).unwrap_err().message, "kept for jobs");
}

#[test]
fn a_jobs_limit_on_launches_applies_to_it_in_a_shared_plan_and_to_nobody_else() {
    let mut world = World::new("tenants = { a = {}, b.quota.memory = '600g' }\nfleet.hold_after = '1m'");
    let spec = |name: &str, memory: &str| JobSpec {
        tenant: Some(name.to_owned()),
        ..job_spec(name, 99, json!({"resources": {"memory": memory}}))
    };
    let specs = [JobSpec { max_instances: Some(0), ..spec("a", "45g") }, spec("b", "20g")];
    world.batch(|manager, now| specs.map(|spec| manager.submit_job(now, spec).unwrap()));
    assert_eq!((world.counts(["job.a", "job.b"]), world.cloud.launched()), ([0, 30], 10));

    world.run_for(2 * MINUTE);
    world.put("later", ranked("a", 0, 2, 2));
    assert_eq!(world.counts(["later"]), [2]);
}

#[test]
fn a_fatal_error_fails_only_a_job_that_has_never_run() {
    for (has_run, state) in [(false, "failed"), (true, "running")] {
        let mut world = World::default();
        if has_run {
            world.submit_job(job(1)).unwrap();
            world.run_for(2 * MINUTE);
            world.cloud.lose(world.now, "vm-1");
        }
        world.fates.insert("launch", Fate::refused(fatal("not allowed")));
        world.submit_job(job(1)).unwrap();
        world.run_for(10 * MINUTE);
        assert_eq!(world.job("j").state, state);
    }
}

#[test]
fn a_job_can_end_in_the_middle_of_a_long_draft() {
    let mut world = World::new("instance_types = [{ name = 't', resources.memory = '20000m', max_instances = 1 }]");
    let spec = |name: &str, tenant: &str, memory: &str| JobSpec {
        tenant: Some(tenant.to_owned()),
        ..job_spec(name, 20_000, json!({"resources": {"memory": memory}}))
    };
    let specs = [spec("a", "a", "1m"), spec("b", "b", "1m"), JobSpec { priority: 1, ..spec("j", "c", "10001m") }];
    world.cloud.behaviour.boot_time = MINUTE;
    world.batch(|manager, now| specs.map(|spec| manager.submit_job(now, spec).unwrap()));
    assert!(world.containers().is_empty(), "the draft should still be under way");
    world.cancel_job("j").unwrap();
    world.run_until("the draft's end", |world| world.manager().get_fleet().containers > 0);
    assert_eq!(world.job("j").state, "cancelled");
}

/// It would take an unbought launch from the cluster, which is then dropped, and ordered for the cluster again.
#[test]
fn a_job_that_is_at_its_own_limit_preempts_nothing() {
    let mut world = World::new("fleet.max_instances = 2");
    world.submit_job(JobSpec { priority: 5, max_instances: Some(0), ..job(1) }).unwrap();
    world.up("low", 4);
    world.restart();
    assert_eq!((world.counts(["job.j", "low"]), world.count_events("preempted")), ([0, 4], 0));
}

#[test]
fn what_is_under_way_is_listed_and_counted_apart_from_what_has_ended() {
    let mut world = World::new("fleet.max_instances = 1");
    for name in ["a", "b"] {
        world.submit_job(job_spec(name, 5, json!({}))).unwrap();
    }
    world.cancel_job("a").unwrap();
    for _ in 0..2 {
        world.run_for(SECOND);
        let names = |ended| -> String {
            world.manager().list_jobs(None, ended, None, 9).into_iter().map(|job| job.name).collect()
        };
        assert_eq!([None, Some(false), Some(true)].map(names), ["ab", "b", "a"]);
        assert_eq!(world.job("b").reason.unwrap().code, "backlog");

        let census = world.manager().get_census();
        let counts = [census.jobs, census.containers, census.clusters].concat();
        assert_eq!(
            Vec::from_iter(counts.iter().map(|each| (&*each.state, each.count))),
            [("running", 1), ("running", 2)]
        );
        assert_eq!((census.instances[0].count, &census.instances[0].used), (1, &census.instances[0].capacity));
        world.restart();
    }
}
