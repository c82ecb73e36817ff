//! The metric `backlog`: applications' running and waiting tasks, in thousandths of a Worker's task slots.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use reqwest::Url;

use super::daemons::address_of;
use super::rest::{Application, Driver, Executor, ResourceProfile, Survey};
use super::spec::WORKER;
use super::state::Offer;
use crate::model::contract::{Amount, Consumer, ContainerStatus, Endpoint, Sample, running};
use crate::model::units::Size;

const DEFAULT_PROFILE: i64 = 0;

/// What an executor's request can name besides custom resources.
const BUILT_IN: [&str; 5] = ["cores", "memory", "memoryOverhead", "offHeap", "pyspark.memory"];

/// What one application wants in one of its resource profiles.
struct Demand {
    name: String,
    /// With no cores, it takes all of a Worker's.
    executor: Offer,
    /// What a task takes, by resource.
    task: BTreeMap<String, f64>,
    tasks: u64,
    /// Short jobs can come and go between two samples.
    has_worked: bool,
    granted_cores: u64,
    /// Whether having no cores means that it waits.
    wants_any: bool,
    most_cores: Option<u64>,
    most_executors: Option<u64>,
}

pub fn sample(
    survey: &Option<Survey>,
    offers: &BTreeMap<String, Offer>,
    group: &str,
    containers: &[ContainerStatus],
) -> Sample {
    let (Some(survey), Some(offer)) = (survey, offers.get(group)) else {
        return Sample { consumers: vec![], offer: vec![], is_complete: false, idle: vec![], extensions: vec![] };
    };
    let is_complete = survey.applications.iter().all(|application| application.driver.is_some());
    let workers = containers.iter().filter(|container| offers.contains_key(&container.group));
    let workers: Vec<&Endpoint> = workers.filter_map(|container| container.endpoint.as_ref()).collect();
    let demands = survey.applications.iter().flat_map(|application| demands(application, &workers));

    let drivers = survey.applications.iter().flat_map(|application| &application.driver);
    let busy: Vec<Place> = drivers.flat_map(Driver::busy_executors).map(Place::of).collect();
    let is_idle = |worker: &Endpoint| {
        // Any executor may belong to a driver that could not be read.
        (is_complete || !has_executor(survey, worker)) && !busy.iter().any(|place| place.is(worker))
    };
    let idle = running(containers, group).into_iter().filter(|worker| worker.endpoint.as_ref().is_some_and(is_idle));
    Sample {
        consumers: demands.filter(|demand| demand.group(offers) == group).map(|demand| demand.on(offer)).collect(),
        offer: amounts(offer),
        is_complete,
        idle: idle.map(|worker| worker.id.clone()).collect(),
        extensions: Vec::new(),
    }
}

/// An application's ordinary executors.
pub(super) struct Executors {
    pub per_worker: u64,
    pub held: u64,
    /// To give each of its tasks a slot.
    pub needed: u64,
}

pub(super) fn executors(application: &Application, offer: &Offer, workers: &[&Endpoint]) -> Executors {
    let ordinary = format!("{}/{DEFAULT_PROFILE}", application.id);
    let Some(mut demand) = demands(application, workers).into_iter().find(|demand| demand.name == ordinary) else {
        return Executors { per_worker: 1, held: 0, needed: 0 };
    };
    let (slots, per_worker) = demand.fit_to(offer);
    let cores = demand.executor.cores.max(1);
    let limits = demand.most_cores.map(|most| most / cores).into_iter().chain(demand.most_executors);
    let needed = limits.fold(demand.tasks.div_ceil(slots).max(demand.wants_any.into()), u64::min);
    Executors { per_worker, held: demand.granted_cores.div_ceil(cores), needed }
}

