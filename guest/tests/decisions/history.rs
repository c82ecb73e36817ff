//! What runs leave in the history, and the advice on groups that request too much.

use berth_guest::Manager;
use berth_guest::wit::{Configuration, Goal, HistoryEntry, Home, JobSpec, RunSpec, Trial};
use serde_json::json;

use crate::world::{
    MINUTE, Millis, SECOND, World, amount_of, assert_contains, job_spec, owned, run_spec, sized, spec, workload,
};

fn of_workload(name: &str, home: Home, timeout: Option<Millis>) -> RunSpec {
    RunSpec { annotations: workload("etl"), ..run_spec(name, home, timeout, json!({"after": "worker"})) }
}

fn start(world: &mut World, name: &str, home: Home, timeout: Option<Millis>) -> String {
    world.submit_run(of_workload(name, home, timeout)).unwrap();
    world.wait_for_run(name, "running").container.unwrap()
}

fn ephemeral(count: u32, memory: &str) -> Home {
    Home::Ephemeral(spec("own", sized(count, memory)))
}

fn history(world: &World) -> Vec<HistoryEntry> {
    world.manager().list_history(None, None, 0, u32::MAX)
}

fn usable(world: &World) -> usize {
    world.manager().get_evidence(None).unwrap().trials.len()
}

fn trial(workload: &str, instances: u32, runtime: Millis) -> Trial {
    let configuration = Configuration { instance_type: "t".to_owned(), instances };
    Trial { workload: workload.to_owned(), configuration, runtime, is_complete: true, extensions: Vec::new() }
}

#[test]
fn a_run_records_its_time_its_size_its_peak_and_its_neighbours_across_restarts() {
    let mut world = World::default();
    let container = start(&mut world, "job", ephemeral(3, "50g"), None);
    let began = world.run("job").started_at.unwrap();
    world.put("mine", sized(1, "1g"));
    world.put("theirs", owned("blue", 1, 1, json!({"memory": "1g"})));
    world.measure_for(MINUTE, |cluster| if cluster == "own" { 7 } else { 1 });
    world.down("mine");
    world.restart();
    world.measure_for(MINUTE, |_| 1);
    world.kill(&container, 0, true);
    let ended = world.wait_for_run("job", "succeeded").ended_at.unwrap();
    world.restart();

    let [entry] = &history(&world)[..] else { panic!("one entry") };
    let Trial { workload, configuration, runtime, is_complete, .. } = &entry.trial;
    assert_eq!((&**workload, configuration.instances, *runtime, *is_complete), ("etl", 3, ended - began, true));
    assert_eq!(configuration.instance_type, world.instances()[0].instance_type);
    assert_eq!(
        [&entry.requested, &entry.peak].map(|amounts| amount_of(amounts, "memory")),
        [Some(50 << 10), Some(7 << 10)]
    );
    assert_eq!((entry.neighbours, &entry.shared_with[..]), (2, &["mine".to_owned()][..]));
    assert_eq!((entry.source.as_deref(), usable(&world)), (Some("job"), 1));
}

#[test]
fn a_job_records_the_most_instances_that_it_had_at_once() {
    for (exit_code, is_complete) in [(0, true), (1, false)] {
        let mut world = World::new("fleet.max_instances = 2");
        world
            .submit_job(JobSpec { annotations: workload("batch"), retries: 0, ..job_spec("j", 5, json!({})) })
            .unwrap();
        for (running, gibibytes) in [(4, 9), (1, 2)] {
            world.restart();
            world.measure_for(MINUTE, |_| gibibytes);
            assert_eq!(world.running("job.j").len(), running);
            world.running("job.j").iter().for_each(|task| world.kill(task, exit_code, true));
        }
        world.run_for(SECOND);

        let [HistoryEntry { trial, peak, neighbours, .. }] = &history(&world)[..] else { panic!("one entry") };
        assert_eq!((trial.configuration.instances, trial.is_complete, trial.runtime / MINUTE), (2, is_complete, 2));
        assert_eq!((amount_of(peak, "memory"), *neighbours, usable(&world)), (Some(9 << 10), 0, 1));
    }
}

#[test]
fn only_an_end_of_its_own_making_is_recorded() {
    let mut world = World::default();
    world.put("a", sized(1, "50g"));
    let home = || Home::Shared("a".into());
    let container = start(&mut world, "crash", home(), None);
    world.kill(&container, 137, true);
    world.wait_for_run("crash", "failed");
    start(&mut world, "slow", home(), Some(MINUTE));
    world.wait_for_run("slow", "timed-out");
    start(&mut world, "dropped", home(), None);
    world.cancel_run("dropped").unwrap();
    world.submit_run(run_spec("nameless", home(), Some(MINUTE), json!({}))).unwrap();
    world.wait_for_run("nameless", "timed-out");

    let seen: Vec<_> =
        history(&world).into_iter().map(|entry| (entry.source.unwrap(), entry.trial.is_complete)).collect();
    assert_eq!(seen, [("crash".to_owned(), false), ("slow".to_owned(), false)]);
}

#[test]
fn a_run_that_did_not_have_its_instances_to_use_is_listed_and_not_learned_from() {
    let mut world = World::default();
    let container = start(&mut world, "sliver", ephemeral(1, "5g"), None);
    world.kill(&container, 0, true);
    world.wait("own", "stopped");
    world.put("a", sized(1, "50g"));
    for container in ["first", "second"].map(|name| start(&mut world, name, Home::Shared("a".into()), None)) {
        world.kill(&container, 0, true);
    }
    world.run_for(SECOND);

    let causes: Vec<_> = history(&world).into_iter().filter_map(|entry| entry.unused_because).collect();
    let rival = "another run used its cluster meanwhile";
    assert_eq!(causes, ["it reserved only 10% of its instances", rival, rival]);
    assert_eq!(usable(&world), 0);
}

