//! How large a Worker is, and what it offers. Standalone Spark counts only the executors' heap, so everything else
//! has to be taken off before it is offered.

use std::collections::BTreeMap;

use super::conf::{self, Conf};
use super::profile::Profile;
use super::state::Offer;
use crate::model::units::{Resources, Size};

/// The memory of a Master or Worker daemon: a small heap, and what the JVM needs around it.
pub const DAEMON: Size = Size(320);
const DAEMON_BEYOND_HEAP: u64 = 192;

/// Spark refuses an executor with less.
pub const LEAST_HEAP: u64 = 450;

/// For a heap that we choose: some garbage collectors report less than they were given.
const LEAST_CHOSEN_HEAP: u64 = 512;

/// As on general-purpose cloud instances.
const MEMORY_PER_CORE: u64 = 4096;

/// A resource of which a Worker has more is something to measure, such as bandwidth, and not a set of devices.
pub const MOST_DEVICES: u64 = 256;
pub const HEAP: &str = "spark.executor.memory";
pub const CORES: &str = "spark.executor.cores";

/// Any setting that starts with one of these describes an executor's size.
const SIZING_KEYS: [&str; 6] = [
    HEAP,
    CORES,
    "spark.executor.minMemoryOverhead",
    "spark.executor.pyspark.memory",
    "spark.executor.resource.",
    "spark.memory.offHeap.size",
];

#[derive(Debug)]
pub struct WorkerSize {
    /// Of the container.
    pub resources: Resources,
    pub offer: Offer,
    /// The settings of an executor that fits, a whole number of times.
    pub executor: Conf,
}

/// What is known of a Worker.
pub struct WorkerRequest<'a> {
    pub conf: &'a Conf,
    pub is_python: bool,
    pub resources: &'a Resources,
    pub default_memory: Size,
    /// Of an executor, if neither the resources nor the settings give its cores.
    pub least_cores: u64,
    /// Then a Worker of a given memory leaves a daemon's share unclaimed. The Master fits beside any of them, and never
    /// costs an instance.
    pub hosts_master: bool,
}

/// Berth's name for a resource of Spark's.
pub fn resource_name(device: &str) -> &str {
    if device == "gpu" { "gpus" } else { device }
}

/// The Worker's resources that Spark can hand out, under Spark's names. A fraction of a device is still one address.
fn devices(resources: &Resources) -> BTreeMap<String, u64> {
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let custom = resources.0.iter().filter(|(name, _)| !matches!(name.as_str(), "memory" | "cpus" | "disk"));
    custom
        .map(|(name, amount)| (if name == "gpus" { "gpu" } else { name }.to_owned(), amount.div_ceil(1000)))
        .filter(|(name, count)| is_plain(name) && (1..=MOST_DEVICES).contains(count))
        .collect()
}

