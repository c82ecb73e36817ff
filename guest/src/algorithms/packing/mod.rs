//! Packs containers into the fewest or the cheapest bins, and proves how near the optimum that is.
//!
//! `docs/packing.md` describes the method, and [`strategy`] is the place to start reading. The search is written as
//! `async` functions only so that it can stop anywhere and go on later: it never waits for anything but its [`meter`].

mod bin;
mod dive;
mod exact;
mod exchange;
mod fluid;
mod goal;
mod greedy;
mod knapsack;
mod merging;
mod meter;
mod model;
mod prices;
mod problem;
mod record;
mod relaxation;
mod rest;
mod simplex;
mod sketch;
mod strategy;
mod tableau;
#[cfg(test)]
mod tests;

use std::pin::Pin;
use std::rc::Rc;

use meter::{Meter, TICKS_PER_STEP};
#[cfg(test)]
use problem::Objective;
pub use problem::{Kind, Pattern, Problem, Shape};
use record::Record;

pub struct Search {
    task: Option<Pin<Box<dyn Future<Output = ()>>>>,
    meter: Rc<Meter>,
    record: Rc<Record>,
    budget_ticks: u64,
    best: Option<Vec<Pattern>>,
}

impl Search {
    /// `first` is a valid packing, if the caller has one, and the result is never worse. `budget` is in steps, each of
    /// about a microsecond.
    pub fn new(problem: Problem, first: Option<Vec<Pattern>>, budget: u64) -> Self {
        let (meter, record) = (Rc::new(Meter::default()), Rc::new(Record::default()));
        let budget_ticks = budget.saturating_mul(TICKS_PER_STEP);
        let best = first.map(|mut patterns| {
            patterns.iter_mut().for_each(|pattern| pattern.contents.retain(|entry| entry.1 > 0));
            patterns.retain(|pattern| pattern.copies > 0 && !pattern.contents.is_empty());
            patterns
        });
        let task = Box::pin(strategy::solve(problem, best.clone(), budget_ticks, meter.clone(), record.clone()));
        Self { task: Some(task), meter, record, budget_ticks, best }
    }

    /// Works for about `steps`, and returns how many it used. The result does not depend on how the work is sliced.
    pub fn run(&mut self, steps: u64) -> u64 {
        let Some(task) = &mut self.task else { return 0 };
        let start = self.meter.used();
        let end = start.saturating_add(steps.saturating_mul(TICKS_PER_STEP)).min(self.budget_ticks);
        if self.meter.run_until(end, task.as_mut()).is_some() || self.meter.used() >= self.budget_ticks {
            self.task = None;
        }
        if let Some(patterns) = self.record.take_news() {
            self.best = Some(patterns);
        }
        self.meter.used().div_ceil(TICKS_PER_STEP) - start.div_ceil(TICKS_PER_STEP)
    }

    pub fn is_done(&self) -> bool {
        self.task.is_none()
    }

    /// Places every container exactly once, within stock, allowances and `most_new`.
    pub fn best(&self) -> Option<&[Pattern]> {
        self.best.as_deref()
    }

    /// A proven lower bound on the objective. `u64::MAX` means that no packing exists.
    pub fn bound(&self) -> u64 {
        self.record.bound()
    }
}
