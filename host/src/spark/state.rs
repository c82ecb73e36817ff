//! What is stored with a Spark cluster, so that applications can be fitted to it later.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::conf::Conf;
use crate::model::contract::{Property, property};
use crate::model::spec::{GroupSpec, PlacementSpec};
use crate::model::units::Size;

const ANNOTATION: &str = "spark";
const SECRET_MARK: &str = "secret:";

/// Spark prefers this variable to any setting, and Workers hand it on to their executors.
pub const SECRET_VARIABLE: &str = "_SPARK_AUTH_SECRET";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SparkState {
    pub cluster: String,
    pub home: String,
    pub python: Option<String>,
    /// The URL of a Master that Berth did not start.
    pub master: Option<String>,
    /// The settings that applications get.
    pub conf: Conf,
    pub env: BTreeMap<String, String>,
    pub secret_env: BTreeMap<String, String>,
    pub options: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
    /// Of the Master and of drivers.
    pub placement: PlacementSpec,
    pub secret: Option<String>,
    /// Whether its pages refuse whoever goes around Berth.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub guards_pages: bool,
    /// The database that its drivers share with the tenant's others on the server's machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metastore: Option<PathBuf>,
    /// By group.
    pub offers: BTreeMap<String, Offer>,
}

/// What each Worker of a group offers to Spark, or what an executor takes of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub cores: u64,
    pub heap: Size,
    /// How many of each, by Spark's name for the resource.
    pub devices: BTreeMap<String, u64>,
}

impl Offer {
    /// How many such executors a Worker can run.
    pub fn holds(&self, executor: &Self) -> u64 {
        let devices = executor.devices.iter().map(|(name, each)| (self.devices.get(name).copied().unwrap_or(0), *each));
        let all = devices.chain([(self.cores, executor.cores), (self.heap.0, executor.heap.0)]);
        all.filter_map(|(has, each)| has.checked_div(each)).min().unwrap_or(1)
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "heap {}, cores {}", self.heap, self.cores)?;
        self.devices.iter().try_for_each(|(name, count)| write!(out, ", {name} {count}"))
    }
}

impl SparkState {
    /// `None` unless it is a Spark cluster.
    pub fn of(annotations: &[Property]) -> Option<Self> {
        let mut state: Self = serde_json::from_str(property(annotations, ANNOTATION)?).ok()?;
        // Version 1.0.0 stored secrets among the other variables, under marked names.
        let marked = state.env.extract_if(.., |name, _| name.starts_with(SECRET_MARK));
        state.secret_env.extend(marked.map(|(name, value)| (name[SECRET_MARK.len()..].to_owned(), value)));
        Some(state)
    }

    pub fn is_in(annotations: &[Property]) -> bool {
        property(annotations, ANNOTATION).is_some()
    }

    pub fn to_annotations(&self) -> Result<BTreeMap<String, String>, String> {
        Ok([(ANNOTATION.to_owned(), serde_json::to_string(self).map_err(|error| error.to_string())?)].into())
    }

    /// What every JVM of the cluster has in common.
    pub fn group(&self, name: &str) -> GroupSpec {
        let defaults = [
            ("SPARK_HOME", self.home.as_str()),
            // Keeps the web UIs off other interfaces.
            ("SPARK_LOCAL_IP", "${BERTH_HOST}"),
            // For the links between the UIs.
            ("SPARK_PUBLIC_DNS", "${BERTH_HOST}"),
            // These two are within the container's own folder, so no installed spark-env.sh can undo our settings.
            ("SPARK_CONF_DIR", "conf"),
            ("SPARK_LOCAL_DIRS", "scratch"),
        ];
        let secret = self.secret.as_deref().map(|secret| (SECRET_VARIABLE, secret));
        let mut env: BTreeMap<_, _> =
            defaults.into_iter().chain(secret).map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        env.extend(self.env.clone());
        GroupSpec { name: name.to_owned(), env, ..self.plain_group() }
    }

    /// What a run of any other command takes over from the cluster.
    pub fn plain_group(&self) -> GroupSpec {
        let Self { env, secret_env, options, .. } = self.clone();
        GroupSpec { count: Some(1), env, secret_env, options, ..GroupSpec::default() }
    }

    /// For a group that is `after` the Master.
    pub fn master_url(&self) -> &str {
        self.master.as_deref().unwrap_or("spark://${BERTH_AFTER_HOST}:${BERTH_AFTER_PORT_RPC}")
    }

    pub fn after(&self) -> Option<String> {
        self.master.is_none().then(|| super::spec::MASTER.to_owned())
    }

    /// Where the cluster's Master and drivers go. Losing one of them ends applications, so they avoid spot if they can.
    pub fn steady_placement(&self, has_steady_types: bool) -> PlacementSpec {
        let mut placement = self.placement.clone();
        if has_steady_types {
            placement.exclude.0.insert("market".to_owned(), vec!["spot".to_owned()]);
        }
        placement
    }
}