impl WorkerRequest<'_> {
    /// What the resources leave open comes from the settings, and the other way round.
    pub fn size(&self) -> Result<WorkerSize, String> {
        let describes_executor = self.conf.0.keys().any(|key| SIZING_KEYS.iter().any(|start| key.starts_with(start)));
        let memory = self.resources.memory().or((!describes_executor).then_some(self.default_memory));
        let for_daemons = DAEMON.0 * if self.hosts_master { 2 } else { 1 };
        let space = memory.map(|memory| memory.0.saturating_sub(for_daemons));
        let cpus = self.resources.0.get("cpus").map(|milli_cpus| (milli_cpus / 1000).max(1));
        // What is wrong with it, the profile says.
        let task_cores =
            self.conf.read("spark.task.cpus", conf::real).ok().flatten().map_or(1, |cpus| cpus.ceil() as u64).max(1);
        let least_cores = cpus.map_or(self.least_cores.max(task_cores), |cpus| task_cores.min(cpus));
        let usual_cores = cpus.or(memory.map(|memory| memory.0 / MEMORY_PER_CORE)).unwrap_or(0).max(least_cores);

        let mut executor = Conf::of([(CORES, usual_cores.to_string().as_str())]).with(self.conf);
        let asked = Profile::of(&executor, self.is_python)?;
        let count = self.executors(&asked, space, cpus.map(|cpus| (cpus, least_cores)))?;
        let heap = match space.filter(|_| !self.conf.has(HEAP)) {
            Some(space) => largest_heap(&asked, space / count),
            None if asked.heap_mib < LEAST_HEAP => return Err(format!("{HEAP} must be at least {LEAST_HEAP}m")),
            None => asked.heap_mib,
        };
        let least_heap = if self.conf.has(HEAP) { heap } else { heap.max(LEAST_CHOSEN_HEAP) };
        let needed = asked.total_with(least_heap).saturating_mul(count);
        if let Some(memory) = memory.filter(|_| Some(needed) > space) {
            let least = Size(needed.saturating_add(for_daemons));
            return Err(format!(
                "a Spark Worker needs at least {least} of memory, for Spark's daemons and {count} x {} of heap with \
                 its overhead, but has {memory}",
                Size(least_heap)
            ));
        }
        let cores = if self.conf.has(CORES) { asked.cores } else { (usual_cores / count).max(least_cores) };

        let mut resources = self.resources.clone();
        resources.0.insert("memory".to_owned(), space.unwrap_or(needed).saturating_add(DAEMON.0));
        let reserved = asked.devices().into_iter().chain(self.conf.has(CORES).then(|| ("cpus".to_owned(), cores)));
        for (name, amount) in reserved {
            resources.0.entry(resource_name(&name).to_owned()).or_insert((amount * 1000).saturating_mul(count));
        }
        let offer =
            Offer { cores: cores * count, heap: Size(heap.saturating_mul(count)), devices: devices(&resources) };
        if let Some(name) = asked.devices().keys().find(|name| !offer.devices.contains_key(*name)) {
            return Err(format!(
                "a Worker cannot offer {name:?}: it takes up to {MOST_DEVICES} devices with a plain name"
            ));
        }

        executor.set(HEAP, format!("{heap}m"));
        executor.set(CORES, cores);
        for (name, amount) in offer.devices.iter().filter(|(_, amount)| **amount >= count) {
            let key = format!("spark.executor.resource.{name}.amount");
            executor.0.entry(key).or_insert_with(|| (amount / count).to_string());
        }
        Profile::of(&executor, self.is_python)?;
        Ok(WorkerSize { resources, offer, executor })
    }

    /// How many executors a Worker holds: as many as fit of whatever is given for both. `cpus` come with the least that
    /// one needs of them.
    fn executors(&self, asked: &Profile, space: Option<u64>, cpus: Option<(u64, u64)>) -> Result<u64, String> {
        let by_memory = space.filter(|_| self.conf.has(HEAP)).map(|space| (space / asked.total_mib.max(1)).max(1));
        let mut limits = Vec::from_iter(by_memory.map(|count| count.min(cpus.map_or(count, |(has, each)| has / each))));
        let (devices, cpus) = (devices(self.resources), cpus.map(|(has, _)| has));
        let given_devices =
            asked.devices().into_iter().filter_map(|(name, each)| Some((*devices.get(&name)?, each, name)));
        let given_cores = cpus.filter(|_| self.conf.has(CORES)).map(|cpus| (cpus, asked.cores, "cores".to_owned()));
        for (has, each, name) in given_devices.chain(given_cores) {
            if has < each {
                return Err(format!("{name}: Spark's settings give an executor {each}, but a Worker has only {has}"));
            }
            limits.push(has / each);
        }
        Ok(limits.into_iter().min().unwrap_or(1))
    }
}

fn largest_heap(profile: &Profile, space: u64) -> u64 {
    let bits = (0..u64::BITS).rev().map(|bit| 1 << bit);
    bits.fold(0, |heap, bit| if profile.total_with(heap | bit) <= space { heap | bit } else { heap })
}