#[test]
fn an_import_is_all_or_nothing_and_can_be_repeated() {
    let mut world = World::default();
    let refusal = world.import_trials(Some("red"), vec![trial("a", 1, 5), trial("no good", 1, 5)]).unwrap_err();
    assert_contains(&refusal.message, "run 2: \"no good\" is not a valid workload name");
    assert_eq!(world.import_trials(Some("red"), vec![trial("a", 1, 5), trial("a", 1, 5)]), Ok(2));
    world.restart();
    assert_eq!(world.import_trials(Some("red"), vec![trial("a", 1, 5), trial("a", 1, 6)]), Ok(1));
    assert_eq!(history(&world).iter().map(|entry| entry.number).collect::<Vec<_>>(), [1, 2, 3]);

    let mut misnamed = of_workload("job", ephemeral(1, "1g"), None);
    misnamed.annotations[0].value = "#0".to_owned();
    assert_contains(&world.submit_run(misnamed).unwrap_err().message, "not a valid workload name");
}

#[test]
fn the_history_drops_the_oldest_of_whoever_has_too_many() {
    let mut world = World::default();
    world.import_trials(Some("blue"), vec![trial("rare", 1, 1)]).unwrap();
    world.import_trials(Some("red"), (1..=25).map(|runtime| trial("often", 1, runtime)).collect()).unwrap();
    assert_eq!(
        history(&world)[1..].iter().map(|entry| entry.trial.runtime).collect::<Vec<_>>(),
        Vec::from_iter(6..=25)
    );

    let many = |count| (1..=count).map(|instances| trial("wide", instances, 1)).collect();
    assert_eq!(world.import_trials(Some("red"), many(10_001)).unwrap_err().code, "limit");
    world.import_trials(Some("red"), many(9_999)).unwrap();
    let kept = history(&world);
    assert_eq!((kept.len(), &*kept[0].trial.workload, kept[1].trial.runtime), (10_001, "rare", 25));
}

fn advice(world: &World, cluster: &str) -> Option<String> {
    world.cluster(cluster).groups.remove(0).oversized
}

#[test]
fn a_group_is_called_oversized_only_after_enough_measuring_and_until_it_has_one_peak() {
    let mut world = World::default();
    world.put("idle", sized(1, "30g"));
    world.put("busy", sized(1, "30g"));
    let usual = |cluster: &str| if cluster == "idle" { 2 } else { 11 };
    world.measure_for(4 * MINUTE, usual);
    assert_eq!(advice(&world, "idle"), None);
    world.measure_for(2 * MINUTE, usual);
    assert_contains(&advice(&world, "idle").unwrap(), "memory = 30GiB and has used at most 2GiB, so 3GiB may do");
    assert_eq!(advice(&world, "busy"), None);

    world.measure_for(35 * SECOND, |_| 25);
    world.measure_for(MINUTE, usual);
    assert_eq!(advice(&world, "idle"), None);
}

#[test]
fn the_servers_downtime_is_never_recorded_as_a_runtime() {
    let mut world = World::default();
    let container = start(&mut world, "r", ephemeral(2, "29g"), None);
    world.crash();
    world.kill(&container, 0, false);
    world.run_for(60 * MINUTE);
    world.restart();
    world.wait_for_run("r", "succeeded");
    assert!(history(&world).is_empty());
}

#[test]
fn more_runs_than_are_kept_can_be_imported_again_too() {
    let mut world = World::default();
    let runs = || (1..=25).map(|minutes| trial("etl", 1, minutes * MINUTE)).collect();
    assert_eq!([(); 2].map(|()| world.import_trials(Some("default"), runs()).unwrap()), [20, 0]);
}

#[test]
fn forgetting_a_workload_spares_other_workloads_and_other_tenants() {
    let mut world = World::default();
    world.import_trials(Some("red"), vec![trial("a", 1, 5), trial("a", 2, 3), trial("b", 1, 5)]).unwrap();
    world.import_trials(Some("blue"), vec![trial("a", 1, 5)]).unwrap();
    assert_eq!(world.forget_workload(Some("red"), "a"), Ok(2));
    world.restart();
    let kept = history(&world).into_iter().map(|entry| format!("{}/{}", entry.tenant, entry.trial.workload));
    assert_eq!(kept.collect::<Vec<_>>(), ["red/b", "blue/a"]);
}

#[test]
fn the_evidence_gives_the_cheapest_configuration_that_meets_a_deadline() {
    let mut world =
        World::new("instance_types = [{ name = 't', resources = { memory = '60g', cpus = 8 }, price = 1 }]");
    let trials =
        [1, 2, 4, 8, 16, 32].map(|instances| trial("etl", instances, 5 * MINUTE + 80 * MINUTE / u64::from(instances)));
    world.import_trials(None, trials.into()).unwrap();
    let evidence = world.manager().get_evidence(None).unwrap();
    let goal = Goal { workload: "etl".into(), within: Some(35 * MINUTE), confidence: 80, extensions: Vec::new() };
    let candidates = Manager::recommend(&evidence.trials, evidence.catalog, &goal).unwrap().candidates;
    let choice = candidates.iter().find(|candidate| candidate.meets_goal).unwrap();
    assert_eq!(choice.configuration.instances, 4);
}
