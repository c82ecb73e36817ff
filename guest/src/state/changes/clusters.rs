//! Changes to clusters.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::Name;
use crate::model::{
    CheckedSpec, Group, Groups, Mobility, Settings, WorkloadKind, align_sidecars, align_with_runs, bytes_of_groups,
};
use crate::state::indexes::ClusterIndex;
use crate::state::queues::{Operation, Work};
use crate::state::records::{Cluster, Death, Phase};
use crate::state::store::State;
use crate::state::transient::Samples;

pub enum ClusterChange {
    /// A request has changed its spec. Containers that cannot stay must have been stopped.
    Respecified(Groups, Settings),
    /// Its minimums fit. Unlike other changes of phase, this leaves the plan that found that out valid.
    Admitted,
    /// All of its containers run.
    Completed,
    Entered(Phase),
    /// It has lost containers to other work.
    Preempted,
    ContainerDied(Death),
    Paused,
    Resumed,
    /// The cluster's admission does not wait for the run, and a plan under way stays valid.
    RunAdded(Name, Box<Group>),
    RunRemoved(Name),
    Autoscaled {
        group: Name,
        count: u32,
        grown_for: BTreeMap<String, u64>,
    },
}

impl State {
    /// Takes the place of an ended cluster with the same name.
    pub fn add_cluster(&mut self, CheckedSpec { name, kind, groups, settings, .. }: CheckedSpec) {
        let arrival = self.next_arrival();
        if let Some(ended) = self.records.clusters.get(&name) {
            self.tenants.remove_cluster(&ended.settings.tenant, &name);
        }
        self.tenants.usage_mut(&settings.tenant).clusters.insert(name.clone());
        let (phase, created_at, is_paused) = (Phase::Queued, self.now, false);
        let cluster = Cluster {
            kind,
            groups,
            settings,
            phase,
            arrival,
            created_at,
            preempted_at: None,
            last_death: None,
            is_paused,
        };
        self.records.clusters.insert(name.clone(), cluster);
        self.indexes.insert(name.clone(), Box::default());
        self.revise(&name);
    }

    /// It must have no containers left.
    pub fn remove_cluster(&mut self, name: &Name) {
        let cluster = self.records.clusters.remove(name);
        self.tenants.remove_cluster(&cluster.settings.tenant, name);
        self.indexes.remove(name);
        self.unannounced.remove(name);
        self.sampled.remove(name);
        cluster.kind.job().into_iter().for_each(|job| self.wake(Work::Job(job.clone())));
    }

    pub fn change_cluster(&mut self, name: &Name, change: ClusterChange) {
        if matches!(change, ClusterChange::Admitted) && self.records.clusters[name].phase != Phase::Queued {
            return;
        }
        let cluster = self.records.clusters.edit(name);
        match change {
            ClusterChange::Respecified(groups, settings) => self.respecify(name, groups, settings),
            ClusterChange::Admitted => {
                cluster.phase = Phase::Starting;
                self.unannounced.insert(name.clone());
                self.index_priority(name);
                self.cancel_wake(&Work::Cluster(name.clone()));
                self.queue_best_effort(name);
            }
            ClusterChange::Completed => (cluster.phase, cluster.preempted_at) = (Phase::Ran, None),
            ClusterChange::Entered(phase) => {
                cluster.phase = phase;
                self.revise(name);
            }
            ClusterChange::Preempted => cluster.preempted_at = Some(self.now),
            ClusterChange::ContainerDied(death) => cluster.last_death = Some(death),
            ClusterChange::Paused => cluster.is_paused = true,
            ClusterChange::Resumed => cluster.is_paused = false,
            ClusterChange::RunAdded(group_name, group) => {
                cluster.groups.insert(group_name, *group);
                align_with_runs(&mut cluster.groups);
                self.unannounced.insert(name.clone());
                self.cluster_transient(name).samples.values_mut().for_each(|samples| samples.idle_since = None);
                self.index_spec(name);
                self.requeue(name);
            }
            ClusterChange::RunRemoved(group) => {
                cluster.groups.remove(&group);
                align_with_runs(&mut cluster.groups);
                self.index_mut(name).forget_empty_groups();
                self.index_spec(name);
                self.requeue(name);
            }
            ClusterChange::Autoscaled { group, count, grown_for } => {
                let is_resized = cluster.groups[&group].count != count;
                cluster.groups.entry(group).and_modify(|group| (group.count, group.grown_for) = (count, grown_for));
                align_sidecars(&mut cluster.groups);
                if is_resized {
                    self.revise(name);
                }
            }
        }
    }

    /// The next place in the queue.
    pub fn next_arrival(&mut self) -> u64 {
        self.records.next_serial(|serials| &mut serials.arrival)
    }

