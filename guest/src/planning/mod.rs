//! Finds room for everything that lacks it, all together.
//!
//! A plan is drafted and then carried out, both in bounded steps that resume across calls. It is never
//! stored: after a crash, what it had not yet done is simply planned again.

mod carry_out;
mod drafting;
mod limits;
mod relocate;

use std::collections::{BTreeMap, BTreeSet};

use carry_out::CarryingOut;
use drafting::Drafting;

use crate::ids::{ContainerId, Name};
use crate::ledger::Obstacle;
use crate::manager::Manager;
use crate::resources::Resources;
use crate::work::Budget;

/// Some containers of one group that need room.
struct Demand {
    cluster: Name,
    /// Of the cluster, when the plan began.
    revision: u64,
    group: Name,
    size: Resources,
    count: u32,
}

enum Plan {
    Drafting(Drafting),
    CarryingOut(CarryingOut),
}

#[derive(Default)]
pub struct Planner {
    /// Clusters for the next plan. The plan under way is not restarted for them.
    unplanned: BTreeSet<Name>,
    /// Clusters that found no room. They cost nothing until the ledger gains some.
    blocked: BTreeMap<Name, Obstacle>,
    plan: Option<Plan>,
    /// Containers whose reserved room is not ready, by size.
    unsettled: BTreeMap<Resources, BTreeSet<ContainerId>>,
    last_revision: u64,
}

impl Planner {
    pub fn consider(&mut self, cluster: &Name) {
        if !self.blocked.contains_key(cluster) {
            self.unplanned.insert(cluster.clone());
        }
    }

    /// Drops what was concluded about a cluster whose needs have changed.
    pub fn forget(&mut self, cluster: &Name) {
        self.blocked.remove(cluster);
    }

    pub fn next_revision(&mut self) -> u64 {
        self.last_revision += 1;
        self.last_revision
    }
}

impl Manager {
    pub fn planner_has_news(&self) -> bool {
        let planner = &self.planner;
        planner.plan.is_some()
            || !planner.unplanned.is_empty()
            || self.ledger.gains.any && !planner.blocked.is_empty()
            || self.ledger.gains.ready && !planner.unsettled.is_empty()
    }

    /// Takes the plan further, or begins one. Returns whether there was anything to do.
    pub fn plan(&mut self, budget: &mut Budget) -> bool {
        self.planner.plan = match self.planner.plan.take() {
            Some(Plan::Drafting(drafting)) => Some(self.draft(drafting, budget)),
            Some(Plan::CarryingOut(rest)) => self.carry_out(rest, budget).map(Plan::CarryingOut),
            None => {
                let mut clusters = std::mem::take(&mut self.planner.unplanned);
                if std::mem::take(&mut self.ledger.gains.any) {
                    clusters.extend(self.planner.blocked.keys().cloned());
                }
                if clusters.is_empty() {
                    return false;
                }
                Some(Plan::Drafting(self.begin_draft(clusters, budget)))
            }
        };
        true
    }

    fn is_current(&self, cluster: &Name, revision: u64) -> bool {
        self.rosters.get(cluster).is_some_and(|roster| roster.revision == revision)
    }
}
