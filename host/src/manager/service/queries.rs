//! The component's queries, for the layers above. They check nobody's rights: `tenant` is the caller's, if it has one.

use std::time::Duration;

use super::handle::Handle;
use crate::manager::gather::gather;
use crate::model::contract::{
    Bill, Census, ClusterStatus, ContainerStatus, FleetStatus, InstanceStatus, JobStatus, Millis, RunStatus, Spend,
    Survey, TenantStatus,
};
use crate::model::error::{Error, Unanswered};

impl Handle {
    pub async fn now(&self) -> Result<Millis, Unanswered> {
        self.read(|session| Ok(session.now())).await
    }

    pub async fn cluster(&self, name: &str) -> Result<Option<ClusterStatus>, Unanswered> {
        let name = name.to_owned();
        self.read(move |session| session.get_cluster(&name)).await
    }

    /// Answers when the cluster is in `state`, when it has failed, or at the timeout.
    pub async fn wait_for(
        &self,
        name: &str,
        state: &str,
        timeout: Duration,
    ) -> Result<Option<ClusterStatus>, Unanswered> {
        let mut changes = self.changes();
        let arrival = async {
            loop {
                let cluster = self.cluster(name).await?;
                if cluster.as_ref().is_none_or(|cluster| cluster.state == state || cluster.state == "failed") {
                    return Ok(cluster);
                }
                // An error means that changes were missed, and ours may be among them.
                while changes.recv().await.is_ok_and(|changed| *changed != *name) {}
                changes = changes.resubscribe();
            }
        };
        match tokio::time::timeout(timeout, arrival).await {
            Ok(arrived) => arrived,
            Err(_) => self.cluster(name).await,
        }
    }

    pub async fn container(&self, name: &str) -> Result<Option<ContainerStatus>, Unanswered> {
        let name = name.to_owned();
        self.read(move |session| session.get_container(&name)).await
    }

    pub async fn run(&self, name: &str) -> Result<Option<RunStatus>, Unanswered> {
        let name = name.to_owned();
        self.read(move |session| session.get_run(&name)).await
    }

    pub async fn job(&self, name: &str) -> Result<Option<JobStatus>, Unanswered> {
        let name = name.to_owned();
        self.read(move |session| session.get_job(&name)).await
    }

    pub async fn clusters(
        &self,
        tenant: Option<&str>,
        after: Option<String>,
        limit: u32,
    ) -> Result<Vec<ClusterStatus>, Unanswered> {
        let tenant = tenant.map(str::to_owned);
        self.read(move |session| session.list_clusters(tenant.as_deref(), after.as_deref(), limit)).await
    }

    pub async fn containers(
        &self,
        tenant: Option<&str>,
        cluster: Option<&str>,
        after: Option<String>,
        limit: u32,
    ) -> Result<Vec<ContainerStatus>, Error> {
        let [tenant, cluster] = [tenant, cluster].map(|name| name.map(str::to_owned));
        let page = self.read(move |session| {
            session.list_containers(tenant.as_deref(), cluster.as_deref(), after.as_deref(), limit)
        });
        Ok(page.await??)
    }

    /// In pages, so that a large cluster does not hold up other requests.
    pub async fn all_containers(&self, cluster: &str) -> Result<Vec<ContainerStatus>, Error> {
        let page_after = |last: Option<&ContainerStatus>, size| {
            self.containers(None, Some(cluster), last.map(|last| last.id.clone()), size)
        };
        gather(u32::MAX, page_after, |_| true).await
    }

    pub async fn instances(&self, after: Option<String>, limit: u32) -> Result<Vec<InstanceStatus>, Error> {
        Ok(self.read(move |session| session.list_instances(after.as_deref(), limit)).await??)
    }

    pub async fn instance(&self, id: String) -> Result<(InstanceStatus, Vec<ContainerStatus>), Error> {
        Ok(self.read(move |session| session.get_instance(&id)).await??)
    }

    pub async fn tenants(&self, tenant: Option<&str>) -> Result<Vec<TenantStatus>, Unanswered> {
        let tenant = tenant.map(str::to_owned);
        self.read(move |session| session.list_tenants(tenant.as_deref())).await
    }

    pub async fn fleet(&self) -> Result<FleetStatus, Unanswered> {
        self.read(|session| session.get_fleet()).await
    }

    /// Both are of the same instant.
    pub async fn fleet_and_census(&self) -> Result<(FleetStatus, Census), Unanswered> {
        self.read(|session| Ok((session.get_fleet()?, session.get_census()?))).await
    }

    pub async fn survey(&self) -> Result<Survey, Unanswered> {
        self.read(|session| session.get_survey()).await
    }

    /// A tenant's has nothing of the others, nor of idle capacity, waste and savings.
    pub async fn bill(&self, tenant: Option<&str>) -> Result<Bill, Unanswered> {
        let tenant = tenant.map(str::to_owned);
        let bill = self.read(move |session| {
            let mut bill = session.get_bill()?;
            if let Some(tenant) = &tenant {
                bill.clusters.retain(|cluster| cluster.tenant == *tenant);
                let spent: u64 = session.list_tenants(Some(tenant))?.iter().map(|own| own.spend.amount).sum();
                bill.earlier =
                    bill.clusters.iter().fold(spent, |rest, cluster| rest.saturating_sub(cluster.spend.amount));
                bill.idle = Spend { amount: 0, per_hour: 0 };
                bill.extensions.clear();
            }
            Ok(bill)
        });
        bill.await
    }
}
