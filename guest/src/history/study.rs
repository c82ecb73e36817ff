//! Watches a run or job that names a workload, from its first container to its end.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Entry, Observed};
use crate::config::LONGEST_DURATION;
use crate::contract::Millis;
use crate::ids::{ContainerId, Name};
use crate::manager::Manager;
use crate::resources::Resources;
use crate::runs::run_of;

const SURVEY_EVERY: Millis = 10_000;
const MOST_NAMED: usize = 10;

/// An entry in the making. It is stored, so that a restart does not lose what has been seen.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Study {
    /// Its `at` is the start.
    entry: Entry,
    seen: Observed,
    cluster: Name,
    /// The run's or the job's.
    own_group: Name,
    /// The one that does the work, such as Spark's Workers.
    main_group: Name,
    /// When it was last surveyed, and how many containers the main group had.
    #[serde(skip)]
    surveyed: (Millis, usize),
}

fn key(cluster: &str, group: &str) -> Name {
    format!("{cluster}/{group}").into()
}

impl Manager {
    /// Only the first call counts. With `uses_cluster`, the work is taken to be done by the cluster's largest group.
    pub fn begin_study(&mut self, id: ContainerId, source: &Name, workload: &str, uses_cluster: bool) {
        let container = &self.records.containers[&id];
        let (cluster, key) = (&self.records.clusters[&container.cluster], key(&container.cluster, &container.group));
        if self.records.studies.contains(&key) {
            return;
        }
        let sizes = cluster.own_groups().map(|(name, group)| {
            let most = group.autoscale.as_ref().map_or(group.count, |autoscale| autoscale.max);
            (u64::from(most) * group.size().memory, name)
        });
        let largest = sizes.filter(|(size, _)| uses_cluster && *size > 0).max();
        let main_group = largest.map_or(&container.group, |(_, name)| name).clone();
        let requested = cluster.groups[&main_group].template.resources.clone();
        let study = Study {
            entry: Entry {
                tenant: cluster.terms.tenant.clone(),
                workload: workload.into(),
                at: self.now,
                ..Entry::default()
            },
            seen: Observed { source: source.clone(), requested, ..Observed::default() },
            cluster: container.cluster.clone(),
            own_group: container.group.clone(),
            main_group,
            surveyed: (0, 0),
        };
        self.records.studies.insert(key.clone(), study);
        self.survey_study(&key);
    }

    /// Without `is_complete` it says nothing about the workload, and is dropped.
    pub fn end_study(&mut self, cluster: &str, group: &str, is_complete: Option<bool>) {
        let key = key(cluster, group);
        if !self.records.studies.contains(&key) {
            return;
        }
        self.survey_study(&key);
        let Study { entry, seen, .. } = self.records.studies.remove(&key);
        // An exit carries no time, so one that the first listings find may lie anywhere in the downtime.
        let has_just_started = self.now <= self.awake_since + 2 * self.config.reconcile_every;
        let is_timed = entry.at >= self.awake_since || !has_just_started;
        if let Some(is_complete) = is_complete.filter(|_| entry.instances > 0 && is_timed) {
            let runtime = self.now.saturating_sub(entry.at).clamp(1, LONGEST_DURATION);
            self.record(Entry { runtime, is_complete, at: self.now, observed: Some(seen.into()), ..entry });
        }
    }

    /// A survey costs the size of the group, so it waits until that has grown by a tenth.
    pub fn study_placement(&mut self, id: ContainerId) {
        for key in self.studies_of(id) {
            let study = &self.records.studies[&key];
            let members = self.rosters[&study.cluster].members(&study.main_group);
            let (placed, before) = (members.starting.len() + members.running.len(), study.surveyed.1);
            if placed > before + before / 10 || self.now >= study.surveyed.0 + SURVEY_EVERY {
                self.survey_study(&key);
            }
        }
    }

    pub fn study_use(&mut self, id: ContainerId, used: &Resources) {
        for key in self.studies_of(id) {
            if !self.records.studies[&key].seen.peak.fits(used) {
                self.records.studies.edit(&key).seen.peak.cover(used);
            }
            if self.now >= self.records.studies[&key].surveyed.0 + SURVEY_EVERY {
                self.survey_study(&key);
            }
        }
    }

    /// Those whose main group the container is in.
    fn studies_of(&self, id: ContainerId) -> Vec<Name> {
        if self.records.studies.len() == 0 {
            return Vec::new();
        }
        let container = &self.records.containers[&id];
        let studies = self.records.studies.after(Some(key(&container.cluster, "")));
        let in_cluster = studies.take_while(|(_, study)| study.cluster == container.cluster);
        in_cluster.filter(|(_, study)| study.main_group == container.group).map(|(key, _)| key.clone()).collect()
    }

    /// Takes in where its main group runs now, and beside what.
    fn survey_study(&mut self, key: &Name) {
        let mut study = self.records.studies[key].clone();
        let Study { entry, seen, cluster, own_group, main_group, .. } = &mut study;
        let members = self.rosters[cluster].members(main_group);
        let placed = || members.starting.iter().chain(&members.running).map(|id| &self.records.containers[id]);
        let instances: BTreeSet<_> = placed().map(|container| container.instance).collect();

        let (mut shares, mut neighbours) = (0, 0);
        for id in &instances {
            let instance = &self.records.instances[id];
            if entry.instance_type.is_empty() {
                entry.instance_type = instance.key.instance_type.clone();
            }
            seen.has_mixed_types |= entry.instance_type != instance.key.instance_type;
            let mut reserved = Resources::default();
            for (_, other) in self.containers_at(*id) {
                let is_helper = main_group != own_group && run_of(&other.group).is_none();
                if other.cluster == *cluster && (other.group == *own_group || is_helper) {
                    reserved.add(&other.size, 1);
                    continue;
                }
                neighbours += 1;
                let is_known = self.records.clusters[&other.cluster].terms.tenant == entry.tenant;
                if is_known && seen.shared_with.len() < MOST_NAMED {
                    seen.shared_with.insert(other.cluster.clone());
                }
            }
            shares += reserved.dominant_share(&instance.capacity);
        }
        entry.instances = entry.instances.max(instances.len() as u32);
        seen.neighbours = seen.neighbours.max(neighbours);
        seen.share = seen.share.max(shares.checked_div(instances.len() as u64).unwrap_or(0));
        let is_rival = |group: &Name| {
            run_of(group).is_some() && group != own_group && !self.rosters[cluster].members(group).running.is_empty()
        };
        seen.has_rivals |= main_group != own_group && self.records.clusters[cluster].groups.keys().any(is_rival);

        let surveyed = (self.now, placed().count());
        if study != self.records.studies[key] {
            *self.records.studies.edit(key) = study;
        }
        self.records.studies.edit_unstored(key).surveyed = surveyed;
    }
}
