//! How a tenant stands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cost::Spend;
use crate::model::contract;
use crate::model::units::{Quantity, Resources};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tenant {
    pub name: String,
    pub weight: Quantity,
    pub quota: Resources,
    pub guarantee: Resources,
    /// What its containers request.
    pub used: Resources,
    /// The limits of its best-effort containers, added up.
    pub best_effort: Resources,
    /// The part of the fleet's `dominant_resource` that it has, from 0 to 1.
    pub share: f64,
    pub dominant_resource: Option<String>,
    #[serde(flatten)]
    pub spend: Spend,
    pub admitted_clusters: u32,
    /// With its jobs.
    pub queued_clusters: u32,
    /// Those that wait for capacity.
    pub waiting_containers: u64,
}

impl From<contract::TenantStatus> for Tenant {
    fn from(tenant: contract::TenantStatus) -> Self {
        Self {
            name: tenant.name,
            weight: Quantity(tenant.weight),
            quota: tenant.quota.into(),
            guarantee: tenant.guarantee.into(),
            used: tenant.used.into(),
            best_effort: tenant.best_effort.into(),
            share: tenant.share as f64 / 1e6,
            dominant_resource: tenant.dominant_resource,
            spend: tenant.spend.into(),
            admitted_clusters: tenant.admitted_clusters,
            queued_clusters: tenant.queued_clusters,
            waiting_containers: tenant.waiting_containers,
        }
    }
}
