//! What users can ask of a cluster. A command checks everything before it changes anything.

use std::collections::{BTreeMap, BTreeSet};

use super::internal::{job_of, refuse_internal};
use super::{Cluster, Failure, Groups, Phase, Terms, align_sidecars, align_with_runs, spec, unknown};
use crate::config::LONGEST_DURATION;
use crate::contract::{ClusterSpec, Reason, Refusal, from_properties};
use crate::ids::{InstanceId, Name};
use crate::manager::Manager;
use crate::runs::run_of;
use crate::sharing::bytes_of;
use crate::work::Work;
use crate::{extensions, refusal};

/// A cluster as a request would leave it. It has passed every check.
pub struct Proposal {
    pub name: Name,
    pub groups: Groups,
    pub terms: Terms,
    /// The present groups whose containers cannot stay.
    pub outdated: BTreeSet<Name>,
}

impl Manager {
    pub fn apply(&mut self, spec: ClusterSpec, replace: bool) -> Result<(), Refusal> {
        let proposal = self.check_proposal(spec, replace)?;
        self.enact(proposal);
        Ok(())
    }

    pub fn check_proposal(&self, spec: ClusterSpec, replace: bool) -> Result<Proposal, Refusal> {
        spec::check_name("cluster", &spec.name)?;
        refuse_internal(&spec.name)?;
        extensions::refuse_any(&spec.extensions)?;
        let (name, mut groups) = (Name::from(spec.name), spec::groups(spec.groups)?);
        let present = self.records.clusters.get(&name).filter(|cluster| !matches!(cluster.phase, Phase::Ended { .. }));
        let tenant = match (present.map(|cluster| &cluster.terms.tenant), spec.tenant.as_deref()) {
            (None, named) => self.config.tenants.find(named)?,
            (Some(own), named) if named.is_none_or(|named| named == &**own) => own.clone(),
            _ => return Err(refusal::in_use(format!("cluster {name} belongs to another tenant; choose another name"))),
        };
        let mut terms = Terms {
            tenant,
            priority: spec.priority,
            multi_zone: spec.multi_zone,
            stop_after_idle: spec.stop_after_idle.map(|limit| limit.min(LONGEST_DURATION)),
            annotations: from_properties(spec.annotations),
            origin: spec.origin,
        };
        if let Some(cluster) = present.filter(|cluster| terms.origin.is_some() && cluster.terms.origin == terms.origin)
        {
            groups = recounted(cluster, &groups);
            spec::check_total(&groups)?;
            // The host may record its request among them, and must see it if these have changed.
            if (terms.multi_zone, terms.stop_after_idle) == (cluster.terms.multi_zone, cluster.terms.stop_after_idle) {
                terms.annotations = cluster.terms.annotations.clone();
            }
        }
        if terms.stop_after_idle.is_some() && groups.values().all(|group| group.metric.is_none()) {
            let message =
                "stop_after_idle needs something to tell idleness by: a Spark cluster, or a group that autoscales";
            return Err(refusal::invalid(message));
        }
        let stored = present.map_or(0, |cluster| bytes_of(&cluster.groups) + cluster.terms.bytes());
        let growth = (bytes_of(&groups) + terms.bytes()).saturating_sub(stored);
        let is_new = !self.records.clusters.contains(&name);
        self.check_allotment(&terms.tenant, is_new.into(), self.growth_of_minimums(&name, &groups), growth)?;
        match present {
            Some(cluster) => {
                carry_over(&cluster.groups, &mut groups);
                self.check_update(name, groups, terms, replace)
            }
            None => {
                self.check_can_ever_fit(&name, &groups, &terms, None)?;
                Ok(Proposal { name, groups, terms, outdated: BTreeSet::new() })
            }
        }
    }

    pub fn resize(&mut self, name: &str, group: &str, count: u32) -> Result<(), Refusal> {
        refuse_internal(name)?;
        let cluster = self.records.clusters.get(name).ok_or_else(|| unknown(name))?;
        if matches!(cluster.phase, Phase::Ended { .. }) {
            return Err(refusal::stopping(format!("cluster {name} has ended; bring it up again instead")));
        }
        let mut groups = cluster.groups.clone();
        let Some(resized) = groups.get_mut(group).filter(|_| run_of(group).is_none()) else {
            let names = cluster.own_groups().map(|(name, _)| name.clone()).collect::<Vec<_>>().join(", ");
            return Err(refusal::not_found(format!("cluster {name} has no group named {group:?}; it has {names}")));
        };
        if let Some(main) = &resized.sidecar_of {
            return Err(refusal::invalid(format!("group {group} is a sidecar; resize group {main} instead")));
        }
        resized.count = count;
        match &resized.autoscale {
            Some(autoscale) => autoscale.check_count(count)?,
            None => (resized.asked, resized.min_count) = (count, resized.min_count.map(|least| least.min(count))),
        }
        align_with_runs(&mut groups);
        spec::check_total(&groups)?;
        self.check_memory(0, self.growth_of_minimums(&name.into(), &groups), 0)?;
        let proposal = self.check_update(name.into(), groups, cluster.terms.clone(), false)?;
        self.enact(proposal);
        Ok(())
    }

