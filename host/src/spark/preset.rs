//! Turns a [`SparkSpec`] into groups.

use std::collections::BTreeMap;

use super::conf::{self, Conf};
use super::daemons::ORDINARY;
use super::driver::DriverPlace;
use super::keys::{AUTHENTICATE, NO_KILL_LINKS, PYTHON, PYTHON_VARIABLE, SECRET, is_foreign};
use super::pages;
use super::private::PLACEHOLDER;
use super::sizing::{self, WorkerRequest};
use super::spec::{BACKLOG, Site, SparkSpec, WORKER, WorkersSpec};
use super::state::{SECRET_VARIABLE, SparkState};
use crate::model::spec::{Arch, AutoscaleSpec, GroupSpec, PlacementSpec, Selectors};
use crate::model::units::{Size, Span};

/// Where the official image has it.
const DEFAULT_HOME: &str = "/opt/spark";
const DEFAULT_GRACE: Span = Span::seconds(10 * 60);
const ENCRYPT: &str = "spark.network.crypto.enabled";

#[derive(Default)]
pub(crate) struct Preset {
    pub groups: Vec<GroupSpec>,
    pub annotations: BTreeMap<String, String>,
}

impl SparkSpec {
    pub(crate) fn expand(self, default_memory: Size) -> Result<Preset, String> {
        // Each gets a copy of the variables and settings.
        const MOST_PROFILES: usize = 32;
        if self.profiles.len() > MOST_PROFILES {
            return Err(format!("spark: a cluster can have {MOST_PROFILES} profiles, not {}", self.profiles.len()));
        }
        self.check_master()?;
        let mut state = self.state()?;
        let mut groups = Vec::new();
        if self.master.is_none() {
            let mut master = state.master(self.master_memory.unwrap_or(sizing::DAEMON))?;
            master.placement = state.steady_placement(self.site.has_steady_types);
            groups.push(master);
        }

        // As in Spark, another profile takes what it leaves out from the default one, but for custom resources.
        let mut inherited = state.conf.clone();
        inherited
            .0
            .retain(|key, _| !key.starts_with("spark.executor.resource.") && !key.starts_with("spark.task.resource."));
        let ordinary = WorkersSpec {
            workers: self.workers,
            min_workers: self.min_workers,
            resources: self.resources.clone(),
            limits: self.limits.clone(),
            best_effort: self.best_effort,
            conf: state.conf.clone(),
            placement: self.placement.clone(),
            autoscale: self.autoscale.clone(),
        };
        let (group, executor) = self.worker_group(WORKER, ordinary, &mut state, default_memory, 1)?;
        groups.push(group);
        // A stage that names no size asks for that of the ordinary executors, so a profile's Workers must hold one.
        let cores = executor.read(sizing::CORES, conf::positive_integer)?.unwrap_or(1);
        let heap = Conf(executor.0.clone().into_iter().filter(|(key, _)| key == sizing::HEAP).collect());
        state.conf = executor;
        for (name, profile) in &self.profiles {
            let base = if profile.resources.memory().is_some() { Conf::default() } else { heap.clone() };
            let profile = WorkersSpec { conf: base.with(&inherited).with(&profile.conf), ..profile.clone() };
            let made = self.worker_group(name, profile, &mut state, default_memory, cores);
            groups.push(made.map_err(|cause| format!("profile {name}: {cause}"))?.0);
        }
        if self.connect {
            let Site { is_local, has_steady_types, .. } = self.site;
            groups.push(state.connect_server(&DriverPlace {
                folder: ".",
                users_folder: None,
                keeps_events: false,
                is_local,
                has_steady_types,
            })?);
        }
        Ok(Preset { groups, annotations: state.to_annotations()? })
    }

