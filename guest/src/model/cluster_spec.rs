//! A cluster's spec, once it has passed every check.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::group::{Group, Groups};
use super::properties::Properties;
use super::tenant::Tenant;
use super::workload::WorkloadKind;
use crate::base::{Millis, Name, bytes_of_texts, is_default};

/// What a spec says of the cluster as a whole.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(skip_serializing_if = "Tenant::is_default")]
    pub tenant: Tenant,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    pub multi_zone: bool,
    /// It may then be in any zones too.
    #[serde(skip_serializing_if = "is_default")]
    pub multi_pool: bool,
    pub stop_after_idle: Option<Millis>,
    pub annotations: Properties,
    /// Stands for the request that the spec was made from, counts aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

impl Settings {
    pub fn bytes(&self) -> usize {
        bytes_of_texts(self.annotations.values().chain(&self.origin))
    }
}

/// A cluster as a request would leave it.
pub struct CheckedSpec {
    pub name: Name,
    pub kind: WorkloadKind,
    pub groups: Groups,
    pub settings: Settings,
    /// The present groups whose containers cannot stay.
    pub outdated: BTreeSet<Name>,
}

impl CheckedSpec {
    pub fn cluster(name: Name, groups: Groups, settings: Settings) -> Self {
        Self { name, kind: WorkloadKind::Cluster, groups, settings, outdated: BTreeSet::new() }
    }

    /// For a job or an outside scheduler's placement, which may use any zone and pool.
    pub fn lone_group(name: Name, kind: WorkloadKind, tenant: Tenant, priority: i32, group: (Name, Group)) -> Self {
        let settings = Settings { tenant, priority, multi_zone: true, multi_pool: true, ..Settings::default() };
        Self { kind, ..Self::cluster(name, Groups::from([group]), settings) }
    }
}
