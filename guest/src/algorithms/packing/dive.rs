//! Turns the relaxation's fractional bins into whole ones, by settling a few and solving again for the rest.

use fastrand::Rng;

use super::exact;
use super::goal::Goal;
use super::meter::MILLISECOND;
use super::problem::Pattern;
use super::relaxation::{Limits, Outcome, Relaxation};
use super::rest::Rest;

/// A number of bins this near to a whole one is whole.
const NEARLY: f64 = 1e-3;
/// How many patterns to try rounding up at each step.
const TRIES: usize = 4;

pub struct Dive<'a> {
    goal: &'a Goal<'a>,
    /// The ticks that one knapsack may take.
    effort: usize,
    random: Rng,
    fixed: Vec<Pattern>,
    rest: Rest,
    descents: u32,
    /// About how many bins an exhaustive search has lately been able to finish.
    exact_reach: f64,
}

impl<'a> Dive<'a> {
    pub fn new(goal: &'a Goal, effort: usize) -> Self {
        Self {
            goal,
            effort,
            random: Rng::with_seed(1),
            fixed: Vec::new(),
            rest: goal.whole.clone(),
            descents: 0,
            exact_reach: 8.0,
        }
    }

    /// Takes back some of the last descent, and goes down from there until all is placed or nothing better can come.
    pub async fn descend(&mut self, relaxation: &mut Relaxation<'_>) {
        let goal = self.goal;
        let is_first = self.descents == 0;
        self.descents = self.descents.saturating_add(1);
        let share = self.random.f64();
        let undone = if self.random.u32(..4) == 0 { 1.0 } else { share * share };
        self.undo_to(((1.0 - undone) * self.fixed.len() as f64) as usize);
        // Later descents differ by holding back some whole bins, and by rounding up less obvious patterns.
        let (spared, noise) =
            if is_first { (0, 0.0) } else { (self.random.u32(..3 + self.descents.ilog2()), self.random.f64()) };
        // Among prices almost every choice costs something, so all would be tried, and the first answer would wait.
        let tries = if is_first && goal.heaviest() > 1 { 1 } else { TRIES };
        let mut exact_below = self.exact_reach * (0.5 + self.random.f64());

        let mut value = self.solve(relaxation, goal.bound() as f64 - 1.0).await;
        while !self.rest.is_placed() {
            if !self.is_promising(value) {
                return;
            }
            let mut solution = relaxation.solution();
            let before = self.fixed.len();
            for (kind, contents, bins) in &solution {
                let copies = ((bins + NEARLY) as u32).saturating_sub(spared);
                self.fix(Pattern { kind: *kind, copies, contents: contents.clone() });
            }
            if self.fixed.len() > before {
                value = self.solve(relaxation, value).await;
                continue;
            }
            let bins: f64 = solution.iter().map(|entry| entry.2).sum();
            if bins < exact_below {
                exact_below = bins / 2.0;
                if self.finish_exactly(relaxation).await {
                    self.exact_reach = self.exact_reach.max(1.3 * bins);
                    return;
                }
                self.exact_reach = self.exact_reach.min(0.9 * bins).max(3.0);
            }

            solution.iter_mut().for_each(|entry| entry.2 = entry.2.min(1.0) + noise * self.random.f64());
            solution.sort_by(|a, b| b.2.total_cmp(&a.2));
            let choices =
                solution.into_iter().take(tries).map(|(kind, contents, _)| Pattern { kind, copies: 1, contents });
            let Some(next) = self.round_up(relaxation, choices.collect(), value).await else { return };
            value = next;
        }
        goal.offer(self.fixed.clone());
    }

    /// Settles the first of `choices` that costs no whole unit of weight, or else the one that costs least.
    async fn round_up(&mut self, relaxation: &mut Relaxation<'_>, choices: Vec<Pattern>, value: f64) -> Option<f64> {
        let (before, is_forced) = (self.fixed.len(), choices.len() == 1);
        let mut best: Option<(f64, Pattern)> = None;
        for choice in choices {
            self.fix(choice.clone());
            let next = self.solve(relaxation, value).await;
            if is_forced || next <= self.aim(value) + NEARLY {
                return Some(next);
            }
            self.undo_to(before);
            if self.is_promising(next) && best.as_ref().is_none_or(|best| next < best.0) {
                best = Some((next, choice));
            }
        }
        let (next, choice) = best?;
        self.fix(choice);
        Some(self.solve(relaxation, next).await)
    }

    async fn finish_exactly(&mut self, relaxation: &mut Relaxation<'_>) -> bool {
        let limits = Limits { enough: f64::MIN, hopeless: f64::MAX, effort: self.effort };
        let Outcome { prices: Some(prices), .. } = relaxation.solve(&self.rest, limits).await else { return false };
        let search = exact::finish(self.goal, &self.fixed, &self.rest, &prices);
        self.goal.meter.within(MILLISECOND * (1 + self.descents.ilog2() as u64), search).await == Some(true)
            || self.goal.is_settled()
    }

    /// The relaxed weight of the whole packing, which was `earlier` a step ago.
    async fn solve(&self, relaxation: &mut Relaxation<'_>, earlier: f64) -> f64 {
        let spent = self.goal.weigh(&self.fixed) as f64;
        if self.rest.is_placed() {
            return spent;
        }
        let enough = earlier + 0.03 * (self.aim(earlier) - earlier) + NEARLY / 10.0 - spent;
        let limits = Limits { enough, hopeless: self.goal.target() as f64 - spent, effort: self.effort };
        self.goal.meter.spend(100 + 5 * self.fixed.len()).await;
        spent + relaxation.solve(&self.rest, limits).await.value
    }

    /// The best that a packing can weigh, if its relaxation weighs `value`.
    fn aim(&self, value: f64) -> f64 {
        (value - NEARLY).ceil().max(self.goal.bound() as f64)
    }

    fn is_promising(&self, value: f64) -> bool {
        value <= self.goal.target() as f64 + NEARLY && !self.goal.is_settled()
    }

    fn fix(&mut self, mut pattern: Pattern) {
        pattern.copies = pattern.copies.min(self.rest.most_copies(self.goal.model, pattern.kind, &pattern.contents));
        if pattern.copies > 0 {
            self.rest.take(self.goal.model, &pattern);
            self.fixed.push(pattern);
        }
    }

    fn undo_to(&mut self, length: usize) {
        for pattern in self.fixed.drain(length..) {
            self.rest.give_back(self.goal.model, &pattern);
        }
    }
}
