//! All that consolidation could do as the fleet is now, and what keeps it from doing more.

use std::collections::{BTreeMap, BTreeSet};

use super::candidates::{Candidate, Pin, is_replaceable};
use super::planner::{Plan, Planner};
use crate::base::{Budget, Name};
use crate::scheduler::simulation::Simulation;
use crate::state::{Cause, State};

/// Some tens of milliseconds, so that a large fleet holds up no request.
const STEPS: usize = 30_000;

#[derive(Default)]
pub struct Survey {
    /// Each counts on those before it.
    pub plans: Vec<Plan>,
    /// By cluster and group: how many more instances could go but for it, and its part of what they cost.
    pub blockers: BTreeMap<(Name, Name, Pin), (u32, u64)>,
    pub is_complete: bool,
}

impl Survey {
    pub fn of(state: &State) -> Self {
        let (planner, mut budget) = (Planner::new(state), Budget::new(STEPS));
        let (candidates, are_all) = candidates(state, &planner, &mut budget);
        let (movable, blocked): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|one| one.pins(state).next().is_none());
        let (mut survey, mut simulation) = (Self::default(), Simulation::of(state.ledger()));
        survey.plans = plan_all(state, &planner, &mut simulation, movable, &mut budget);
        for plan in plan_all(state, &planner, &mut simulation, blocked, &mut budget) {
            survey.blame(state, &plan);
        }
        Self { is_complete: are_all && budget.remains(), ..survey }
    }

    fn blame(&mut self, state: &State, plan: &Plan) {
        let each = plan.saving.unwrap_or(0).max(0) as u64 / plan.sources.len() as u64;
        for source in &plan.sources {
            let pinned = source.pins(state).map(|(pod, pin)| (&state.containers()[&pod], pin));
            let groups: BTreeSet<_> = pinned.map(|(own, pin)| (own.cluster.clone(), own.group.clone(), pin)).collect();
            let share = each / groups.len().max(1) as u64;
            for group in groups {
                let (instances, price) = self.blockers.entry(group).or_default();
                (*instances, *price) = (*instances + 1, *price + share);
            }
        }
    }
}

/// Those with the least to move come first. They may take half of the budget, so it also says whether it found all.
fn candidates(state: &State, planner: &Planner, budget: &mut Budget) -> (Vec<Candidate>, bool) {
    let mut all: Vec<_> = state.ready_instances().iter().map(|id| (state.ledger().count_claims(id), id)).collect();
    all.sort_unstable();
    let mut found = Vec::new();
    for (claims, id) in all {
        if budget.left() < STEPS / 2 {
            return (found, false);
        }
        if is_replaceable(state, id) && (planner.has_alternatives(state, id) || planner.slack.covers(state, id)) {
            budget.spend(1 + claims / 4);
            found.extend(Candidate::of(state, id));
        }
    }
    (found, true)
}

fn plan_all(
    state: &State,
    planner: &Planner,
    simulation: &mut Simulation,
    candidates: Vec<Candidate>,
    budget: &mut Budget,
) -> Vec<Plan> {
    let (mut plans, mut left) = (Vec::new(), Vec::new());
    for candidate in candidates {
        if plans
            .iter()
            .any(|plan: &Plan| plan.cause == Cause::Home && plan.sources.iter().any(|source| source.id == candidate.id))
        {
            continue;
        }
        match budget.remains().then(|| planner.plan(state, simulation, &candidate, budget)).flatten() {
            Some(plan) => {
                simulation.seal();
                plans.push(plan);
            }
            None => left.push(candidate),
        }
    }
    while !left.is_empty() && budget.remains() {
        budget.spend(1 + left.len() / 16);
        let Some(plan) = planner.merge(state, simulation, &left, budget) else {
            left.remove(0);
            continue;
        };
        simulation.seal();
        left.retain(|candidate| plan.sources.iter().all(|source| source.id != candidate.id));
        plans.push(plan);
    }
    plans
}