    /// Fills in the site's secret, and whether to encrypt. A cluster that is `live` keeps what it has, or its request would
    /// seem to have changed. Any other gets a new secret, so that nobody who read an earlier one of its name can get in.
    pub(crate) fn secure(
        &mut self,
        live: Option<&SparkState>,
        is_on_loopback: bool,
        fresh_secret: String,
    ) -> Result<(), String> {
        let is_default = live.is_none_or(|live| live.secret.is_some());
        let is_needed =
            self.authenticates()?.unwrap_or(is_default) && self.master.is_none() && self.given_secret().is_none();
        self.site.secret = is_needed.then(|| live.and_then(|live| live.secret.clone()).unwrap_or(fresh_secret));
        let secured = live.filter(|live| live.secret.is_some());
        self.site.encrypts =
            self.master.is_none() && !is_on_loopback && secured.is_none_or(|live| live.conf.has(ENCRYPT));
        Ok(())
    }

    fn authenticates(&self) -> Result<Option<bool>, String> {
        Ok(self.authenticate.or(self.conf.read(AUTHENTICATE, conf::boolean)?))
    }

    fn given_secret(&self) -> Option<&String> {
        self.secret_env.get(SECRET_VARIABLE).or(self.env.get(SECRET_VARIABLE)).or(self.conf.0.get(SECRET))
    }

    fn python(&self) -> Option<&String> {
        self.env.get(PYTHON_VARIABLE).or(self.python_executable.as_ref())
    }

    fn state(&self) -> Result<SparkState, String> {
        let authenticates = self.authenticates()?;
        let secret =
            self.given_secret().or(self.site.secret.as_ref()).filter(|_| authenticates != Some(false)).cloned();
        if authenticates == Some(true) && secret.is_none() {
            return Err(format!("to join a Master that authenticates, give its secret as {SECRET}"));
        }
        // The Master goes beside the Workers if it can, and must be able to run their image.
        let mut require = Selectors::default();
        require.0.extend(
            self.placement.require.0.get_key_value(Arch::LABEL).map(|(label, values)| (label.clone(), values.clone())),
        );
        let (tolerate, arch) = (self.placement.tolerate.clone(), self.placement.arch.clone());
        Ok(SparkState {
            cluster: self.site.cluster.clone(),
            home: self.home.as_deref().unwrap_or(DEFAULT_HOME).to_owned(),
            python: self.python().cloned(),
            master: self.master.clone(),
            conf: self.application_settings(secret.is_some())?,
            env: self.env.clone(),
            secret_env: self.secret_env.clone(),
            options: self.options.clone(),
            requirements: self.requirements.clone(),
            placement: PlacementSpec { require, tolerate, arch, ..PlacementSpec::default() },
            guards_pages: self.site.can_guard_pages && secret.is_some() && !self.conf.has(pages::FILTERS),
            metastore: self.site.metastore.clone(),
            secret,
            offers: BTreeMap::new(),
        })
    }

    fn application_settings(&self, has_secret: bool) -> Result<Conf, String> {
        let mut conf = Conf::of([
            ("spark.decommission.enabled", "true"),
            ("spark.storage.decommission.enabled", "true"),
            ("spark.storage.decommission.shuffleBlocks.enabled", "true"),
            // At the default, even an executor with little to move takes a minute, which is half of a spot notice.
            ("spark.storage.decommission.replicationReattemptInterval", "2s"),
        ]);
        if !self.profiles.is_empty() {
            // Without it, Spark refuses a stage that asks for other executors.
            conf.set("spark.dynamicAllocation.enabled", true);
        }
        self.python().iter().for_each(|python| conf.set(PYTHON, python));
        conf.set(NO_KILL_LINKS.0, NO_KILL_LINKS.1);
        if has_secret && self.site.encrypts && !self.conf.has(ENCRYPT) {
            // The older cipher and key exchange, which are Spark's defaults, do not notice tampering.
            let crypto = [
                (ENCRYPT, "true"),
                ("spark.network.crypto.cipher", "AES/GCM/NoPadding"),
                ("spark.network.crypto.authEngineVersion", "2"),
            ];
            conf = conf.with(&Conf::of(crypto));
        }
        conf = conf.with(&self.site.conf).with(&self.conf);

        conf.0.retain(|key, _| key.starts_with("spark.") && !is_foreign(key, self.master.is_none()));
        if has_secret {
            conf.set(AUTHENTICATE, true);
            conf.set(SECRET, PLACEHOLDER.1);
        }
        if let Some(folder) = &self.event_log {
            if !folder.starts_with('/') && !folder.contains(":/") {
                return Err(format!(
                    "event_log: {folder:?} must be an absolute path or a URL, such as s3a://bucket/logs"
                ));
            }
            conf = conf.with(&Conf::of([("spark.eventLog.enabled", "true"), ("spark.eventLog.dir", folder)]));
        }
        Ok(conf)
    }