fn demands(application: &Application, workers: &[&Endpoint]) -> Vec<Demand> {
    let name = |profile| format!("{}/{profile}", application.id);
    let devices = application.resourcesperexecutor.iter().map(|device| (device.name.clone(), device.amount));
    let known_to_master = Demand {
        name: name(DEFAULT_PROFILE),
        executor: Offer { cores: 0, heap: Size(application.memoryperexecutor), devices: devices.collect() },
        task: BTreeMap::new(),
        tasks: 0,
        has_worked: false,
        granted_cores: application.cores,
        wants_any: true,
        most_cores: None,
        most_executors: None,
    };
    let Some(driver) = &application.driver else { return vec![known_to_master] };

    let is_dynamic = driver.is_on("spark.dynamicAllocation.enabled");
    let limit = |key| driver.setting(key)?.parse().ok();
    // Only the Master knows of an executor that is still starting, and not which profile it is for.
    let starting = driver.executors.iter().fold(application.cores, |cores, it| cores.saturating_sub(it.total_cores));
    let profiles = &driver.environment.resource_profiles;
    let default = profiles.iter().find(|profile| profile.id == DEFAULT_PROFILE);
    let demand = |profile: &ResourceProfile| {
        // A profile that says only what its tasks take gets the default executors, and else their size.
        let is_for_tasks = profile.executor_resources.is_empty();
        let asked =
            |name| [Some(profile), default].into_iter().find_map(|profile| profile?.executor_resources.get(name));
        let devices = default.filter(|_| is_for_tasks).unwrap_or(profile).executor_resources.iter();
        let devices = devices.filter(|(name, _)| !BUILT_IN.contains(&name.as_str()));
        let owner = if is_for_tasks && !is_dynamic { DEFAULT_PROFILE } else { profile.id };
        let cores =
            driver.executors.iter().filter(|executor| executor.resource_profile_id == owner).map(|it| it.total_cores);
        let task = default.into_iter().chain([profile]).flat_map(|profile| &profile.task_resources);
        let tasks = driver.tasks(profile.id, workers);
        Demand {
            name: name(profile.id),
            executor: Offer {
                cores: asked("cores").map_or(0, |cores| cores.amount as u64),
                heap: Size(asked("memory").map_or(application.memoryperexecutor, |heap| heap.amount as u64)),
                devices: devices.map(|(name, request)| (name.clone(), request.amount as u64)).collect(),
            },
            task: task.map(|(name, request)| (name.clone(), request.amount)).collect(),
            tasks,
            has_worked: driver.has_worked(profile.id, workers),
            granted_cores: cores.fold(starting, u64::saturating_add).min(application.cores),
            // It may be holding its first job back until it has an executor.
            wants_any: tasks > 0 || !is_dynamic && application.state == "WAITING" && profile.id == DEFAULT_PROFILE,
            most_cores: limit("spark.cores.max"),
            most_executors: limit("spark.dynamicAllocation.maxExecutors").filter(|_| is_dynamic),
        }
    };
    profiles.iter().map(demand).collect()
}

