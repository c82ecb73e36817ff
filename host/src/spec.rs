//! A cluster as files, the command line and the HTTP API describe it, and its conversion to the WIT.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::contract::{self, to_properties};
pub use crate::spark::SparkSpec;
use crate::spark::WORKER;
use crate::units::{Resources, Size};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSpec {
    /// For files. Over HTTP the path gives the name, and this must agree with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub groups: Vec<GroupSpec>,
    /// Adds the groups `master` and `worker`, ahead of the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spark: Option<SparkSpec>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroupSpec {
    pub name: String,
    pub count: u32,
    pub min_count: Option<u32>,
    #[serde(default)]
    pub resources: Resources,
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub ports: Vec<String>,
    pub after: Option<String>,
    pub ready: Option<ProbeSpec>,
    #[serde(default)]
    pub options: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProbeSpec {
    pub url: String,
    pub contains: Option<String>,
}

impl ClusterSpec {
    /// One group, `worker`, of the default size.
    pub fn workers(count: u32, command: &[impl ToString]) -> Self {
        let command = command.iter().map(ToString::to_string).collect();
        Self {
            groups: vec![GroupSpec { name: WORKER.to_owned(), count, command, ..GroupSpec::default() }],
            ..Self::default()
        }
    }

    /// Expands the Spark preset, and gives `default_memory` to whatever names none. The component checks the rest.
    pub fn into_contract(self, name: &str, default_memory: Size) -> Result<contract::ClusterSpec, String> {
        if let Some(other) = self.name.filter(|own| own != name) {
            return Err(format!("name: the spec is for cluster {other:?}, but the request is for {name:?}"));
        }
        let preset = self.spark.map(|spark| spark.expand(default_memory)).transpose()?.unwrap_or_default();
        let groups = preset.groups.into_iter().chain(self.groups);
        Ok(contract::ClusterSpec {
            name: name.to_owned(),
            groups: groups.map(|group| group.into_contract(default_memory)).collect(),
            annotations: to_properties(&preset.annotations),
            extensions: Vec::new(),
        })
    }
}

impl GroupSpec {
    fn into_contract(mut self, default_memory: Size) -> contract::GroupSpec {
        self.resources.0.entry("memory".to_owned()).or_insert(default_memory.0);
        let template = contract::Template {
            resources: self.resources.to_amounts(),
            command: self.command,
            env: to_properties(&self.env),
            ports: self.ports,
            after: self.after,
            ready: self.ready.map(|ProbeSpec { url, contains }| contract::Probe { url, contains }),
            options: to_properties(&self.options),
            extensions: Vec::new(),
        };
        contract::GroupSpec {
            name: self.name,
            count: self.count,
            min_count: self.min_count,
            template,
            extensions: Vec::new(),
        }
    }
}
