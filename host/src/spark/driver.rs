//! An application's driver, as a container beside the Workers.

use std::collections::BTreeMap;
use std::path::Path;

use super::conf::{self, Conf};
use super::keys::{NO_KILL_LINKS, PYTHON, PYTHON_VARIABLE, is_foreign};
use super::libraries::{ARCHIVES, Libraries};
use super::profile::{Overhead, Profile};
use super::sizing::{CORES, HEAP};
use super::spec::WORKER;
use super::state::{Offer, SparkState};
use super::{agent, event_log, pages, private, tables};
use crate::model::spec::{GroupSpec, ProbeSpec};
use crate::model::units::{Resources, Size};

pub const CONNECT: &str = "connect";
const DRIVER_HEAP: &str = "spark.driver.memory";
const MOST_CORES: &str = "spark.cores.max";
const EXECUTORS: &str = "spark.executor.instances";
const IVY: &str = "spark.jars.ivy";

/// The options of `spark-submit` that take no value.
const SWITCHES: [&str; 7] = ["--load-spark-defaults", "--supervise", "--verbose", "-v", "--version", "--help", "-h"];

/// Those that stand for a setting, and win over `--conf`.
const SHORTHANDS: [(&str, &str); 6] = [
    ("--num-executors", EXECUTORS),
    ("--driver-memory", DRIVER_HEAP),
    ("--driver-cores", "spark.driver.cores"),
    ("--executor-memory", HEAP),
    ("--executor-cores", CORES),
    ("--total-executor-cores", MOST_CORES),
];

pub(super) struct DriverPlace<'a> {
    /// That of its uploads and its own files: `.`, unless it works in the user's folder.
    pub folder: &'a str,
    pub users_folder: Option<&'a Path>,
    /// Whether Berth will collect an event log from `folder`.
    pub keeps_events: bool,
    /// Whether it is a process of the server's machine.
    pub is_local: bool,
    pub has_steady_types: bool,
}

/// There is no `spark.port.maxRetries=0` beside them: executors would get it too, and may share a fixed port's range.
const ADDRESSES: [(&str, &str); 5] = [
    ("spark.driver.host", "${BERTH_HOST}"),
    ("spark.driver.bindAddress", "${BERTH_HOST}"),
    ("spark.driver.port", "${BERTH_PORT_DRIVER}"),
    ("spark.driver.blockManager.port", "${BERTH_PORT_BLOCKS}"),
    ("spark.ui.port", "${BERTH_PORT_UI}"),
];

/// What a driver will request in a cluster with these settings.
pub(crate) fn driver_size(conf: &Conf, submit_arguments: &[String]) -> Result<Resources, String> {
    let Submission { own, rest, .. } = read_options(submit_arguments, |_| false)?;
    resources(conf.clone().with(&own), rest.first())
}

