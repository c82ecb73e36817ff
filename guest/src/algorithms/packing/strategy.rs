//! Which method runs when, and for how long.

use std::pin::pin;
use std::rc::Rc;

use super::dive::Dive;
use super::fluid::Appraisal;
use super::goal::{Goal, INFEASIBLE};
use super::greedy::{self, Preference};
use super::meter::{MILLISECOND, Meter};
use super::model::Model;
use super::prices::Prices;
use super::problem::{Kind, Objective, Pattern, Problem};
use super::record::{Record, bins_and_price};
use super::relaxation::{Limits, MOST_SHAPES, Relaxation};
use super::{exact, exchange, fluid, merging};

/// Up to this many shapes, patterns are the better way to think.
const FEW_SHAPES: usize = 40;
/// A tie-break gets one part in this many of the budget.
const TIE_BREAK_PART: u64 = 8;
const MOST_PRICING_EFFORT: usize = 50 * MILLISECOND as usize;

/// `budget` is in ticks.
pub async fn solve(problem: Problem, first: Option<Vec<Pattern>>, budget: u64, meter: Rc<Meter>, record: Rc<Record>) {
    let model = Model::new(&problem, &meter).await;
    let first = first.map(|first| {
        record.note(&problem, &first);
        meter.charge(first.iter().map(|pattern| 100 + 20 * pattern.contents.len()).sum());
        merging::merge(&model.groups, problem.shapes.len(), first)
    });
    let reserve = if has_ties(&problem) { Some(budget / TIE_BREAK_PART) } else { None };

    let weigh = |kind: &Kind| if problem.objective == Objective::Count { 1 } else { kind.price };
    let goal = Goal::new(&model, &meter, &record, problem.most_new, true).weighing(weigh, first).await;
    let stall_limit = stall_limit(&goal, budget);
    minimise(&goal, budget - reserve.unwrap_or(0), stall_limit).await;

    let Some((reserve, best)) = reserve.and_then(|reserve| Some((reserve, goal.best()?))) else { return };
    let bins = bins_and_price(&problem, &best).0 as u32;
    let most_new = if problem.objective == Objective::Count { bins } else { problem.most_new };
    let weigh = |kind: &Kind| match problem.objective {
        Objective::Count => kind.price,
        // No saving in bins can then make up for a higher price.
        Objective::Cost => kind.price.div_ceil(goal.unit()).saturating_mul(bins as u64).saturating_add(1),
    };
    let tie_break = Goal::new(&model, &meter, &record, most_new, false).weighing(weigh, Some(best)).await;
    minimise(&tie_break, meter.used().saturating_add(reserve), stall_limit / 3).await;
}

/// Whether two packings can be equal by the objective, and differ by the other one.
fn has_ties(problem: &Problem) -> bool {
    let mut prices = problem.kinds.iter().filter(|kind| kind.is_new).map(|kind| kind.price);
    let Some(first) = prices.next() else { return false };
    prices.any(|price| price != first) || (first == 0 && problem.objective == Objective::Cost)
}

/// How long to go on without finding a better packing. A small problem does not deserve the whole budget.
fn stall_limit(goal: &Goal, budget: u64) -> u64 {
    let size = goal.model.shapes() as u64 * goal.containers.min(200);
    (budget / 5000).max(MILLISECOND / 5).saturating_mul(size.max(50))
}

/// Works until the goal is settled, the meter reads `end`, or it has found nothing better for `stall_limit`.
async fn minimise(goal: &Goal<'_>, end: u64, stall_limit: u64) {
    let (shapes, meter) = (goal.model.shapes(), goal.meter);
    if shapes <= 4 {
        for shape in 0..shapes {
            fluid::bound_alone(goal, shape).await;
        }
    }
    if let Some(best) = if goal.is_settled() { None } else { goal.best() } {
        goal.offer(greedy::downsize(goal, best).await);
    }
    if goal.is_settled() {
        return;
    }
    let appraisal = Appraisal::new(goal).await;
    let partial = pack_greedily(goal, &appraisal).await;

    let mut by_patterns = pin!(think_in_patterns(goal, &appraisal.worths, &partial));
    let mut by_exchange = pin!(exchange::improve(goal, &appraisal, &partial));
    let (mut has_patterns, mut has_exchange) = (shapes <= MOST_SHAPES, true);
    let patterns_turn = if shapes <= FEW_SHAPES { 6 * MILLISECOND } else { MILLISECOND };
    let is_over = || goal.is_settled() || meter.used() >= end || goal.idle_ticks() >= stall_limit;
    while (has_patterns || has_exchange) && !is_over() {
        if has_patterns {
            has_patterns = meter.turn(patterns_turn, by_patterns.as_mut()).await.is_none();
        }
        if has_exchange && !is_over() {
            has_exchange = meter.turn(MILLISECOND, by_exchange.as_mut()).await.is_none();
        }
    }
}

/// Returns the bins of a failed attempt, or none if it succeeded.
async fn pack_greedily(goal: &Goal<'_>, appraisal: &Appraisal) -> Vec<Pattern> {
    let mut partial = Vec::new();
    for preference in [Preference::Economy, Preference::Room] {
        if goal.is_settled() {
            break;
        }
        let (patterns, rest) = greedy::pack(goal, appraisal, preference).await;
        if rest.is_placed() {
            goal.offer(greedy::downsize(goal, patterns).await);
            return Vec::new();
        }
        if goal.value() == INFEASIBLE {
            for shape in (0..rest.counts.len()).filter(|&shape| rest.counts[shape] > 0).take(16) {
                fluid::bound_alone(goal, shape).await;
            }
        }
        partial = patterns;
    }
    partial
}

/// Solves the relaxation, and then takes turns at diving and at exhaustive search, each for longer every time.
async fn think_in_patterns(goal: &Goal<'_>, worths: &[f64], partial: &[Pattern]) {
    let meter = goal.meter;
    let mut relaxation = Relaxation::new(goal, worths);
    relaxation.learn(goal.best().unwrap_or_else(|| partial.to_vec())).await;
    let least_effort = 10_000 + 10 * goal.model.shapes().pow(2);
    let mut dive = Dive::new(goal, least_effort);
    let mut next_effort = Some(least_effort);
    let mut best_prices: Option<Prices> = None;
    let mut turn = 0;
    while !goal.is_settled() {
        if let Some(effort) = next_effort {
            let limits = Limits { enough: f64::MIN, hopeless: goal.target() as f64, effort };
            let outcome = relaxation.solve(&goal.whole, limits).await;
            next_effort = (outcome.is_rough && effort < MOST_PRICING_EFFORT).then_some(4 * effort);
            best_prices = best_prices.into_iter().chain(outcome.prices).max_by(|a, b| a.bound.total_cmp(&b.bound));
        }
        let start = meter.used();
        while meter.used() - start <= turn && !goal.is_settled() {
            dive.descend(&mut relaxation).await;
        }
        turn = (meter.used() - start).max(MILLISECOND / 2);
        if let Some(prices) = best_prices.as_ref().filter(|_| !goal.is_settled())
            && meter.within(turn, exact::finish(goal, &[], &goal.whole, prices)).await == Some(true)
        {
            goal.raise(goal.value());
        }
        turn = turn.saturating_mul(2);
    }
}
