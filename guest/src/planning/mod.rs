//! Finds room for everything that lacks it, all together.
//!
//! A quick draft decides who is admitted. If it needs new instances, a search then packs it better, and the
//! result is carried out. All of that goes in bounded steps, and later requests are planned beside it. A plan is
//! never stored: after a crash, what it had not yet done is simply planned again.

mod admission;
mod applicant;
mod carry_out;
mod drafting;
mod explain;
mod hold;
mod improve;
mod limits;
mod patience;
mod preemption;
mod preview;
mod relocate;
mod rescue;
mod spread;
mod turns;
mod zones;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use drafting::Drafting;
use hold::Hold;
use improve::Packing;
use patience::Patience;
use preemption::Preemptors;
use preview::Preview;
use rescue::Rescues;

use crate::constraints::Want;
use crate::ids::{ContainerId, Name};
use crate::ledger::{Bin, Market, Obstacle};
use crate::manager::Manager;
use crate::work::Budget;

/// The first turn at a search, or at carrying out, settles most requests. Later turns are short, so that
/// other requests hardly wait for them.
const FIRST_TURN: usize = 20_000;
const LATER_TURN: usize = 5000;

/// Beside this many plans, a new one searches for only one turn.
const MOST_LONG_PLANS: usize = 4;

/// Some pods of one group that need room.
#[derive(Clone)]
struct Demand {
    cluster: Name,
    /// Of the cluster, when the plan began.
    revision: u64,
    group: Name,
    want: Want,
    count: u32,
}

enum Stage {
    Packing(Box<Packing>),
    CarryingOut(VecDeque<Bin>),
}

struct Plan {
    /// Each with its revision.
    clusters: Vec<(Name, u64)>,
    /// With the counts that are still to place.
    demands: Vec<Demand>,
    stage: Stage,
    /// The steps that its next turn may take.
    turn: usize,
    has_had_turn: bool,
    /// It needs fewer instances than it held, so a cluster that was turned away may fit after all.
    has_saved: bool,
}

impl Plan {
    /// How much of `max_instances` it may yet need.
    fn instances_held(&self) -> usize {
        match &self.stage {
            Stage::Packing(packing) => packing.held,
            Stage::CarryingOut(bins) => improve::new_instances(bins),
        }
    }
}

#[derive(Default)]
pub struct Planner {
    /// Clusters for the next draft. No plan under way is restarted for them.
    unplanned: BTreeSet<Name>,
    /// Clusters that found no room. They cost nothing until the ledger gains some.
    blocked: BTreeMap<Name, Obstacle>,
    drafting: Option<Drafting>,
    /// Newest first.
    plans: VecDeque<Plan>,
    /// The clusters of those plans, each with the revision that is being planned for.
    in_plan: BTreeMap<Name, u64>,
    /// Clusters whose last search was wasted, because something changed meanwhile. Their next one is short.
    hasty: BTreeSet<Name>,
    /// Blocked clusters that could not be offered new room, because they were in a plan.
    passed_over: BTreeSet<Name>,
    /// Something other than room has changed for the blocked clusters.
    is_outdated: bool,
    holds: Vec<Hold>,
    patience: Patience,
    rescues: Rescues,
    preemptors: Preemptors,
    previews: BTreeMap<u64, Preview>,
    /// Pods whose reserved room is not ready.
    unsettled: BTreeMap<Want, BTreeSet<ContainerId>>,
    unsettled_wants: FxHashMap<ContainerId, Want>,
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
        if let Some(index) = self.holds.iter().position(|hold| hold.cluster == *cluster) {
            self.holds.remove(index);
            self.reconsider_all();
        }
    }

    pub fn reconsider_all(&mut self) {
        self.is_outdated = true;
    }

    pub fn next_revision(&mut self) -> u64 {
        self.last_revision += 1;
        self.last_revision
    }

    /// Each plan gets one turn in an `advance`.
    pub fn begin_round(&mut self) {
        self.plans.iter_mut().for_each(|plan| plan.has_had_turn = false);
        self.rescues.has_had_turn = false;
        self.preemptors.begin_round();
    }

    /// Whether room that looks free may be about to be reserved.
    pub fn is_busy(&self) -> bool {
        self.drafting.is_some() || !self.plans.is_empty()
    }

    /// Whether a cluster that wants more room is in a plan. New room then waits for it, or others would get its share.
    fn would_pass_over(&self) -> bool {
        self.in_plan.keys().any(|name| self.blocked.contains_key(name))
    }

    /// What kept room from the cluster, if nothing is being planned for it.
    pub fn obstacle_of(&self, cluster: &Name) -> Option<Obstacle> {
        self.blocked.get(cluster).copied().filter(|_| !self.in_plan.contains_key(cluster))
    }

    pub fn waits_on(&self, obstacle: Obstacle) -> bool {
        self.blocked.values().any(|waited_on| *waited_on == obstacle)
    }
}

