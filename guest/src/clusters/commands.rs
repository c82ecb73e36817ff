//! What users can ask of a cluster. A command checks everything before it changes anything.

use super::{Cluster, Failure, Groups, Phase, spec, unknown};
use crate::contract::{ClusterSpec, Properties, Reason, Refusal, from_properties};
use crate::ids::{InstanceId, Name};
use crate::manager::Manager;
use crate::work::Work;
use crate::{extensions, refusal};

const MAX_CLUSTERS: usize = 100_000;

impl Manager {
    pub fn apply(&mut self, cluster: ClusterSpec, replace: bool) -> Result<(), Refusal> {
        spec::check_name("cluster", &cluster.name)?;
        extensions::refuse_any(&cluster.extensions)?;
        let name = Name::from(cluster.name);
        let (groups, annotations) = (spec::groups(cluster.groups)?, from_properties(cluster.annotations));
        match self.records.clusters.get(&name).map(|cluster| &cluster.phase) {
            None | Some(Phase::Ended { .. }) => self.create(name, groups, annotations),
            Some(_) => self.update(name, groups, annotations, replace),
        }
    }

    pub fn resize(&mut self, name: &str, group: &str, count: u32) -> Result<(), Refusal> {
        let cluster = self.records.clusters.get(name).ok_or_else(|| unknown(name))?;
        if matches!(cluster.phase, Phase::Ended { .. }) {
            return Err(refusal::stopping(format!("cluster {name} has ended; bring it up again instead")));
        }
        let mut groups = cluster.groups.clone();
        let Some(resized) = groups.get_mut(group) else {
            let names = cluster.groups.keys().cloned().collect::<Vec<_>>().join(", ");
            return Err(refusal::not_found(format!("cluster {name} has no group named {group:?}; it has {names}")));
        };
        resized.count = count;
        resized.min_count = resized.min_count.map(|min_count| min_count.min(count));
        spec::check_total(&groups)?;
        self.update(name.into(), groups, cluster.annotations.clone(), false)
    }

    pub fn stop(&mut self, name: &str) -> Result<(), Refusal> {
        let cluster = self.records.clusters.get(name).ok_or_else(|| unknown(name))?;
        if !matches!(cluster.phase, Phase::Stopping(None) | Phase::Ended { failure: None, .. }) {
            self.set_phase(&name.into(), Phase::Stopping(None));
        }
        Ok(())
    }

    pub fn fail_cluster(&mut self, name: &Name, reason: Reason) {
        if self.records.clusters[name].is_active() {
            self.set_phase(name, Phase::Stopping(Some(Failure { code: reason.code, message: reason.message })));
        }
    }

    /// Answers a `fatal` error. A cluster that has run is spared, since failing it would end work that is going well.
    pub fn fail_if_new(&mut self, name: &Name, message: &str) {
        if self.records.clusters[name].phase == Phase::Starting {
            self.fail_cluster(name, Reason::new("fatal", message));
        }
    }

    pub fn fail_new_clusters_on(&mut self, instances: &[InstanceId], message: &str) {
        let containers = instances.iter().flat_map(|instance| self.ledger.claims_on(*instance));
        let clusters: Vec<Name> = containers.map(|(id, _)| self.records.containers[&id].cluster.clone()).collect();
        clusters.iter().for_each(|cluster| self.fail_if_new(cluster, message));
    }

    fn create(&mut self, name: Name, groups: Groups, annotations: Properties) -> Result<(), Refusal> {
        if self.records.clusters.len() >= MAX_CLUSTERS && !self.records.clusters.contains(&name) {
            return Err(refusal::limit(format!(
                "there are already {MAX_CLUSTERS} clusters, counting those that ended in the last hour"
            )));
        }
        self.check_can_ever_fit(&groups)?;
        let cluster = Cluster {
            groups,
            annotations,
            phase: Phase::Queued,
            arrival: self.records.next_serial(|serials| &mut serials.arrival),
            created_at: self.now,
            last_death: None,
        };
        self.records.clusters.insert(name.clone(), cluster);
        self.revise(&name);
        Ok(())
    }

    fn update(&mut self, name: Name, groups: Groups, annotations: Properties, replace: bool) -> Result<(), Refusal> {
        let cluster = &self.records.clusters[&name];
        if matches!(cluster.phase, Phase::Stopping(_)) {
            return Err(refusal::stopping(format!("cluster {name} is stopping; try again once it has stopped")));
        }
        if cluster.groups == groups && cluster.annotations == annotations {
            return Ok(());
        }
        let changes = template_changes(&cluster.groups, &groups);
        let is_disruptive = |(group, _): &&(Name, String)| cluster.groups[group].count > 0 && !replace;
        if let Some((_, change)) = changes.iter().find(is_disruptive) {
            return Err(refusal::template_changed(format!(
                "{change}; ask to replace its containers (--replace, or ?replace=true), or leave it as it was"
            )));
        }
        // Shrinking is always allowed, even below limits that have tightened since the cluster came up.
        let grows = groups.iter().any(|(name, new)| {
            cluster.groups.get(name).is_none_or(|old| new.count > old.count || new.min_count() > old.min_count())
        });
        if grows || !changes.is_empty() {
            self.check_can_ever_fit(&groups)?;
        }

        // At once, so that no container is ever placed with a mix of two templates.
        for (group, _) in changes {
            let outdated: Vec<_> = self.rosters[&name].members(&group).by_dispensability().collect();
            outdated.into_iter().for_each(|id| self.dismiss(id));
        }
        let cluster = self.records.clusters.edit(&name);
        (cluster.groups, cluster.annotations) = (groups, annotations);
        // A lower minimum may let followers start.
        for group in cluster.groups.keys().cloned().collect::<Vec<_>>() {
            self.note_leadership(&name, group);
        }
        self.revise(&name);
        Ok(())
    }

    /// Unlike other changes of phase, this leaves the plan that made it valid.
    pub fn admit(&mut self, name: &Name) {
        if self.records.clusters[name].phase == Phase::Queued {
            self.records.clusters.edit(name).phase = Phase::Starting;
            self.unannounced.insert(name.clone());
        }
    }

    pub(super) fn set_phase(&mut self, name: &Name, phase: Phase) {
        self.records.clusters.edit(name).phase = phase;
        self.revise(name);
    }

    fn revise(&mut self, name: &Name) {
        let roster = self.rosters.entry(name.clone()).or_default();
        roster.revision = self.planner.next_revision();
        roster.forget_empty_groups();
        self.planner.forget(name);
        self.agenda.push(Work::Cluster(name.clone()));
        self.unannounced.insert(name.clone());
    }
}

/// The groups whose containers cannot stay, each with a sentence that says why.
fn template_changes(old: &Groups, new: &Groups) -> Vec<(Name, String)> {
    let describe = |(name, old): (&Name, &super::Group)| {
        let change = match new.get(name) {
            Some(new) => format!("{} of group {name} has changed", old.template.first_difference(&new.template)?),
            None => format!("group {name} is left out"),
        };
        Some((name.clone(), change))
    };
    old.iter().filter_map(describe).collect()
}