/// The heap of a daemon that has this much memory.
pub fn daemon_heap(space: Size) -> Result<Size, String> {
    if space < DAEMON {
        return Err(format!("a Spark Master needs at least {DAEMON} of memory, but has {space}"));
    }
    Ok(Size((space.0 - DAEMON_BEYOND_HEAP).min(space.0 * 3 / 4)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Settings are written without `spark.executor.`.
    fn size(resources: &str, settings: &str) -> Result<WorkerSize, String> {
        let settings = settings.split_whitespace().map(|setting| setting.split_once('=').unwrap());
        let conf = Conf(settings.map(|(key, value)| (format!("spark.executor.{key}"), value.to_owned())).collect());
        let resources =
            Resources(resources.split_whitespace().map(|text| Resources::parse_entry(text).unwrap()).collect());
        WorkerRequest {
            conf: &conf,
            is_python: true,
            resources: &resources,
            default_memory: Size::gib(30),
            least_cores: 1,
            hosts_master: true,
        }
        .size()
    }

    #[test]
    fn resources_and_settings_fill_each_others_gaps() {
        // The container's memory and cpus; the offer's heap and cores; an executor's heap and cores.
        for (resources, settings, expected) in [
            ("memory=2g", "", "1728 0, 1024 1, 1024m 1"),
            ("", "instances=3", "30400 0, 27346 7, 27346m 7"),
            ("memory=2g cpus=0.5", "", "1728 500, 1024 1, 1024m 1"),
            ("", "memory=8g cores=4", "9331 4000, 8192 4, 8192m 4"),
            ("", "memory=4096 pyspark.memory=1g", "5849 0, 4096 1, 4096m 1"),
            ("cpus=8", "memory=8g cores=4", "18342 8000, 16384 8, 8192m 4"),
            ("memory=30g", "memory=8g cores=4", "30400 12000, 24576 12, 8192m 4"),
            ("memory=30g cpus=6", "memory=8g", "30400 6000, 24576 6, 8192m 2"),
            ("memory=8g cpus=4", "cores=2 memoryOverhead=1g", "7872 4000, 5504 4, 2752m 2"),
        ] {
            let WorkerSize { resources: Resources(space), offer, executor } = size(resources, settings).unwrap();
            let (memory, cpus) = (space["memory"], space.get("cpus").unwrap_or(&0));
            let (heap, cores) = (&executor.0[HEAP], &executor.0[CORES]);
            let actual = format!("{memory} {cpus}, {} {}, {heap} {cores}", offer.heap.0, offer.cores);
            assert_eq!(actual, expected, "{resources}; {settings}");
        }
    }

    #[test]
    fn devices_are_reserved_for_the_settings_and_offered_from_the_resources() {
        let worker = size("fpga=3 bandwidth=10000", "resource.gpu.amount=2").unwrap();
        assert_eq!(worker.resources.0["gpus"], 2000);
        assert_eq!(worker.offer.devices, [("fpga".to_owned(), 3), ("gpu".to_owned(), 2)].into());
        assert_eq!(worker.executor.0["spark.executor.resource.fpga.amount"], "3");
    }

    #[test]
    fn everything_that_a_worker_runs_fits_its_container() {
        for memory in (1536..200_000).step_by(997) {
            let worker = size(&format!("memory={memory}m"), "").unwrap();
            let heap = worker.offer.heap.0;
            assert!(heap >= 512 && DAEMON.0 + heap + (heap / 10).max(384) <= worker.resources.0["memory"], "{memory}");
        }
    }

    #[test]
    fn what_cannot_work_is_refused_with_what_would() {
        for (resources, settings, advice) in [
            ("memory=1g", "", "at least 1536MiB"),
            ("memory=4g", "memory=4g", "at least 5145MiB"),
            ("cpus=2", "cores=4", "an executor 4, but a Worker has only 2"),
            ("gpus=1", "resource.gpu.amount=2", "gpu: "),
            ("", "memory=100m", "at least 450m"),
        ] {
            let error = size(resources, settings).unwrap_err();
            assert!(error.contains(advice), "{error}");
        }
        assert!(daemon_heap(Size(100)).unwrap_err().contains("320MiB"));
    }
}
