//! Plans under way. A plan is a cycle's result: it is packed better if it launches anything, and is then applied.
//!
//! Plans take turns, each a few milliseconds in a call, so a later request does not wait for an earlier one.

use std::collections::{BTreeSet, VecDeque};

use crate::base::{Budget, Name};
use crate::controllers::applier;
use crate::scheduler::{Demand, InFlight, Proposal, Repacking, catalog, new_instances, plan_of, trickle};
use crate::state::{State, Work};

/// The first turn at a search, or at applying, settles most requests. Later turns are short, so that
/// other requests hardly wait for them.
pub const FIRST_TURN: usize = 20_000;

pub const LATER_TURN: usize = 5000;

/// Beside this many plans, a new one searches for only one turn.
const MOST_LONG_PLANS: usize = 4;

pub enum Progress {
    Packing(Vec<Demand>, Box<Repacking>),
    Applying(Proposal),
}

struct Plan {
    /// Each with its revision.
    clusters: Vec<(Name, u64)>,
    progress: Progress,
    /// The steps that its next turn may take.
    turn: usize,
    has_had_turn: bool,
    /// It needs fewer instances than it had set aside, so a cluster that was turned away may fit after all.
    has_saved: bool,
}

impl Plan {
    /// With the counts that are still to bind.
    fn demands(&self) -> &[Demand] {
        match &self.progress {
            Progress::Packing(demands, _) | Progress::Applying(Proposal { demands, .. }) => demands,
        }
    }

    /// How much of `max_instances` it may yet need.
    fn launches(&self) -> usize {
        match &self.progress {
            Progress::Packing(_, packing) => packing.launches,
            Progress::Applying(proposal) => proposal.launches(),
        }
    }
}

#[derive(Default)]
pub struct Plans {
    /// Newest first.
    under_way: VecDeque<Plan>,
    /// Clusters whose last search was wasted, because something changed meanwhile. Their next one is short.
    pub hasty: BTreeSet<Name>,
}

impl Plans {
    pub fn is_empty(&self) -> bool {
        self.under_way.is_empty()
    }

    pub fn in_flight(&self) -> InFlight {
        let demands = self.under_way.iter().rev().flat_map(Plan::demands).cloned().collect();
        InFlight { demands, launches: self.launches() }
    }

    /// How long a new plan for these clusters may search.
    pub fn search_steps(&self, state: &State, clusters: &[(Name, u64)]) -> u64 {
        let is_hasty =
            self.under_way.len() >= MOST_LONG_PLANS || clusters.iter().any(|(name, _)| self.hasty.contains(name));
        state.config().search_steps.min(if is_hasty { FIRST_TURN as u64 } else { u64::MAX })
    }

    pub fn begin_round(&mut self) {
        self.under_way.iter_mut().for_each(|plan| plan.has_had_turn = false);
    }

    pub fn start(&mut self, state: &mut State, clusters: Vec<(Name, u64)>, progress: Progress) {
        let plan = Plan { clusters, progress, turn: FIRST_TURN, has_had_turn: false, has_saved: false };
        if matches!(&plan.progress, Progress::Applying(proposal) if proposal.binds.is_empty()) {
            // Or the next cycle would pass its clusters over, come to other reservations, and call for another, for ever.
            return self.end(state, plan);
        }
        plan.clusters.iter().for_each(|(name, revision)| state.queue_mut().enter_plan(name.clone(), *revision));
        self.under_way.push_front(plan);
    }

    /// Returns whether any plan had a turn left. With `only_new`, long plans wait.
    pub fn give_turn(&mut self, state: &mut State, budget: &mut Budget, only_new: bool) -> bool {
        let is_due = |plan: &Plan| !plan.has_had_turn && (!only_new || plan.turn == FIRST_TURN);
        let Some(index) = self.under_way.iter().position(is_due) else { return false };
        let Some(mut plan) = self.under_way.remove(index) else { return false };
        let steps = std::mem::replace(&mut plan.turn, LATER_TURN);
        plan.has_had_turn = true;
        let goes_on = match &mut plan.progress {
            Progress::Packing(_, packing) => !packing.run(steps) || self.finish_packing(state, &mut plan),
            Progress::Applying(proposal) => {
                let is_long = proposal.unbound_pods() + proposal.launches() > steps;
                if is_long && steps == FIRST_TURN {
                    proposal.put_small_demands_first();
                }
                // A long turn is worth it only if it finishes the plan.
                let steps = if is_long { LATER_TURN } else { steps };
                let mut turn = Budget::new(steps);
                applier::apply_binds(state, proposal, &mut turn);
                budget.spend(steps - turn.left());
                !proposal.binds.is_empty()
            }
        };
        if goes_on {
            self.under_way.insert(index, plan)
        } else {
            self.end(state, plan)
        }
        true
    }

    /// Returns whether the result is still of use.
    fn finish_packing(&mut self, state: &State, plan: &mut Plan) -> bool {
        let Progress::Packing(demands, packing) = &mut plan.progress else { return true };
        let catalog = catalog::catalog(state);
        let mut bins = packing.result(demands, &catalog).unwrap_or_default();
        trickle::enlarge(state, &catalog, demands, &mut bins);
        let is_overtaken =
            new_instances(&bins) > catalog.headroom.saturating_sub(self.launches()).max(packing.launches);
        if is_overtaken || plan.clusters.iter().any(|(name, revision)| !state.is_current(name, *revision)) {
            self.hasty.extend(plan.clusters.iter().map(|(name, _)| name.clone()));
            return false;
        }
        plan.has_saved = new_instances(&bins) < packing.launches;
        plan.progress = Progress::Applying(plan_of(std::mem::take(demands), bins));
        (plan.turn, plan.has_had_turn) = (FIRST_TURN, false);
        true
    }

    /// Whatever the applier has dropped goes into the next cycle.
    fn end(&mut self, state: &mut State, plan: Plan) {
        for (name, revision) in &plan.clusters {
            state.queue_mut().leave_plan(name, *revision);
            if !state.lacks_capacity(name) {
                self.hasty.remove(name);
                continue;
            }
            if state.index(name).transient.failures.trial.is_some() {
                state.wake(Work::Trial(name.clone()));
            }
            state.queue_mut().push(name);
        }
        state.gains_mut().any |= plan.has_saved || plan.demands().iter().any(|demand| demand.count > 0);
    }

    fn launches(&self) -> usize {
        self.under_way.iter().map(Plan::launches).sum()
    }
}
