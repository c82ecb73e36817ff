//! Finds the Workers that would lose work if they were decommissioned.

use super::daemons::address_of;
use super::rest::{Driver, Survey, Worker};
use crate::model::contract::ContainerStatus;

/// Without these, an executor that is to go takes its shuffle files with it.
const NEEDED: [&str; 3] = [
    "spark.decommission.enabled",
    "spark.storage.decommission.enabled",
    "spark.storage.decommission.shuffleBlocks.enabled",
];

/// Blocks of a local checkpoint cannot be computed again.
const CACHED_BLOCKS: &str = "spark.storage.decommission.rddBlocks.enabled";

/// With either, it is killed whether or not its tasks have ended.
const DEADLINES: [&str; 2] =
    ["spark.executor.decommission.killInterval", "spark.executor.decommission.forceKillTimeout"];

/// The ids of those among the cluster's containers.
pub fn pinned(survey: &Survey, containers: &[ContainerStatus]) -> Vec<String> {
    // Any application can get an executor on any Worker at any moment.
    let all_hand_over = survey.applications.iter().all(|one| one.driver.as_ref().is_some_and(hands_over));
    let alive = || survey.workers.iter().filter(|worker| worker.state == "ALIVE");
    // Spark forgets all shuffle output under a name when one of its Workers leaves. On loopback, every instance has that name.
    let shares_its_name = |worker: &Worker| {
        let is_local = worker.host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback());
        is_local || alive().filter(|other| other.host == worker.host).nth(1).is_some()
    };
    let at_risk = alive().filter(|worker| !all_hand_over || !survey.applications.is_empty() && shares_its_name(worker));
    let places: Vec<_> = at_risk.map(|worker| (address_of(&worker.host), worker.port)).collect();
    let is_pinned = |container: &&ContainerStatus| {
        let ports =
            container.endpoint.iter().flat_map(|own| own.ports.iter().map(|port| (own.address.clone(), port.number)));
        ports.into_iter().any(|place| places.contains(&place))
    };
    containers.iter().filter(is_pinned).map(|container| container.id.clone()).collect()
}

fn hands_over(driver: &Driver) -> bool {
    let is = |key, value| driver.setting(key).is_some_and(|given| given.eq_ignore_ascii_case(value));
    NEEDED.iter().all(|key| is(key, "true"))
        && !is(CACHED_BLOCKS, "false")
        && DEADLINES.iter().all(|key| driver.setting(key).is_none())
// Such a stage keeps looking for each block where that was when it began.
&& driver.stages.iter().all(|stage| stage.shuffle_read_bytes == 0)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::contract::{Endpoint, Port};

    const OWN_NAMES: [&str; 2] = ["[0:0:0:0:0:ffff:10.0.0.1]", "[00:0:0:0:0:ffff:10.0.0.1]"];

    fn application(changes: &[(&str, &str)]) -> Value {
        let settings: Vec<_> = changes.iter().copied().chain(NEEDED.map(|key| (key, "true"))).collect();
        let environment = json!({"sparkProperties": settings, "resourceProfiles": []});
        let driver = json!({"environment": environment, "stages": [], "executors": []});
        json!({"id": "a", "state": "RUNNING", "cores": 1, "memoryperexecutor": 1, "driver": driver})
    }

    /// How many of these Workers are pinned.
    fn count(hosts: &[&str], applications: &[Value]) -> usize {
        let worker = |(port, host): (u16, &&str)| json!({"host": host, "port": port, "state": "ALIVE", "coresused": 1});
        let survey = json!({"workers": Vec::from_iter((1..).zip(hosts).map(worker)), "activeapps": applications});
        let container = |(number, host): (u16, &&str)| ContainerStatus {
            endpoint: Some(Endpoint { address: address_of(host), ports: vec![Port { name: "rpc".into(), number }] }),
            ..ContainerStatus::example("worker")
        };
        pinned(&serde_json::from_value(survey).unwrap(), &Vec::from_iter((1..).zip(hosts).map(container))).len()
    }

    #[test]
    fn one_application_that_would_not_hand_over_its_work_pins_every_worker() {
        assert_eq!(count(&OWN_NAMES, &[application(&[])]), 0);
        let mut unreadable = application(&[]);
        unreadable["driver"] = Value::Null;
        let mut reading = application(&[]);
        reading["driver"]["stages"] = json!([{"resourceProfileId": 0, "numTasks": 9, "numActiveTasks": 1, "numCompletedIndices": 1, "shuffleReadBytes": 5}]);
        let unsafe_settings = [(NEEDED[1], "false"), (CACHED_BLOCKS, "FALSE"), (DEADLINES[1], "60s")];
        for risky in unsafe_settings.map(|change| application(&[change])).into_iter().chain([unreadable, reading]) {
            assert_eq!(count(&OWN_NAMES, &[application(&[]), risky.clone()]), 2, "{risky}");
        }
    }

    #[test]
    fn workers_that_share_a_host_name_are_pinned_while_any_application_runs() {
        let hosts = ["10.0.0.1", "10.0.0.1", "10.0.0.2", "127.0.0.1"];
        assert_eq!((count(&hosts, &[application(&[])]), count(&hosts, &[])), (3, 0));
    }
}