impl SparkState {
    /// A group of one that runs `spark-submit` with these arguments: its options, the application, and the application's.
    /// `env` is what the caller will add to its environment.
    pub(super) fn driver(
        &self,
        arguments: &[String],
        env: &BTreeMap<String, String>,
        place: &DriverPlace,
    ) -> Result<GroupSpec, String> {
        let is_berths =
            |key: &str| is_foreign(key, self.master.is_none()) || ADDRESSES.iter().any(|address| address.0 == key);
        let Submission { own, settings, file, options, rest } = read_options(arguments, is_berths)?;
        let application = rest.first();
        let mut given = Conf::of([NO_KILL_LINKS, private::REDACTION]).with(&self.conf).with(&Conf::of(ADDRESSES));
        if !place.is_local && !given.has(IVY) {
            // The official image's user has no home folder.
            given.set(IVY, "/tmp/.ivy2");
        }
        // Spark prefers the setting to either variable.
        let is_named = |variable| env.contains_key(variable) || self.env.contains_key(variable);
        if (is_named(PYTHON_VARIABLE) || is_named("PYSPARK_DRIVER_PYTHON"))
            && given.0.get(PYTHON) == self.python.as_ref()
        {
            given.0.remove(PYTHON);
        }
        // Under a lower limit on its cores, an application would never get an executor of the cluster's size.
        let most_cores = given.clone().with(&own).read(MOST_CORES, conf::positive_integer)?;
        if let Some(most) = most_cores.filter(|most| Ok(Some(*most)) < given.read(CORES, conf::positive_integer)) {
            given.set(CORES, most);
        }
        let all = given.clone().with(&own);
        self.check_executor(&all)?;
        // Standalone Spark knows only a limit on cores.
        if !all.has(MOST_CORES) && all.read("spark.dynamicAllocation.enabled", conf::boolean)? != Some(true) {
            let (executors, cores) = (all.read(EXECUTORS, conf::integer)?, all.read(CORES, conf::positive_integer)?);
            let most = executors.filter(|count| *count > 0).zip(cores).map(|(count, cores)| count as u64 * cores);
            most.into_iter().for_each(|most| given.set(MOST_CORES, most.min(i32::MAX as u64)));
        }
        let mut given = given.with(&settings);
        let variables: BTreeMap<_, _> = self.env.clone().into_iter().chain(env.clone()).collect();
        let libraries = Libraries::new(&self.requirements, &all, &variables, place.folder);
        given = given.with(&libraries.settings);
        // Settings that Berth cannot read may name a place for events, or a catalogue.
        let knows_all = file.is_none() && !variables.contains_key("SPARK_CONF_DIR");
        if place.keeps_events && knows_all {
            given = given.with(&event_log::settings(&all, place.folder));
        }
        if let Some(metastore) = self.metastore.as_ref().filter(|_| knows_all) {
            given = given.with(&tables::local(metastore, &all, place.users_folder));
        }
        if !all.has(pages::FILTERS) {
            given = given.with(&self.guard());
        }

        let private = given.take_private();

        let launcher =
            [&format!("{}/bin/spark-submit", self.home), "--master", self.master_url(), "--deploy-mode", "client"];
        let command =
            launcher.map(str::to_owned).into_iter().chain(given.to_options()).chain(options).chain(rest.to_vec());
        let mut group = GroupSpec {
            resources: resources(all, application)?,
            command: command.collect(),
            ports: ["driver", "blocks", "ui"].map(str::to_owned).into(),
            after: self.after(),
            placement: self.steady_placement(place.has_steady_types),
            ..self.group("driver")
        };
        private::pass_in_file(&mut group, &private, 1, file);
        libraries.prepare_in(&mut group);
        agent::prepare_in(&mut group, place.folder);
        // With a dot, so that they are not taken for output.
        for variable in ["SPARK_CONF_DIR", "SPARK_LOCAL_DIRS"].into_iter().filter(|name| !self.env.contains_key(*name))
        {
            group.env.entry(variable.to_owned()).and_modify(|name| *name = format!("{}/.{name}", place.folder));
        }
        if let Some(python) = &self.python {
            group.env.entry(PYTHON_VARIABLE.to_owned()).or_insert_with(|| python.clone());
        }
        Ok(group)
    }

    /// Spark would let the application wait for ever.
    fn check_executor(&self, conf: &Conf) -> Result<(), String> {
        let profile = Profile::of(conf, false)?;
        let executor = Offer { cores: profile.cores, heap: Size(profile.heap_mib), devices: profile.devices() };
        match self.offers.get(WORKER).filter(|offer| self.master.is_none() && offer.holds(&executor) == 0) {
            Some(offer) => Err(format!("an executor ({executor}) fits no Worker ({offer}); ask for less")),
            None => Ok(()),
        }
    }

