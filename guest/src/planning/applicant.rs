//! A cluster as a draft sees it: what it lacks, and the turns that it gets for that.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::Demand;
use super::turns::{Precedence, Ticket, Turn, Turns};
use crate::clusters::internal::job_of;
use crate::clusters::{Group, Groups};
use crate::constraints::{Scope, Want};
use crate::contract::Millis;
use crate::ids::Name;
use crate::manager::Manager;
use crate::resources::Resources;
use crate::runs::run_of;

/// What one group lacks.
pub struct Need {
    pub group: Name,
    pub want: Want,
    /// To reach its `min_count`.
    pub minimum: u32,
    pub total: u32,
    /// Other groups cannot start without it.
    pub leads: bool,
    pub is_run: bool,
}

pub struct Applicant {
    pub name: Name,
    pub revision: u64,
    pub ticket: Ticket,
    pub is_queued: bool,
    /// Those that it has to choose from, if any.
    pub zones: Vec<Name>,
    /// In the order of its spec, and then of its runs' arrival.
    pub needs: Vec<Need>,
}

impl Applicant {
    /// Adds its demands and its turns. Returns the demands that it needs to be admitted.
    pub fn enter(&self, manager: &Manager, index: usize, demands: &mut Vec<Demand>, turns: &mut Turns) -> Range<usize> {
        let mut add = |precedence, is_admission: bool, parts: &[(&Need, u32)]| {
            let first = demands.len();
            demands.extend(parts.iter().map(|(need, count)| Demand {
                cluster: self.name.clone(),
                revision: self.revision,
                group: need.group.clone(),
                want: need.want.clone(),
                count: *count,
            }));
            let (size, left) = match parts {
                [] => return first..first,
                [(need, count)] if !is_admission => (need.want.size.clone(), *count),
                _ => (total_size(parts), 1),
            };
            let (mut ticket, demands) = (self.ticket.clone(), first..demands.len());
            if precedence < Precedence::Overdue {
                ticket.since = ticket.since.max(manager.asked_at(&self.name, &parts[0].0.group));
            }
            let turn = Turn {
                applicant: index,
                ticket,
                precedence,
                demands: demands.clone(),
                is_admission,
                size,
                left,
                is_known_to_fit: false,
            };
            turns.add(manager, turn);
            demands
        };
        let floors: Vec<_> =
            self.needs.iter().map(|need| (need, need.minimum)).filter(|(_, count)| *count > 0).collect();
        let waited = if manager.is_overdue(&self.ticket) { Precedence::Overdue } else { Precedence::Queued };
        let minimums = add(waited, true, if self.is_queued { &floors[..] } else { &[] });

        let floors = floors.into_iter().filter(|_| !self.is_queued);
        let floors = floors.map(|part| (if part.0.leads { Precedence::Leader } else { Precedence::Minimum }, part));
        let extras = self.needs.iter().filter(|need| need.total > need.minimum).map(|need| {
            (if need.is_run { Precedence::Run } else { Precedence::Growth }, (need, need.total - need.minimum))
        });
        let mut parts: Vec<_> = floors.chain(extras).collect();
        if self.needs.len() > 1 {
            // Leaders and runs keep their order. Of the rest, the hardest to fit go first.
            parts.sort_by_cached_key(|(precedence, (need, _))| {
                let keeps_order = matches!(precedence, Precedence::Leader | Precedence::Run);
                (*precedence, (!keeps_order).then(|| Reverse(manager.packing_rank(&need.want))))
            });
        }
        let is_job = job_of(&self.name).is_some();
        for (precedence, part) in parts {
            let precedence = match precedence {
                _ if self.is_queued => Precedence::Queued,
                // A job's tasks keep its place in the queue, or a backlog would hold up every cluster.
                Precedence::Minimum if is_job => waited,
                _ if is_job => Precedence::Queued,
                other => other,
            };
            add(precedence, false, &[part]);
        }
        minimums
    }
}

pub fn total_size(parts: &[(&Need, u32)]) -> Resources {
    parts.iter().fold(Resources::default(), |sum, (need, count)| sum.plus(&need.want.size, *count))
}

impl Manager {
    /// When a run was submitted, or when the cluster's minimum was last raised.
    fn asked_at(&self, cluster: &Name, group: &Name) -> Millis {
        let run = run_of(group).and_then(|run| self.records.runs.get(run));
        run.map_or_else(|| self.rosters.get(cluster).map_or(0, |roster| roster.raised_at), |run| run.created_at)
    }

    /// What a stored cluster lacks, were it held to this zone.
    pub fn needs_in(&self, name: &Name, zone: Option<Name>) -> Vec<Need> {
        let cluster = &self.records.clusters[name];
        let placed = |group: &Name| self.rosters[name].members(group).count();
        needs(name, &cluster.groups, &self.scope(&cluster.terms, zone), placed)
    }
}

/// What a cluster lacks, given how many containers each group has. Sidecars go with their groups.
pub fn needs(cluster: &Name, groups: &Groups, scope: &Scope, placed: impl Fn(&Name) -> u32) -> Vec<Need> {
    let pod_of = |name| groups.get(name).and_then(|group| group.sidecar_of.as_ref()).unwrap_or(name);
    let leaders: BTreeSet<&Name> =
        groups.values().filter_map(|group| group.template.after.as_ref()).map(pod_of).collect();
    let mut short: Vec<_> =
        groups.iter().filter(|(name, group)| group.is_planned() && group.count > placed(name)).collect();
    short.sort_by_key(|(_, group)| group.position);
    let need = |(name, group): (&Name, &Group)| {
        let (leads, placed) = (leaders.contains(name), placed(name));
        Need {
            group: name.clone(),
            want: group.want(groups, cluster, name, scope.clone()),
            minimum: group.min_count().saturating_sub(placed),
            total: group.count - placed,
            leads,
            is_run: run_of(name).is_some(),
        }
    };
    short.into_iter().map(need).collect()
}
