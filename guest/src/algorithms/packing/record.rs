//! What the search has to show so far, in the caller's terms.

use std::cell::Cell;

use super::merging;
use super::model::Model;
use super::problem::{Objective, Pattern, Problem};

#[derive(Default)]
pub struct Record {
    /// The objective, and then its tie-break.
    score: Cell<Option<(u128, u128)>>,
    news: Cell<Option<Vec<Pattern>>>,
    bound: Cell<u64>,
}

impl Record {
    /// Sets the score to beat, and tells whether it is a new one.
    pub fn note(&self, problem: &Problem, patterns: &[Pattern]) -> bool {
        let (bins, price) = bins_and_price(problem, patterns);
        let score = if problem.objective == Objective::Count { (bins, price) } else { (price, bins) };
        let is_better = self.score.get().is_none_or(|best| score < best);
        if is_better {
            self.score.set(Some(score));
        }
        is_better
    }

    pub fn offer(&self, model: &Model, patterns: &[Pattern]) {
        if self.note(model.problem, patterns) {
            self.news.set(Some(merging::split(&model.groups, patterns)));
        }
    }

    pub fn take_news(&self) -> Option<Vec<Pattern>> {
        self.news.take()
    }

    pub fn bound(&self) -> u64 {
        self.bound.get()
    }

    pub fn set_bound(&self, bound: u64) {
        self.bound.set(bound);
    }
}

/// Of the new bins.
pub fn bins_and_price(problem: &Problem, patterns: &[Pattern]) -> (u128, u128) {
    let new = patterns.iter().filter(|pattern| problem.kinds[pattern.kind].is_new);
    new.fold((0, 0), |(bins, price), pattern| {
        let copies = pattern.copies as u128;
        (bins + copies, price + copies * problem.kinds[pattern.kind].price as u128)
    })
}
