//! The exports that only read.

use super::manager::Manager;
use super::views::{census, clusters, containers, fleet, groups, history, jobs, outside, runs, tenants};
use crate::algorithms::sizing;
use crate::base::Millis;
use crate::controllers::costs;
use crate::model::wit;
use crate::model::wit::{
    Bill, Census, ClusterStatus, ContainerStatus, Explanation, FleetStatus, FrameworkStatus, Goal, HistoryEntry,
    InstanceStatus, JobStatus, Recommendation, Refusal, RunStatus, SizingEvidence, TaskStatus, TenantStatus,
    WatchedGroup,
};
use crate::scheduler::explain::placement;

impl Manager {
    pub fn get_cluster(&self, name: &str) -> Option<ClusterStatus> {
        clusters::cluster_status(&self.state, &self.controllers.billing, name)
    }

    pub fn list_clusters(&self, tenant: Option<&str>, after: Option<&str>, limit: u32) -> Vec<ClusterStatus> {
        let names = clusters::cluster_names(&self.state, tenant, after);
        names.filter_map(|name| self.get_cluster(name)).take(limit as usize).collect()
    }

    pub fn get_container(&self, id: &str) -> Option<ContainerStatus> {
        self.state.find_container(id).map(|id| containers::container_status(&self.state, id))
    }

    pub fn list_containers(
        &self,
        tenant: Option<&str>,
        cluster: Option<&str>,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<ContainerStatus>, Refusal> {
        containers::container_page(&self.state, tenant, cluster, after, limit as usize)
    }

    pub fn get_fleet(&self) -> FleetStatus {
        fleet::fleet_status(&self.state, &self.controllers.billing)
    }

    pub fn get_census(&self) -> Census {
        census::census(&self.state)
    }

    pub fn list_instances(&self, after: Option<&str>, limit: u32) -> Result<Vec<InstanceStatus>, Refusal> {
        fleet::instance_page(&self.state, after, limit as usize)
    }

    pub fn get_instance(&self, id: &str) -> Result<(InstanceStatus, Vec<ContainerStatus>), Refusal> {
        let (state, id) = (&self.state, self.state.find_instance(id)?);
        let held = state.ledger().claims_on(id).map(|(container, _)| containers::container_status(state, container));
        Ok((fleet::instance_status(state, id), held.collect()))
    }

    pub fn explain(&self, name: &str) -> Result<Vec<Explanation>, Refusal> {
        placement::explain(&self.state, name)
    }

    pub fn get_run(&self, name: &str) -> Option<RunStatus> {
        runs::run_status(&self.state, name)
    }

    pub fn list_runs(
        &self,
        tenant: Option<&str>,
        cluster: Option<&str>,
        ended: Option<bool>,
        after: Option<&str>,
        limit: u32,
    ) -> Vec<RunStatus> {
        runs::run_page(&self.state, tenant, cluster, ended, after, limit as usize)
    }

    pub fn get_job(&self, name: &str) -> Option<JobStatus> {
        jobs::job_status(&self.state, name)
    }

    pub fn list_jobs(
        &self,
        tenant: Option<&str>,
        ended: Option<bool>,
        after: Option<&str>,
        limit: u32,
    ) -> Vec<JobStatus> {
        jobs::job_page(&self.state, tenant, ended, after, limit as usize)
    }

    pub fn list_tasks(&self, job: &str, first: u32, limit: u32) -> Result<Vec<TaskStatus>, Refusal> {
        jobs::task_page(&self.state, job, first, limit as usize)
    }

    pub fn list_watched(&self) -> Vec<WatchedGroup> {
        groups::watched_groups(&self.state)
    }

    pub fn get_bill(&self, now: Millis) -> Bill {
        costs::bill(&self.state, now)
    }

    pub fn list_tenants(&self, now: Millis, name: Option<&str>) -> Vec<TenantStatus> {
        tenants::tenant_statuses(&self.state, now, name)
    }

    pub fn list_frameworks(&self, tenant: Option<&str>) -> Vec<FrameworkStatus> {
        outside::framework_statuses(&self.state, &self.controllers.offers, tenant)
    }

    pub fn list_history(
        &self,
        tenant: Option<&str>,
        workload: Option<&str>,
        after: u64,
        limit: u32,
    ) -> Vec<HistoryEntry> {
        history::history_page(&self.state, tenant, workload, after, limit as usize)
    }

    pub fn get_evidence(&self, tenant: Option<&str>) -> Result<SizingEvidence, Refusal> {
        history::sizing_evidence(&self.state, tenant)
    }

    /// It needs no state, so the host can call it in a spare instance.
    pub fn recommend(
        history: &[wit::Trial],
        catalog: Vec<wit::Offering>,
        goal: &Goal,
    ) -> Result<Recommendation, Refusal> {
        sizing::recommend(history, catalog, goal)
    }
}