    /// Also gives the settings of applications whose executors fit these Workers.
    fn worker_group(
        &self,
        name: &str,
        spec: WorkersSpec,
        state: &mut SparkState,
        default_memory: Size,
        least_cores: u64,
    ) -> Result<(GroupSpec, Conf), String> {
        let hosts_master = name == WORKER && self.master.is_none() && self.master_memory.is_none();
        let wishes = WorkerRequest {
            conf: &spec.conf,
            is_python: self.python,
            resources: &spec.resources,
            default_memory,
            least_cores,
            hosts_master,
        };
        let mut size = wishes.size()?;
        let devices = size.offer.devices.keys().filter(|device| *device != "gpu").cloned().collect();
        // Libraries for distributed training take a task's host apart at its first colon.
        let has_own_name = self.own_host_names.unwrap_or(size.offer.devices.is_empty());
        if name == WORKER && !self.profiles.is_empty() {
            size.offer.devices.insert(ORDINARY.to_owned(), size.offer.cores.min(sizing::MOST_DEVICES));
            size.executor.set(&format!("spark.executor.resource.{ORDINARY}.amount"), 1);
        }
        let autoscale = spec.autoscale.map(|autoscale| self.complete(autoscale)).transpose()?;
        if spec.workers.is_none() && autoscale.is_none() {
            return Err("say how many Spark Workers there are, with `workers` or `autoscale`".to_owned());
        }
        let group = GroupSpec {
            count: spec.workers,
            min_count: spec.min_workers,
            resources: size.resources,
            limits: spec.limits,
            best_effort: spec.best_effort,
            devices,
            placement: spec.placement,
            movable: self.movable.or(Some(true)),
            has_pins: true,
            // Even at a fixed count, so that idle Workers are the first to go.
            metric: autoscale.is_none().then(|| BACKLOG.to_owned()),
            autoscale,
            ..state.worker(name, &size.offer, self.grace.unwrap_or(DEFAULT_GRACE), has_own_name)?
        };
        state.offers.insert(name.to_owned(), size.offer);
        Ok((group, size.executor))
    }

    fn complete(&self, mut autoscale: AutoscaleSpec) -> Result<AutoscaleSpec, String> {
        if autoscale.metric.is_empty() {
            autoscale.metric = BACKLOG.to_owned();
        }
        if autoscale.metric == BACKLOG && autoscale.min == 0 && self.master.is_some() {
            return Err("keep at least one Worker: only through it can Berth find an existing Master's UI".to_owned());
        }
        Ok(autoscale)
    }

    fn check_master(&self) -> Result<(), String> {
        let Some(url) = &self.master else { return Ok(()) };
        if self.master_memory.is_some() {
            return Err(
                "master_memory is for a Master that Berth starts; leave it out when joining an existing one".to_owned()
            );
        }
        let has_port = |host: &str| {
            host.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        };
        if !url.strip_prefix("spark://").is_some_and(|hosts| hosts.split(',').all(has_port)) {
            return Err(format!("{url:?} is not a Master's URL; write it like spark://host:7077"));
        }
        Ok(())
    }
}