    /// A Spark Connect server: a driver that stays, and takes its work from notebooks.
    pub(super) fn connect_server(&self, place: &DriverPlace) -> Result<GroupSpec, String> {
        let mut own = Conf::of([
            ("spark.connect.grpc.binding.address", "${BERTH_HOST}"),
            ("spark.connect.grpc.binding.port", "${BERTH_PORT_CONNECT}"),
        ]);
        // It would otherwise keep every core from other applications.
        let sharing =
            [("spark.dynamicAllocation.enabled", "true"), ("spark.dynamicAllocation.shuffleTracking.timeout", "10m")];
        own = own.with(&Conf::of(sharing.into_iter().filter(|(key, _)| !self.conf.has(key))));
        let class = "org.apache.spark.sql.connect.service.SparkConnectServer";
        let application = ["--class", class, "--name", "Spark Connect", "spark-internal"].map(str::to_owned);

        let arguments: Vec<_> = own.to_options().chain(application).collect();
        let mut group = self.driver(&arguments, &BTreeMap::new(), place)?;
        group.name = CONNECT.to_owned();
        group.ports.push(CONNECT.to_owned());
        group.ready = Some(ProbeSpec { url: "tcp://${BERTH_HOST}:${BERTH_PORT_CONNECT}".to_owned(), contains: None });
        // Its clients can run code, so an open port would be a way round the RPC secret.
        group.env.extend(self.secret.clone().map(|secret| ("SPARK_CONNECT_AUTHENTICATE_TOKEN".to_owned(), secret)));
        Ok(group)
    }
}

struct Submission<'a> {
    /// The settings that the options come to.
    own: Conf,
    /// Those of them that come as `--conf`.
    settings: Conf,
    /// `--properties-file`.
    file: Option<&'a str>,
    /// The others.
    options: Vec<String>,
    /// The application and its arguments.
    rest: &'a [String],
}

/// Leaves out the settings that Berth decides.
fn read_options(arguments: &[String], is_berths: impl Fn(&str) -> bool) -> Result<Submission<'_>, String> {
    let (mut conf, mut shorthands, mut options) = (Conf::default(), Conf::default(), Vec::new());
    let (mut rest, mut file, mut archives) = (arguments, None, None);
    while let Some(option) = rest.first().map(String::as_str).filter(|argument| argument.starts_with('-')) {
        let is_switch = SWITCHES.contains(&option);
        let words = rest.split_off(..if is_switch || option.contains('=') { 1 } else { 2 }).unwrap_or_default();
        if is_switch {
            options.extend_from_slice(words);
            continue;
        }
        let given = option.split_once('=').or_else(|| Some((option, words.get(1)?.as_str())));
        match given.ok_or_else(|| format!("{option} needs a value"))? {
            ("--conf" | "-c", setting) => {
                let (key, value) =
                    setting.split_once('=').ok_or_else(|| format!("--conf {setting}: write KEY=VALUE"))?;
                if !is_berths(key) {
                    conf.set(key, value);
                }
                continue;
            }
            ("--properties-file", path) => {
                file = Some(path);
                continue;
            }
            // As a setting, to which the requirements can be added.
            ("--archives", list) => {
                archives = Some(list);
                continue;
            }
            ("--deploy-mode", "client") => {}
            (name @ ("--master" | "--deploy-mode" | "--remote"), _) => {
                return Err(format!("leave {name} out: Berth runs the driver within the cluster, against its Master"));
            }
            (name, value) => {
                SHORTHANDS.iter().filter(|known| known.0 == name).for_each(|(_, key)| shorthands.set(key, value));
            }
        }
        options.extend_from_slice(words);
    }
    archives.into_iter().for_each(|list| conf.set(ARCHIVES, list));
    Ok(Submission { own: conf.clone().with(&shorthands), settings: conf, file, options, rest })
}

fn resources(mut conf: Conf, application: Option<&String>) -> Result<Resources, String> {
    if application.is_some_and(|file| file.ends_with(".py") || file.ends_with(".R")) {
        // As on Kubernetes, since Python and R run beside the JVM.
        conf = Conf::of([("spark.driver.memoryOverheadFactor", "0.4")]).with(&conf);
    }
    let heap = conf.read(DRIVER_HEAP, conf::mib)?.unwrap_or_default();
    let mut resources = Resources::of_memory(Size(heap.saturating_add(Overhead::read(&conf, "driver")?.of(heap))));
    resources
        .0
        .extend(conf.read("spark.driver.cores", conf::positive_integer)?.map(|cores| ("cpus".into(), cores * 1000)));
    Ok(resources)
}
