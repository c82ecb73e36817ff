//! A cluster as a cycle sees it: what it lacks, and the items that it adds to its tenant's queue.

use std::cmp::Reverse;
use std::ops::Range;

use super::queues::{Item, Precedence, TenantQueues};
use crate::base::{Millis, Name};
use crate::model::WorkloadKind;
use crate::model::Zone;
use crate::scheduler::needs::{Need, total_size};
use crate::scheduler::proposal::Demand;
use crate::scheduler::{needs, zones};
use crate::state::{Phase, QueuePosition, State};

pub struct Pending {
    pub name: Name,
    pub revision: u64,
    pub kind: WorkloadKind,
    pub position: QueuePosition,
    pub is_queued: bool,
    /// Those that it has to choose from, if any.
    pub zones: Vec<Zone>,
    /// In the order of its spec, and then of its runs' arrival.
    pub needs: Vec<Need>,
}

impl Pending {
    pub fn of(state: &State, name: Name) -> Self {
        let (cluster, zone) = (&state.clusters()[&name], state.zone_of(&name));
        Self {
            revision: state.index(&name).revision,
            kind: cluster.kind.clone(),
            position: state.position_of(&name),
            is_queued: cluster.phase == Phase::Queued,
            zones: zones::zones_to_choose_from(state, &name, &cluster.groups, &cluster.settings, zone.as_ref()),
            needs: needs::needs_in(state, &name, zone),
            name,
        }
    }

    /// Adds its demands and its items. Returns the demands that it needs to be admitted.
    pub fn enter(
        &self,
        state: &State,
        index: usize,
        demands: &mut Vec<Demand>,
        queues: &mut TenantQueues,
    ) -> Range<usize> {
        let mut add = |precedence, is_admission: bool, parts: &[(&Need, u32)]| {
            let first = demands.len();
            demands.extend(parts.iter().map(|(need, count)| Demand {
                cluster: self.name.clone(),
                revision: self.revision,
                group: need.group.clone(),
                ask: need.ask.clone(),
                count: *count,
            }));
            let (size, left) = match parts {
                [] => return first..first,
                [(need, count)] if !is_admission => (need.ask.size.clone(), *count),
                _ => (total_size(parts), 1),
            };
            let (mut position, demands) = (self.position.clone(), first..demands.len());
            if precedence < Precedence::Overdue {
                position.since = position.since.max(asked_at(state, &self.name, &parts[0].0.group));
            }
            let item = Item {
                cluster: index,
                position,
                precedence,
                demands: demands.clone(),
                is_admission,
                size,
                left,
                is_known_to_fit: false,
            };
            queues.add(state, item);
            demands
        };
        let floors: Vec<_> =
            self.needs.iter().map(|need| (need, need.minimum)).filter(|(_, count)| *count > 0).collect();
        let waited = if state.is_overdue(&self.position) { Precedence::Overdue } else { Precedence::Queued };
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
                (*precedence, (!keeps_order).then(|| Reverse(needs::packing_rank(state, &need.ask))))
            });
        }
        let is_job = self.kind.job().is_some();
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

/// When a run was submitted, or when the cluster's minimum was last raised.
fn asked_at(state: &State, cluster: &Name, group: &Name) -> Millis {
    let run = state.clusters().get(cluster).and_then(|known| state.runs().get(known.groups.get(group)?.role.run()?));
    run.map_or_else(|| state.find_index(cluster).map_or(0, |index| index.raised_at), |run| run.created_at)
}
