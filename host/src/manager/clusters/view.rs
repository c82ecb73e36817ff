//! A cluster as the HTTP API answers and the command line prints it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::contract;
use crate::model::units::timestamp;
use crate::model::views::{Death, Group, money, split};
use crate::spark::SparkView;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cluster {
    pub name: String,
    pub tenant: String,
    pub priority: i32,
    #[schemars(extend("enum" = Cluster::STATES))]
    pub state: String,
    /// What it waits for, or why it has failed.
    pub reason: Option<String>,
    pub reason_code: Option<String>,
    pub created_at: String,
    pub groups: Vec<Group>,
    /// The one that it is held to.
    pub zone: Option<String>,
    /// Its share of its instances' prices.
    pub price_per_hour: f64,
    /// The latest of its containers to end unasked.
    pub last_death: Option<Death>,
    /// While a Spark cluster's Master is up.
    pub spark: Option<SparkView>,
}

impl Cluster {
    pub(crate) const STATES: [&str; 7] = ["queued", "starting", "running", "resizing", "stopping", "stopped", "failed"];

    pub fn has_ended(&self) -> bool {
        matches!(self.state.as_str(), "stopped" | "failed")
    }
}

impl From<contract::ClusterStatus> for Cluster {
    fn from(cluster: contract::ClusterStatus) -> Self {
        let (reason, reason_code) = split(cluster.reason);
        let groups: Vec<Group> = cluster.groups.into_iter().map(Group::from).collect();
        Self {
            name: cluster.name,
            tenant: cluster.tenant,
            priority: cluster.priority,
            state: cluster.state,
            reason,
            reason_code,
            created_at: timestamp(cluster.created_at),
            spark: SparkView::of(&cluster.annotations, &groups),
            groups,
            zone: cluster.zone,
            price_per_hour: money(cluster.price),
            last_death: cluster.last_death.map(|death| Death {
                container: death.container,
                at: timestamp(death.at),
                cause: death.cause,
                exit_code: death.exit.code,
                log_tail: death.exit.log_tail,
            }),
        }
    }
}
