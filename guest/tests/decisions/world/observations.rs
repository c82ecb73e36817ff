//! What the manager says, and what has really happened in the cloud.

use berth_guest::wit::{
    Bill, ClusterStatus, ContainerStatus, InstanceStatus, JobStatus, RunStatus, TaskStatus, TenantStatus,
};

use super::{Millis, OWNER, SECOND, World, method};

impl World {
    #[track_caller]
    pub fn cluster(&self, name: &str) -> ClusterStatus {
        self.manager().get_cluster(name).expect("the cluster exists")
    }

    pub fn reason(&self, name: &str) -> String {
        self.cluster(name).reason.map(|reason| reason.message).unwrap_or_default()
    }

    pub fn clusters(&self) -> Vec<ClusterStatus> {
        self.manager().list_clusters(None, None, u32::MAX)
    }

    pub fn containers(&self) -> Vec<ContainerStatus> {
        self.manager().list_containers(None, None, None, u32::MAX).unwrap()
    }

    pub fn instances(&self) -> Vec<InstanceStatus> {
        self.manager().list_instances(None, u32::MAX).unwrap()
    }

    #[track_caller]
    pub fn run(&self, name: &str) -> RunStatus {
        self.manager().get_run(name).expect("the run exists")
    }

    #[track_caller]
    pub fn job(&self, name: &str) -> JobStatus {
        self.manager().get_job(name).expect("the job exists")
    }

    pub fn tasks(&self, job: &str) -> Vec<TaskStatus> {
        self.manager().list_tasks(job, 0, u32::MAX).unwrap()
    }

    #[track_caller]
    pub fn tenant(&self, name: &str) -> TenantStatus {
        self.manager().list_tenants(self.now, Some(name)).pop().expect("the tenant exists")
    }

    pub fn bill(&self) -> Bill {
        self.manager().get_bill(self.now)
    }

    /// For each instance that has any: its type and zone, and how many containers of the cluster, sorted.
    pub fn layout(&self, cluster: &str) -> Vec<(String, usize)> {
        let containers = self.containers();
        let entry = |instance: InstanceStatus| {
            let here = containers.iter().filter(|container| container.instance == instance.id);
            let name = [Some(instance.instance_type), instance.zone, instance.market].into_iter().flatten();
            (name.collect::<Vec<_>>().join("/"), here.filter(|container| container.cluster == cluster).count())
        };
        let mut layout: Vec<_> = self.instances().into_iter().map(entry).filter(|(_, count)| *count > 0).collect();
        layout.sort();
        layout
    }

    /// By the cloud's books: the ids of our instances that exist.
    pub fn alive(&self) -> Vec<String> {
        self.cloud.alive().filter(|(_, instance)| instance.launch.owner == OWNER).map(|(id, _)| id.clone()).collect()
    }

    /// By the cloud's books: the ids of the cluster's containers that run, sorted.
    pub fn running(&self, cluster: &str) -> Vec<String> {
        let containers = self.cloud.alive().flat_map(|(id, _)| self.cloud.list_containers(id));
        let running = containers.filter(|container| container.exit.is_none()).map(|container| container.id);
        let mut ids: Vec<_> = running.filter(|id| self.network.started[id].1.cluster == cluster).collect();
        ids.sort();
        ids
    }

    /// Lets a second pass, and says how many containers each cluster then runs.
    pub fn counts<const N: usize>(&mut self, clusters: [&str; N]) -> [usize; N] {
        self.run_for(SECOND);
        clusters.map(|name| self.running(name).len())
    }

    /// When each call of a method was made.
    pub fn times_of(&self, name: &str) -> Vec<Millis> {
        self.calls.iter().filter(|(_, request)| method(request) == name).map(|(at, _)| *at).collect()
    }

    pub fn count_events(&self, code: &str) -> usize {
        self.events.iter().filter(|event| event.code == code).count()
    }
}
