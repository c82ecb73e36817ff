//! A cluster as files, the command line and the HTTP API describe it, and its conversion to the WIT.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::contract::{self, to_properties};
use crate::model::spec::GroupSpec;
use crate::model::units::{Size, Span};
use crate::spark::{SparkSpec, WORKER};

/// A cluster to ask for, with the keys of a cluster file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("examples" = [{"groups": [{"name": "web", "count": 2, "command": ["serve"]}]}]))]
pub struct ClusterSpec {
    /// For files. Over HTTP the path gives the name, and this must agree with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// Whose it is. By default the token's tenant, or `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tenant: Option<String>,
    /// A higher one is served first, and can preempt. By default, 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) priority: Option<i32>,
    pub(crate) groups: Vec<GroupSpec>,
    /// Adds the groups `master` and `worker`, ahead of the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) spark: Option<SparkSpec>,
    /// Lets its containers be in different zones.
    pub(crate) multi_zone: bool,
    /// Lets them be in different pools, and so zones.
    pub(crate) multi_pool: bool,
    /// Stops it once it has been idle for this long.
    pub(crate) stop_after_idle: Option<Span>,
}

impl ClusterSpec {
    /// One group, `worker`, of the default size.
    pub fn workers(count: u32, command: &[impl ToString]) -> Self {
        let command = command.iter().map(ToString::to_string).collect();
        Self {
            groups: vec![GroupSpec { name: WORKER.to_owned(), count: Some(count), command, ..GroupSpec::default() }],
            ..Self::default()
        }
    }

    /// One with no groups.
    pub(crate) fn empty(tenant: String, priority: i32) -> Result<contract::ClusterSpec, String> {
        Self { tenant: Some(tenant), priority: Some(priority), multi_zone: true, multi_pool: true, ..Self::default() }
            .into_contract("", Size(0))
    }

    /// Expands the Spark preset, and gives `default_memory` to whatever names none. The component checks the rest.
    #[doc(hidden)]
    pub fn into_contract(self, name: &str, default_memory: Size) -> Result<contract::ClusterSpec, String> {
        if let Some(other) = self.name.filter(|own| own != name) {
            return Err(format!("name: the spec is for cluster {other:?}, but the request is for {name:?}"));
        }
        let preset = self.spark.map(|spark| spark.expand(default_memory)).transpose()?.unwrap_or_default();
        let groups = preset.groups.into_iter().chain(self.groups);
        Ok(contract::ClusterSpec {
            name: name.to_owned(),
            tenant: self.tenant,
            priority: self.priority.unwrap_or(0),
            groups: groups.map(|group| group.into_contract(default_memory)).collect::<Result<_, _>>()?,
            multi_zone: self.multi_zone,
            stop_after_idle: self.stop_after_idle.map(Span::millis),
            origin: None,
            annotations: to_properties(&preset.annotations),
            extensions: Vec::from_iter(self.multi_pool.then(|| contract::Extension::flag("multi-pool"))),
        })
    }
}