    /// How many more containers these groups must have than the cluster has been promised so far.
    fn growth_of_minimums(&self, name: &Name, groups: &Groups) -> usize {
        let present = self.records.clusters.get(name).filter(|cluster| cluster.is_live());
        let before =
            |name: &Name| present.and_then(|cluster| cluster.groups.get(name)).map_or(0, super::Group::min_count);
        groups.iter().map(|(name, group)| group.min_count().saturating_sub(before(name)) as usize).sum()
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

    /// Whether a `fatal` error may fail it. One that has run is spared, since that would end work that is going well.
    pub fn is_new(&self, name: &Name) -> bool {
        self.records.clusters[name].phase == Phase::Starting && !job_of(name).is_some_and(|job| self.has_job_run(job))
    }

    /// These instances will never come. With `is_of_one_machine`, the error says nothing of any other.
    pub fn fail_new_clusters_on(&mut self, instances: &[InstanceId], is_of_one_machine: bool, message: &str) {
        let mut losses = BTreeMap::<Name, BTreeMap<Name, u32>>::new();
        for (id, _) in instances.iter().flat_map(|instance| self.ledger.claims_on(*instance)) {
            let container = &self.records.containers[&id];
            *losses.entry(container.cluster.clone()).or_default().entry(container.group.clone()).or_default() += 1;
        }
        for (name, lost) in losses {
            let (roster, groups) = (&self.rosters[&name], &self.records.clusters[&name].groups);
            let keeps_minimum = lost.iter().all(|(group, lost)| {
                let least = groups.get(group).map_or(0, |group| group.min_count().max(1));
                roster.members(group).count() >= least + lost
            });
            let has_booted = |id| self.records.instances[&self.records.containers[id].instance].is_ready();
            if self.is_new(&name) && !keeps_minimum && !(is_of_one_machine && roster.all.iter().any(has_booted)) {
                self.fail_cluster(&name, Reason::new("fatal", message));
            }
        }
    }

    fn check_update(&self, name: Name, groups: Groups, terms: Terms, replace: bool) -> Result<Proposal, Refusal> {
        let cluster = &self.records.clusters[&name];
        if matches!(cluster.phase, Phase::Stopping(_)) {
            return Err(refusal::stopping(format!("cluster {name} is stopping; try again once it has stopped")));
        }
        let changes = template_changes(&cluster.groups, &groups);
        let is_disruptive = |(group, _): &&(Name, String)| cluster.groups[group].count > 0 && !replace;
        if let Some((_, change)) = changes.iter().find(is_disruptive) {
            return Err(refusal::template_changed(format!(
                "{change}; ask to replace its containers (--replace, or ?replace=true), or leave it as it was"
            )));
        }
        if cluster.is_paused && !changes.is_empty() {
            return Err(refusal::in_use(format!(
                "cluster {name} is paused by a restore, so nothing would take its containers' place; \
                 run `berth resume {name}` first"
            )));
        }
        // Shrinking is always allowed, even below limits that have tightened since the cluster came up.
        let grows = groups.iter().any(|(name, new)| {
            cluster.groups.get(name).is_none_or(|old| new.count > old.count || new.min_count() > old.min_count())
        });
        let mut outdated: BTreeSet<Name> = changes.into_iter().map(|(group, _)| group).collect();
        // A pod goes as a whole.
        outdated.extend(outdated.clone().iter().filter_map(|group| cluster.groups[group].sidecar_of.clone()));
        outdated.extend(outdated.clone().iter().flat_map(|group| cluster.groups[group].sidecars.clone()));
        if grows || !outdated.is_empty() {
            let stays = |group: &Name| !outdated.contains(group) && self.rosters[&name].members(group).count() > 0;
            let held_to = self.zone_of(&name).filter(|_| cluster.groups.keys().any(stays));
            self.check_can_ever_fit(&name, &groups, &terms, held_to)?;
        }
        Ok(Proposal { name, groups, terms, outdated })
    }

    pub fn enact(&mut self, Proposal { name, groups, terms, outdated }: Proposal) {
        let Some(cluster) = self.records.clusters.get(&name).filter(|cluster| cluster.is_live()) else {
            let arrival = self.records.next_serial(|serials| &mut serials.arrival);
            if let Some(ended) = self.records.clusters.get(&name) {
                self.tenancy.remove_cluster(&ended.terms.tenant, &name);
            }
            self.tenancy.add_cluster(&terms.tenant, &name);
            let (phase, created_at) = (Phase::Queued, self.now);
            let cluster = Cluster {
                groups,
                terms,
                phase,
                arrival,
                created_at,
                preempted_at: None,
                last_death: None,
                is_paused: false,
            };
            self.records.clusters.insert(name.clone(), cluster);
            self.rosters.insert(name.clone(), Default::default());
            return self.revise(&name);
        };
        if cluster.groups == groups && cluster.terms == terms {
            return;
        }
        let least = |name: &Name| cluster.groups.get(name).map_or(0, super::Group::min_count);
        if groups.iter().any(|(name, group)| group.min_count() > least(name)) {
            self.roster_mut(&name).raised_at = self.now;
        }
        // At once, so that no container is ever placed with a mix of two templates.
        for group in &outdated {
            let members = self.rosters[&name].members(group);
            let containers: Vec<_> = members.by_dispensability().chain(members.draining.iter().copied()).collect();
            containers.into_iter().for_each(|id| self.dismiss(id));
        }
        if !outdated.is_empty() {
            self.reset_probation(&name);
        }
        self.restart_changed_checks(&name, &groups);
        let cluster = self.records.clusters.edit(&name);
        (cluster.groups, cluster.terms) = (groups, terms);
        // A lower minimum may let followers start.
        for group in cluster.groups.keys().cloned().collect::<Vec<_>>() {
            self.note_leadership(&name, group);
        }
        self.restart_gauges(&name);
        self.revise(&name);
        self.end_runs_after(&name, &outdated);
    }

    /// Unlike other changes of phase, this leaves the plan that made it valid.
    pub fn admit(&mut self, name: &Name) {
        if self.records.clusters[name].phase == Phase::Queued {
            self.records.clusters.edit(name).phase = Phase::Starting;
            self.unannounced.insert(name.clone());
            self.file_by_priority(name);
            self.agenda.cancel_deadline(&Work::Cluster(name.clone()));
            self.note_best_effort(name);
        }
    }

    pub fn set_phase(&mut self, name: &Name, phase: Phase) {
        self.records.clusters.edit(name).phase = phase;
        self.reset_probation(name);
        self.revise(name);
        self.end_runs_with_cluster(name);
        self.end_job_with_cluster(name);
    }

    pub fn revise(&mut self, name: &Name) {
        let roster = self.rosters.entry(name.clone()).or_default();
        roster.revision = self.planner.next_revision();
        roster.forget_empty_groups();
        roster.legacies.clear();
        roster.victims.clear();
        self.file_by_priority(name);
        self.weigh(name);
        if !self.config.tenants.of(self.tenant_of(name)).guarantee.is_empty() {
            // The guarantee may now cover other work.
            self.planner.reconsider_all();
        }
        self.planner.forget(name);
        self.agenda.push(Work::Cluster(name.clone()));
        self.unannounced.insert(name.clone());
    }
}

/// The cluster's groups as they are, with the counts of a spec that a later host has made from the same request.
fn recounted(cluster: &Cluster, new: &Groups) -> Groups {
    let recount = |(name, old): (&Name, &super::Group)| {
        let super::Group { count, asked, min_count, .. } = *new.get(name).unwrap_or(old);
        (name.clone(), super::Group { count, asked, min_count, ..old.clone() })
    };
    let mut groups = cluster.own_groups().map(recount).collect();
    align_sidecars(&mut groups);
    groups
}

/// A spec says nothing of runs, and repeating it must not undo what the autoscaler has done.
fn carry_over(old: &Groups, new: &mut Groups) {
    for (name, old) in old {
        if run_of(name).is_some() {
            new.insert(name.clone(), old.clone());
        } else if let Some(new) = new.get_mut(name).filter(|new| new.asked == old.asked)
            && let Some(autoscale) = &new.autoscale
        {
            (new.count, new.grown_for) = (old.count.clamp(autoscale.min, autoscale.max), old.grown_for.clone());
        }
    }
    align_with_runs(new);
}

/// The groups whose containers cannot stay, each with a sentence that says why.
fn template_changes(old: &Groups, new: &Groups) -> Vec<(Name, String)> {
    let describe = |(name, old): (&Name, &super::Group)| {
        let change = match new.get(name) {
            Some(new) => format!("{} of group {name} has changed", old.first_difference(new)?),
            None => format!("group {name} is left out"),
        };
        Some((name.clone(), change))
    };
    old.iter().filter_map(describe).collect()
}
