use serde_json::{Value, json};

use super::*;
use crate::model::contract::Port;
use crate::spark::rest::TaskTotals;

fn sample_of(group: &str, applications: Value) -> Sample {
    sample_after(&mut TaskTotals::new(), group, applications)
}

/// `worker` has four cores, and `gpu` has eight and two GPUs. Each has two containers on the host `h`.
fn sample_after(last: &mut TaskTotals, group: &str, applications: Value) -> Sample {
    let offer = |cores, gpus: Option<u64>| Offer {
        cores,
        heap: Size(4096),
        devices: gpus.map(|count| ("gpu".to_owned(), count)).into_iter().collect(),
    };
    let offers = [(WORKER.to_owned(), offer(4, None)), ("gpu".to_owned(), offer(8, Some(2)))].into();
    let container = |(group, number): (&str, u16)| ContainerStatus {
        id: format!("c{number}"),
        cluster: "etl".into(),
        group: group.into(),
        state: "running".into(),
        instance: "i".into(),
        provider_id: None,
        tenant: "default".into(),
        class: "guaranteed".into(),
        limits: vec![],
        resources: vec![],
        endpoint: Some(Endpoint { address: "h".into(), ports: vec![Port { name: "ui".into(), number }] }),
        extensions: vec![],
    };
    let containers = [(WORKER, 1), (WORKER, 2), ("gpu", 3), ("gpu", 4)].map(container);
    let workers = json!([{"host": "h", "port": 2, "state": "ALIVE", "coresused": 2}]);
    let mut survey: Survey = serde_json::from_value(json!({"workers": workers, "activeapps": applications})).unwrap();
    survey.compare_with(last);
    sample(&Some(survey), &offers, group, &containers)
}

/// Its default executors have two cores. A stage is a profile and the tasks left; an executor is a Worker and its tasks.
fn application(cores: u64, stages: &[(u64, u64)], executors: &[(u16, u64)], settings: Value) -> Value {
    let amount = |amount: f64| json!({"amount": amount});
    let mut profiles = vec![json!({"id": 0,
        "executorResources": {"cores": amount(2.0), "memory": amount(1024.0)}, "taskResources": {"cpus": amount(1.0)}})];
    if stages.iter().any(|stage| stage.0 == 1) {
        profiles
            .push(json!({"id": 1, "executorResources": {"gpu": amount(1.0)}, "taskResources": {"gpu": amount(1.0)}}));
    }
    let stages = stages.iter().map(|(profile, left)| {
        json!({"resourceProfileId": profile, "numTasks": left + 5, "numActiveTasks": 0, "numCompletedIndices": 5})
    });
    let executors = executors.iter().map(|(port, tasks)| {
        json!({"id": "1", "resourceProfileId": 0, "hostPort": "h:9", "totalCores": 2, "activeTasks": tasks,
            "executorLogs": {"stdout": format!("http://h:{port}/logPage/")}})
    });
    json!({"id": "app", "state": "RUNNING", "cores": cores, "memoryperexecutor": 1024, "driver": {
        "environment": {"sparkProperties": settings, "resourceProfiles": profiles},
        "stages": stages.collect::<Value>(), "executors": executors.collect::<Value>()}})
}

fn loads(group: &str, application: Value) -> Vec<(u64, Option<u64>)> {
    sample_of(group, json!([application]))
        .consumers
        .iter()
        .map(|consumer| (consumer.wanted, consumer.granted))
        .collect()
}

#[test]
fn tasks_that_are_left_count_in_workers_and_a_worker_without_any_is_idle() {
    let busy = application(4, &[(0, 7), (0, 3)], &[(1, 2), (2, 0)], json!([]));
    assert_eq!(loads(WORKER, busy.clone()), [(2500, Some(1000))]);
    let sample = sample_of(WORKER, json!([busy]));
    assert_eq!((sample.is_complete, sample.idle), (true, vec!["c2".to_owned()]));
}

#[test]
fn an_application_wants_no_more_than_its_own_limits_allow() {
    let limited = |settings| loads(WORKER, application(0, &[(0, 100)], &[], settings));
    assert_eq!(limited(json!([["spark.cores.max", "8"]])), [(2000, Some(0))]);
    let dynamic = json!([["spark.dynamicAllocation.enabled", "true"], ["spark.dynamicAllocation.maxExecutors", "3"]]);
    assert_eq!(limited(dynamic), [(1500, Some(0))]);
}

#[test]
fn an_idle_notebook_waits_for_nothing_but_a_new_application_does() {
    let mut idle = application(0, &[], &[], json!([]));
    assert_eq!(loads(WORKER, idle.clone()), [(0, None)]);
    idle["state"] = "WAITING".into();
    assert_eq!(loads(WORKER, idle.clone()), [(0, Some(0))]);
    idle["driver"]["environment"]["sparkProperties"] = json!([["spark.dynamicAllocation.enabled", "true"]]);
    assert_eq!(loads(WORKER, idle), [(0, None)]);
}

#[test]
fn each_profile_loads_the_group_that_can_run_it() {
    let staged = application(2, &[(0, 2), (1, 6)], &[(1, 2)], json!([]));
    assert_eq!(loads(WORKER, staged.clone()), [(500, Some(500))]);
    assert_eq!(loads("gpu", staged), [(3000, Some(0))], "two GPUs make two slots, whatever the cores");
}

#[test]
fn tasks_on_somebody_elses_workers_are_no_load() {
    assert_eq!(loads(WORKER, application(2, &[(0, 6)], &[(99, 2)], json!([]))), [(1000, Some(500))]);
}

#[test]
fn a_driver_that_cannot_be_read_may_be_using_any_executor_and_waits_if_it_has_none() {
    let sample = sample_of(WORKER, json!([{"id": "app", "state": "WAITING", "cores": 0, "memoryperexecutor": 9000}]));
    assert_eq!((sample.is_complete, sample.idle), (false, vec!["c1".to_owned()]));
    let needs = vec![Amount { name: "memory".into(), value: 9000 }];
    assert_eq!(
        sample.consumers,
        [Consumer { name: "app/0".into(), wanted: 0, granted: Some(0), needs, extensions: Vec::new() }]
    );
}

#[test]
fn tasks_that_came_and_went_between_two_samples_are_the_least_load() {
    let mut last = TaskTotals::new();
    let wanted = [(1, 0), (1, 8), (1, 8), (1, 9), (1, 9), (99, 20)].map(|(worker, total)| {
        let mut between_jobs = application(2, &[], &[(worker, 0)], json!([]));
        between_jobs["driver"]["executors"][0]["totalTasks"] = total.into();
        sample_after(&mut last, WORKER, json!([between_jobs])).consumers[0].wanted
    });
    assert_eq!(wanted, [0, 1, 0, 1, 0, 0]);
}

#[test]
fn fuzz_what_spark_reports() {
    let settings = json!([["spark.cores.max", "8"], ["spark.dynamicAllocation.enabled", "true"]]);
    let seed = application(4, &[(0, 7), (1, 3)], &[(1, 2), (9, 1)], settings).to_string();
    crate::util::fuzz::fuzz(&[&seed], |text| {
        let is_application = |read: &Value| <Application as serde::Deserialize>::deserialize(read).is_ok();
        let Some(read) = serde_json::from_str(text).ok().filter(is_application) else { return false };
        assert!([WORKER, "gpu"].iter().all(|group| sample_of(group, json!([read])).idle.len() <= 2));
        true
    });
}