    /// Makes every proposal for the cluster out of date, and has it reconciled from scratch.
    pub fn revise(&mut self, name: &Name) {
        self.last_revision += 1;
        let index = self.indexes.entry(name.clone()).or_default();
        index.revision = self.last_revision;
        index.forget_empty_groups();
        index.inheritances.clear();
        index.transient.surplus.clear();
        self.index_priority(name);
        self.index_spec(name);
        if !self.config.tenants.of(self.tenant_of(name)).guarantee.is_empty() {
            // The guarantee may now cover other work.
            self.queue.retry_blocked();
        }
        self.requeue(name);
        self.unannounced.insert(name.clone());
    }

    /// Has the cluster scheduled again, whatever was concluded before it lost a container.
    pub fn requeue(&mut self, name: &Name) {
        self.queue.forget(name);
        self.wake(Work::Cluster(name.clone()));
    }

    pub fn queue_best_effort(&mut self, name: &Name) {
        if self.short_best_effort_groups(name).next().is_some() && self.queue.best_effort.insert(name.clone()) {
            self.wake_at(Work::BestEffort, self.now.max(self.queue.next_spare_search));
        }
    }

    /// Has the groups that start after this one look at it again.
    pub fn wake_followers_of(&mut self, cluster: &Name, group: Name) {
        if self.index_mut(cluster).changed_leaders.insert(group) {
            self.wake(Work::Cluster(cluster.clone()));
        }
    }

    pub fn take_changed_leaders(&mut self, cluster: &Name) -> BTreeSet<Name> {
        std::mem::take(&mut self.index_mut(cluster).changed_leaders)
    }

    /// The users' clusters whose state may have changed since this was last asked.
    pub fn take_unannounced(&mut self) -> Vec<Name> {
        let mut names = Vec::from_iter(std::mem::take(&mut self.unannounced));
        names.retain(|name| self.records.clusters[name].kind == WorkloadKind::Cluster);
        names.iter().for_each(|name| self.index_sampling(name));
        names
    }

    fn respecify(&mut self, name: &Name, groups: Groups, settings: Settings) {
        let (cluster, index) = (self.records.clusters.edit(name), self.indexes.entry(name.clone()).or_default());
        let before = std::mem::replace(&mut cluster.groups, groups);
        cluster.settings = settings;
        for (group_name, group) in &cluster.groups {
            let old = before.get(group_name);
            if group.min_count() > old.map_or(0, Group::min_count) {
                index.raised_at = self.now;
            }
            let has_other_check = old.is_some_and(|old| old.template.liveness != group.template.liveness);
            for id in index.members(group_name).running.iter().filter(|_| has_other_check) {
                self.records.containers.edit_unstored(&id).transient.health = None;
                self.operations.finish(&Operation::CheckLiveness(id));
                self.work.push(Work::Container(id));
            }
            // A lower minimum may let followers start.
            index.changed_leaders.insert(group_name.clone());
        }
        self.restart_samples(name);
        self.revise(name);
    }

    /// The autoscaler's windows fill again. Which containers are idle has not changed.
    pub(super) fn restart_samples(&mut self, name: &Name) {
        let groups = &self.records.clusters[name].groups;
        self.indexes.entry(name.clone()).or_default().transient.samples.retain(|group, samples| {
            let Some(group) = groups.get(group) else { return false };
            *samples =
                Samples { idle: std::mem::take(&mut samples.idle), ..Samples::new(group.count, samples.sampled_at) };
            true
        });
    }

    pub(super) fn index_mut(&mut self, name: &Name) -> &mut ClusterIndex {
        self.indexes.entry(name.clone()).or_default()
    }

    pub(in crate::state) fn index_priority(&mut self, name: &Name) {
        let cluster = &self.records.clusters[name];
        let priority = cluster.is_active().then_some(cluster.settings.priority);
        let before = std::mem::replace(&mut self.index_mut(name).filed_priority, priority);
        if before != priority {
            before.into_iter().for_each(|before| _ = self.tenants.by_priority.remove(&(before, name.clone())));
            self.tenants.by_priority.extend(priority.map(|priority| (priority, name.clone())));
            if before.is_some() && priority.is_some() {
                // Somebody may now be able to preempt it.
                self.queue.retry_blocked();
            }
        }
    }

    pub(in crate::state) fn index_spec(&mut self, name: &Name) {
        let Cluster { groups, settings, .. } = &self.records.clusters[name];
        self.tenants.set_spec_bytes(&settings.tenant, name, bytes_of_groups(groups) + settings.bytes());
        if !self.fleet.has_movable && groups.values().any(|group| group.mobility != Mobility::Fixed) {
            self.fleet.has_movable = true;
            self.wake(Work::Review);
        }
    }

    pub(in crate::state) fn index_sampling(&mut self, name: &Name) {
        let cluster = &self.records.clusters[name];
        if cluster.is_active() && cluster.groups.values().any(|group| group.metric.is_some()) {
            self.sampled.insert(name.clone());
        } else {
            self.sampled.remove(name);
        }
    }
}
