//! Reading a cluster.

use std::time::Duration;

use super::view::Cluster;
use crate::manager::Manager;
use crate::manager::waits::{CODE, Waits};
use crate::model::error::Error;
use crate::spark::CONNECT;

impl Manager {
    /// One that has ended stays readable for an hour.
    pub async fn cluster(&self, name: &str) -> Result<Cluster, Error> {
        Ok(self.waits.told_of_cluster(self.caller.own(name, self.handle.cluster(name).await?)?.into()))
    }

    /// Answers when the cluster is in `state`, when it has failed, or at the timeout.
    pub async fn wait(&self, name: &str, state: &str, timeout: Duration) -> Result<Cluster, Error> {
        if self.caller.tenant().is_some() {
            // The time of the answer would tell about another tenant's.
            self.cluster(name).await?;
        }
        Ok(self.caller.own(name, self.handle.wait_for(name, state, timeout).await?)?.into())
    }
}

impl Waits {
    pub fn told_of_cluster(&self, mut cluster: Cluster) -> Cluster {
        if let Some(cause) = self.of(&cluster.name, CONNECT, &cluster.state).filter(|_| cluster.reason.is_none()) {
            (cluster.reason, cluster.reason_code) = (Some(format!("Spark Connect {cause}")), Some(CODE.to_owned()));
        }
        cluster
    }
}