impl Manager {
    pub fn planner_has_news(&self) -> bool {
        let planner = &self.planner;
        planner.is_busy()
            || planner.rescues.is_pending()
            || !planner.unplanned.is_empty()
            || planner.preemptors.is_pending()
            || (self.ledger.gains.any || planner.is_outdated) && !planner.blocked.is_empty()
            || self.ledger.gains.ready && !planner.unsettled.is_empty()
    }

    /// Takes planning further. Returns whether there was anything to do.
    pub fn plan(&mut self, budget: &mut Budget) -> bool {
        self.draft_next(budget) || self.give_turn(budget, |_| true) || self.rescue_next()
    }

    /// The same, but long plans wait: they would only add to the backlog.
    pub fn plan_new_requests(&mut self, budget: &mut Budget) -> bool {
        self.draft_next(budget) || self.give_turn(budget, |plan| plan.turn == FIRST_TURN)
    }

    fn give_turn(&mut self, budget: &mut Budget, is_due: fn(&Plan) -> bool) -> bool {
        let Some(index) = self.planner.plans.iter().position(|plan| !plan.has_had_turn && is_due(plan)) else {
            return false;
        };
        let Some(mut plan) = self.planner.plans.remove(index) else { return false };
        let steps = std::mem::replace(&mut plan.turn, LATER_TURN);
        plan.has_had_turn = true;
        let goes_on = match &mut plan.stage {
            Stage::Packing(packing) => !packing.run(steps) || self.finish_packing(&mut plan),
            Stage::CarryingOut(bins) => {
                let pods: usize = plan.demands.iter().map(|demand| demand.count as usize).sum();
                // A long turn is worth it only if it finishes the plan.
                let steps = if pods + improve::new_instances(&*bins) <= steps { steps } else { LATER_TURN };
                let mut turn = Budget::new(steps);
                self.carry_out(&mut plan.demands, bins, &mut turn);
                budget.spend(steps - turn.left());
                !bins.is_empty()
            }
        };
        if goes_on {
            self.planner.plans.insert(index, plan);
        } else {
            self.end_plan(plan);
        }
        true
    }

    /// Returns whether the result is still of use.
    fn finish_packing(&mut self, plan: &mut Plan) -> bool {
        let Stage::Packing(packing) = &plan.stage else { return true };
        let market = self.market();
        let bins = packing.result(&plan.demands, &market).unwrap_or_default();
        let left = market.headroom.saturating_sub(self.planner.plans.iter().map(Plan::instances_held).sum());
        let is_overtaken = improve::new_instances(&bins) > left.max(packing.held);
        if is_overtaken || plan.clusters.iter().any(|(name, revision)| !self.is_current(name, *revision)) {
            self.planner.hasty.extend(plan.clusters.iter().map(|(name, _)| name.clone()));
            return false;
        }
        plan.has_saved = improve::new_instances(&bins) < packing.held;
        (plan.stage, plan.turn, plan.has_had_turn) = (Stage::CarryingOut(bins.into()), FIRST_TURN, false);
        true
    }

    fn start_plan(&mut self, clusters: Vec<(Name, u64)>, demands: Vec<Demand>, stage: Stage) {
        let plan = Plan { clusters, demands, stage, turn: FIRST_TURN, has_had_turn: false, has_saved: false };
        if matches!(&plan.stage, Stage::CarryingOut(bins) if bins.is_empty()) {
            // Or the next draft would pass its clusters over, come to other holds, and call for another, for ever.
            return self.end_plan(plan);
        }
        self.planner.in_plan.extend(plan.clusters.iter().cloned());
        self.planner.plans.push_front(plan);
    }

    /// Whatever the checks dropped goes into the next draft.
    fn end_plan(&mut self, plan: Plan) {
        for (name, revision) in plan.clusters {
            if self.planner.in_plan.get(&name) == Some(&revision) {
                self.planner.in_plan.remove(&name);
            }
            if self.planner.passed_over.remove(&name) {
                // Its hold stays. To end that would have everybody drafted again, and the next plan passed over in turn.
                self.planner.blocked.remove(&name);
            }
            if self.lacks_room(&name) {
                self.note_no_room(&name);
                self.planner.consider(&name);
            } else {
                self.planner.hasty.remove(&name);
            }
        }
        let has_dropped = plan.demands.iter().any(|demand| demand.count > 0);
        self.ledger.gains.any |= plan.has_saved || has_dropped;
    }

    /// What is on offer to whoever does not have to wait for a plan.
    pub fn market(&self) -> Market<'_> {
        let headroom = self.config.headroom(self.records.instances.len());
        Market { offerings: &self.config.offerings, stock: self, headroom, now: self.now }
    }

    fn is_current(&self, cluster: &Name, revision: u64) -> bool {
        self.rosters.get(cluster).is_some_and(|roster| roster.revision == revision)
    }
}
