//! Questions about clusters, runs and jobs.

use crate::base::{ContainerId, Name};
use crate::model::{Scope, Settings, Tenant, Zone};
use crate::state::records::{ContainerState, Job, Phase};
use crate::state::store::State;

impl State {
    pub fn tenant_of(&self, cluster: &Name) -> &Tenant {
        &self.records.clusters[cluster].settings.tenant
    }

    pub fn scope(&self, settings: &Settings, zone: Option<Zone>) -> Scope {
        Scope { zone, ..self.tenant_scope(&settings.tenant) }
    }

    pub fn tenant_scope(&self, tenant: &Tenant) -> Scope {
        let policy = self.config.tenants.of(tenant);
        Scope { partition: policy.partition.clone(), pools: policy.pools.clone(), ..Scope::default() }
    }

    pub fn scope_of(&self, cluster: &Name) -> Scope {
        self.scope(&self.records.clusters[cluster].settings, self.zone_of(cluster))
    }

    /// The zone or the pool that the cluster is held to.
    pub fn zone_of(&self, cluster: &Name) -> Option<Zone> {
        self.zone_under(cluster, &self.records.clusters.get(cluster)?.settings)
    }

    /// The same, if it had these settings.
    pub fn zone_under(&self, cluster: &Name, settings: &Settings) -> Option<Zone> {
        let choices = Some(self.config.zones_for(settings)).filter(|choices| !choices.is_empty())?;
        let used = &self.indexes.get(cluster)?.zones;
        let fullest = |zones: &[Zone]| {
            let within = |zone: &Zone| used.iter().filter(|(own, _)| zone.includes(own)).map(|(_, count)| count).sum();
            let counted = zones.iter().map(|zone| (within(zone), zone)).filter(|(count, _): &(u32, _)| *count > 0);
            counted.max().map(|(_, zone)| zone.clone())
        };
        // Instances whose zone is not known hold it only to their pool.
        fullest(choices).or_else(|| used.keys().next()?.pool.clone().map(|pool| Zone { pool: Some(pool), name: None }))
    }

    /// Whether the cluster needs the scheduler: to admit it, or to find capacity for more containers.
    pub fn lacks_capacity(&self, name: &Name) -> bool {
        let Some(cluster) = self.records.clusters.get(name).filter(|cluster| !cluster.is_paused) else { return false };
        let is_short =
            || cluster.groups.iter().any(|(group, spec)| spec.is_planned() && self.shortfall(name, group) > 0);
        cluster.phase == Phase::Queued || cluster.is_active() && is_short()
    }

    /// How many more pods the group should have. A sidecar comes with its group's.
    pub fn shortfall(&self, cluster: &Name, group: &Name) -> u32 {
        let own = self.records.clusters[cluster].groups.get(group).filter(|group| group.sidecar_of.is_none());
        let count = own.map_or(0, |group| group.count);
        count.saturating_sub(self.indexes[cluster].members(group).count())
    }

    /// Whether the cluster's spec is still the one that had this revision.
    pub fn is_current(&self, cluster: &Name, revision: u64) -> bool {
        self.indexes.get(cluster).is_some_and(|index| index.revision == revision)
    }

    pub fn cluster_state(&self, name: &Name) -> &'static str {
        match &self.records.clusters[name].phase {
            Phase::Queued => "queued",
            Phase::Starting | Phase::Ran if self.is_complete(name) => "running",
            Phase::Starting => "starting",
            Phase::Ran => "resizing",
            Phase::Stopping(_) => "stopping",
            Phase::Ended { failure: None, .. } => "stopped",
            Phase::Ended { failure: Some(_), .. } => "failed",
        }
    }

    pub fn is_complete(&self, name: &Name) -> bool {
        let index = &self.indexes[name];
        index.stopping.is_empty()
            && self.records.clusters[name].own_groups().all(|(group_name, group)| {
                let members = index.members(group_name);
                members.count() == group.count
                    && members.running.len() == group.count as usize
                    && members.draining.is_empty()
            })
    }

    /// Whether a `fatal` error may fail it. One that has run is spared, since that would end work that is going well.
    pub fn is_new(&self, name: &Name) -> bool {
        let cluster = &self.records.clusters[name];
        cluster.phase == Phase::Starting && !self.job_in(name).is_some_and(Job::has_worked)
    }

    /// The job that the cluster stands for.
    pub fn job_in(&self, cluster: &str) -> Option<&Job> {
        self.records.jobs.get(self.records.clusters.get(cluster)?.kind.job()?)
    }

    /// How many more instances may be launched for the cluster, if it is a job that limits them or has one on trial.
    pub fn launch_allowance(&self, cluster: &str) -> Option<usize> {
        let job = self.job_in(cluster)?;
        let own = job.max_instances.map(|most| most.saturating_sub(job.launched) as usize);
        let trial = self.index(cluster).transient.failures.trial.as_ref();
        own.into_iter().chain(trial.map(|trial| usize::from(!trial.has_launched))).min()
    }

    /// The cluster's best-effort groups that lack containers.
    pub fn short_best_effort_groups<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = &'a Name> {
        let cluster = self.records.clusters.get(name).filter(|cluster| cluster.is_active() && !cluster.is_paused);
        let groups = cluster.map(|cluster| &cluster.groups);
        let best_effort = groups.into_iter().flatten().filter(|(_, group)| group.template.is_best_effort);
        best_effort.map(|(group, _)| group).filter(|group| self.shortfall(name, group) > 0)
    }

    /// From when it is placed until its unplace is confirmed.
    pub fn container_of_run(&self, name: &Name) -> Option<ContainerId> {
        self.find_container(&self.records.runs[name].started.as_ref()?.0)
    }

    /// Whether the container of its last attempt is still on its way out.
    pub fn is_last_attempt_leaving(&self, name: &Name) -> bool {
        let last = self.records.runs[name].retries.as_ref().and_then(|retries| retries.earlier.last());
        last.is_some_and(|(container, _)| self.find_container(container).is_some())
    }

    pub fn run_state(&self, name: &Name) -> &'static str {
        let run = &self.records.runs[name];
        match run.ended.as_ref().map(|(outcome, _)| outcome.verdict) {
            None => match self.container_of_run(name).map(|id| self.records.containers[&id].state) {
                None => "queued",
                Some(ContainerState::Running) => "running",
                Some(_) => "starting",
            },
            Some(_) if !run.is_over => "stopping",
            Some(verdict) => verdict.name(),
        }
    }
}
