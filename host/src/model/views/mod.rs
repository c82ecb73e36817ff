//! What the HTTP API answers and the command line prints, and its conversion from the WIT.

mod consolidation;
mod cost;
mod fields;
mod planning;
mod tenants;

use std::collections::BTreeMap;

pub use consolidation::Consolidation;
pub use cost::{Bill, Spend};
pub(crate) use fields::{money, split};
pub use planning::{Explanation, Launch, Plan, Tally, Victim};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use tenants::Tenant;

use super::contract::{self, actor_of, from_ports, from_properties};
use super::pools::{pool_of, qualify};
use super::units::{Resources, timestamp};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page. `None` on the last.
    pub next: Option<String>,
    /// With `search` or `sort`: how many match, on all pages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Group {
    pub name: String,
    /// How many containers should run.
    pub count: u32,
    pub min_count: u32,
    /// How many hold capacity, running or not yet.
    pub placed: u32,
    /// How many run and are ready.
    pub running: u32,
    /// How many more are handing over their work.
    pub draining: u32,
    pub autoscale: Option<Scaling>,
    /// Of each container.
    pub resources: Resources,
    /// `guaranteed`, `burstable` or `best-effort`.
    pub class: String,
    /// That of its oldest running container.
    pub endpoint: Option<Endpoint>,
    /// The most that one container has been measured to use.
    pub peak: Option<Resources>,
    /// Says so if that is far less than it reserves.
    pub oversized: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Scaling {
    pub min: u32,
    pub max: u32,
    /// What the autoscaler last made of its samples.
    pub reason: Option<String>,
    pub reason_code: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Endpoint {
    pub address: String,
    pub ports: BTreeMap<String, u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Death {
    pub container: String,
    pub at: String,
    /// Such as `exited with code 1`.
    pub cause: String,
    pub exit_code: Option<i32>,
    pub log_tail: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Container {
    pub id: String,
    pub tenant: String,
    pub cluster: String,
    pub group: String,
    #[schemars(extend("enum" = Container::STATES))]
    pub state: String,
    /// The id of the one where it holds capacity.
    pub instance: String,
    /// The capacity that it holds.
    pub resources: Resources,
    /// The most that it may use.
    pub limits: Resources,
    /// `guaranteed`, `burstable` or `best-effort`.
    pub class: String,
    /// Known from `placing` on.
    pub endpoint: Option<Endpoint>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Instance {
    pub id: String,
    #[serde(rename = "type")]
    pub instance_type: String,
    #[serde(default)]
    pub pool: String,
    pub zone: Option<String>,
    pub market: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub price_per_hour: Option<f64>,
    #[schemars(extend("enum" = Instance::STATES))]
    pub state: String,
    /// What it waits for, or why it takes no containers.
    pub reason: Option<String>,
    pub reason_code: Option<String>,
    /// Known from `booting` on.
    pub provider_id: Option<String>,
    /// Known from `ready` on.
    pub address: Option<String>,
    /// What containers can use. Without `cpus` it does not limit them.
    pub capacity: Resources,
    /// What containers hold or have reserved.
    pub used: Resources,
    pub containers: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub number: u64,
    pub at: String,
    pub code: String,
    pub cluster: Option<String>,
    pub tenant: Option<String>,
    /// The name of the token whose command this records.
    pub actor: Option<String>,
    pub message: String,
}

/// The server and its fleet.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub version: String,
    /// What marks this server's instances in the cloud.
    pub owner: String,
    /// With several pools, their kinds are joined by `+`.
    pub provider: String,
    pub runtime: String,
    /// The name of the token that asks.
    pub actor: String,
    /// That token's: `admin`, `tenant` or `read-only`.
    pub role: String,
    /// The one that the token is tied to. The price is then that tenant's own.
    pub tenant: Option<String>,
    pub instances: u32,
    pub ready_instances: u32,
    pub max_instances: Option<u32>,
    pub containers: u32,
    pub price_per_hour: f64,
    /// The provider's ids of instances that have that owner, and that the server does not know.
    pub orphans: Vec<String>,
    pub warnings: Vec<String>,
    /// In falling order of priority. A tenant's token sees none.
    #[serde(default)]
    pub pools: Vec<PoolStatus>,
    /// Whether the server that was asked leads. A standby passes requests on.
    #[serde(default)]
    pub leader: bool,
    /// Those that share the store, if that is PostgreSQL. A tenant's token sees none.
    #[serde(default)]
    pub servers: Vec<Server>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    /// How the others reach it.
    pub url: String,
    pub version: String,
    pub leads: bool,
    /// How many commits it lacked when it last reported.
    pub lag_commits: u64,
    /// How long ago that was, if it lacked any.
    pub lag_s: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PoolStatus {
    pub name: String,
    pub priority: i32,
    pub provider: String,
    pub runtime: String,
    pub instances: u32,
    pub max_instances: Option<u32>,
    pub price_per_hour: f64,
    /// Why its instances cannot be listed.
    pub error: Option<String>,
}

impl PoolStatus {
    /// With the fleet's present figures.
    pub(crate) fn in_fleet(&self, fleet: &contract::FleetStatus) -> Self {
        let figure = |name| contract::property(contract::properties_of(&fleet.extensions, name), &self.name);
        Self {
            instances: figure("pool-instances").and_then(|text| text.parse().ok()).unwrap_or(0),
            price_per_hour: figure("pool-prices").and_then(|text| text.parse().ok()).map_or(0.0, money),
            error: figure("pool-errors").cloned(),
            ..self.clone()
        }
    }
}

impl Container {
    pub(crate) const STATES: [&str; 6] = ["waiting", "placing", "starting", "running", "draining", "stopping"];
}

impl Instance {
    pub(crate) const STATES: [&str; 5] = ["requested", "booting", "ready", "draining", "terminating"];
}

impl From<contract::GroupStatus> for Group {
    fn from(group: contract::GroupStatus) -> Self {
        let (reason, reason_code) = split(group.scaling);
        Self {
            peak: group.peak.map(Into::into),
            oversized: group.oversized,
            name: group.name,
            count: group.count,
            min_count: group.min_count,
            placed: group.placed,
            running: group.running,
            draining: group.draining,
            autoscale: group.autoscale.map(|limits| Scaling { min: limits.min, max: limits.max, reason, reason_code }),
            resources: group.resources.into(),
            class: group.class,
            endpoint: group.endpoint.map(Endpoint::from),
        }
    }
}

impl From<contract::Endpoint> for Endpoint {
    fn from(endpoint: contract::Endpoint) -> Self {
        Self { address: endpoint.address, ports: from_ports(endpoint.ports) }
    }
}

impl From<contract::ContainerStatus> for Container {
    fn from(container: contract::ContainerStatus) -> Self {
        Self {
            id: container.id,
            cluster: container.cluster,
            group: container.group,
            state: container.state,
            instance: container.instance,
            resources: container.resources.into(),
            limits: container.limits.into(),
            class: container.class,
            tenant: container.tenant,
            endpoint: container.endpoint.map(Endpoint::from),
        }
    }
}

impl From<contract::InstanceStatus> for Instance {
    fn from(instance: contract::InstanceStatus) -> Self {
        let (reason, reason_code) = split(instance.reason);
        let pool = pool_of(&instance.extensions).to_owned();
        let own = |id: String| id.strip_prefix(&qualify(&pool, "")).unwrap_or(&id).to_owned();
        Self {
            id: instance.id,
            instance_type: instance.instance_type,
            zone: instance.zone,
            market: instance.market,
            labels: from_properties(instance.labels),
            price_per_hour: instance.price.map(money),
            state: instance.state,
            reason,
            reason_code,
            provider_id: instance.provider_id.map(own),
            pool,
            address: instance.address,
            capacity: instance.capacity.into(),
            used: instance.used.into(),
            containers: instance.containers,
        }
    }
}

impl From<(u64, contract::Event)> for Event {
    fn from((number, event): (u64, contract::Event)) -> Self {
        let actor = actor_of(&event).map(str::to_owned);
        Self {
            number,
            actor,
            at: timestamp(event.at),
            code: event.code,
            cluster: event.cluster,
            tenant: event.tenant,
            message: event.message,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Resumed {
    /// The names of the instance types, or of the clusters and jobs, that were held back until now.
    pub resumed: Vec<String>,
}

/// Whether a container in this state has a process that one can reach.
pub(crate) fn is_up(container_state: &str) -> bool {
    matches!(container_state, "starting" | "running" | "draining")
}

/// For a run, a job or a task.
pub(crate) fn is_final(state: &str) -> bool {
    matches!(state, "succeeded" | "failed" | "cancelled" | "timed-out")
}