impl Driver {
    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        self.environment.spark_properties.iter().find(|setting| setting.0 == key).map(|setting| setting.1.trim())
    }

    pub(super) fn is_on(&self, key: &str) -> bool {
        self.setting(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn busy_executors(&self) -> impl Iterator<Item = &Executor> {
        self.executors.iter().filter(|executor| executor.id != "driver" && executor.active_tasks > 0)
    }

    fn has_worked(&self, profile: i64, workers: &[&Endpoint]) -> bool {
        let used = self.executors.iter().filter(|it| it.has_worked && it.resource_profile_id == profile);
        used.map(Place::of).any(|place| workers.iter().any(|worker| place.is(worker)))
    }

    /// Those that wait or run, but not on Workers that somebody else has added to the Master.
    fn tasks(&self, profile: i64, workers: &[&Endpoint]) -> u64 {
        let stages = self.stages.iter().filter(|stage| stage.resource_profile_id == profile);
        let left =
            stages.map(|stage| stage.num_tasks.saturating_sub(stage.num_completed_indices).max(stage.num_active_tasks));
        let elsewhere = self.busy_executors().filter(|executor| {
            let place = Place::of(executor);
            executor.resource_profile_id == profile && !workers.iter().any(|worker| place.is(worker))
        });
        let all = left.chain(elsewhere.map(|executor| -executor.active_tasks));
        all.fold(0, i64::saturating_add).max(0) as u64
    }
}

impl Demand {
    /// The group with the plainest Workers that can run it. If none can, the component tells the user so.
    fn group<'a>(&self, offers: &'a BTreeMap<String, Offer>) -> &'a str {
        let able = offers.iter().filter(|(_, offer)| offer.holds(&self.executor) > 0);
        let plainest = able.min_by_key(|(name, offer)| (*name != WORKER, offer.devices.len(), offer.heap));
        plainest.map_or(WORKER, |(name, _)| name)
    }

    /// Returns the tasks that an executor runs at once, and the executors that a Worker does.
    fn fit_to(&mut self, offer: &Offer) -> (u64, u64) {
        if self.executor.cores == 0 {
            self.executor.cores = offer.cores;
        }
        let executor = &self.executor;
        let has = |name: &str| if name == "cpus" { Some(executor.cores) } else { executor.devices.get(name).copied() };
        // The addition makes up for fractions such as 0.1, which a float holds only roughly.
        let slots = self.task.iter().filter_map(|(name, each)| Some((has(name)? as f64 / each + 1e-9) as u64));
        (slots.min().unwrap_or(executor.cores).max(1), offer.holds(executor).max(1))
    }

    fn on(mut self, offer: &Offer) -> Consumer {
        let needs = amounts(&self.executor);
        let (slots, executors_per_worker) = self.fit_to(offer);
        let executor = &self.executor;
        let of_a_worker = |amount: u64, per_executor: u64| {
            amount.saturating_mul(1000).div_ceil(per_executor.max(1).saturating_mul(executors_per_worker))
        };
        let limits = [(self.most_cores, executor.cores), (self.most_executors, 1)];
        let limits = limits.into_iter().filter_map(|(most, per_executor)| Some(of_a_worker(most?, per_executor)));
        Consumer {
            wanted: limits.fold(of_a_worker(self.tasks, slots), u64::min).max(self.has_worked.into()),
            granted: self.wants_any.then(|| of_a_worker(self.granted_cores, executor.cores)),
            needs,
            name: self.name,
            extensions: Vec::new(),
        }
    }
}

fn amounts(offer: &Offer) -> Vec<Amount> {
    let counts = offer.devices.iter().map(|(name, count)| (name.as_str(), *count)).chain([("cpus", offer.cores)]);
    let all = counts.map(|(name, count)| (name, count.saturating_mul(1000))).chain([("memory", offer.heap.0)]);
    all.filter(|(_, value)| *value > 0).map(|(name, value)| Amount { name: name.to_owned(), value }).collect()
}

/// Where an executor runs. Only the links to its logs tell apart the Workers of one host.
struct Place {
    host: String,
    ui_port: Option<u16>,
}

impl Place {
    fn of(executor: &Executor) -> Self {
        let host = executor.host_port.rsplit_once(':').map(|(host, _)| address_of(host)).unwrap_or_default();
        Self { host, ui_port: executor.executor_logs.values().find_map(|link| Url::parse(link).ok()?.port()) }
    }

    fn is(&self, worker: &Endpoint) -> bool {
        self.host == worker.address && self.ui_port.is_none_or(|port| has_port(worker, port))
    }
}

fn has_port(endpoint: &Endpoint, number: u16) -> bool {
    endpoint.ports.iter().any(|port| port.number == number)
}

fn has_executor(survey: &Survey, worker: &Endpoint) -> bool {
    let mut in_use = survey.workers.iter().filter(|known| known.state == "ALIVE" && known.coresused > 0);
    in_use.any(|known| address_of(&known.host) == worker.address && has_port(worker, known.port))
}
