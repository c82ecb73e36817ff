//! A cluster as the HTTP API answers and the command line prints it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manager::annotations::RUN_ALONE;
use crate::model::contract::{self, property};
use crate::model::error::{Error, invalid};
use crate::model::names::GROUP_PREFIX;
use crate::model::pools;
use crate::model::units::timestamp;
use crate::model::views::{Death, Group, money, split};
use crate::spark::{SparkState, SparkView};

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
    /// The groups that can be resized: not a Master, nor a run.
    #[serde(default)]
    pub scalable: Vec<String>,
    /// The one that it is held to.
    pub zone: Option<String>,
    /// The same, if there are several.
    pub pool: Option<String>,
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
        let own = cluster.groups.iter().map(|group| &group.name).filter(|name| !name.starts_with(GROUP_PREFIX));
        let scalable = own.filter(|name| check_scalable(&cluster, name, 0).is_ok()).cloned().collect();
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
            scalable,
            zone: cluster.zone,
            pool: pools::named_in(&cluster.extensions).map(str::to_owned),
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

pub(super) fn check_scalable(cluster: &contract::ClusterStatus, group: &str, count: u32) -> Result<(), Error> {
    if property(&cluster.annotations, RUN_ALONE).is_some() {
        return Err(invalid(format!(
            "cluster {} holds only its run, which is started once; submit another instead",
            cluster.name
        )));
    }
    SparkState::of(&cluster.annotations).map_or(Ok(()), |spark| spark.check_count(group, count)).map_err(invalid)
}
