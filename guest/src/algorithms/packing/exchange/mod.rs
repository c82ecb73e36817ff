//! Local search on single containers, for when shapes are many and patterns rarely repeat.
//!
//! It gives up a bin, or swaps one or two for a lighter one, and then tries to find places for what they held.

mod board;
mod pairs;

use board::Board;
use fastrand::Rng;

use super::fluid::Appraisal;
use super::goal::Goal;
use super::model::priced;
use super::problem::{Contents, Pattern, worth_of};
use super::rest::Rest;

/// Beyond about this many, bins are left as they are.
const MOST_BINS: u64 = 1200;
/// How many bins to lay out for each shape, since more copies of a pattern add little.
const BINS_PER_SHAPE: u64 = 12;
const EMPTY_BINS_PER_KIND: u32 = 4;

/// Runs until the goal is settled or there is nothing to try. `partial` is the start while the goal has no packing.
pub async fn improve(goal: &Goal<'_>, appraisal: &Appraisal, partial: &[Pattern]) {
    let mut random = Rng::with_seed(2);
    // With a choice of kinds there are many things to try, and each gets less time.
    let (mut sweeps, growth) = if goal.has_choice() { (10.0, 1.03) } else { (10_000.0, 1.5) };
    // Exact fits want urgencies that stay near the sizes, and loose ones want them to adapt. Attempts take turns.
    let mut imstall_limits = [0.02, 0.0];
    while !goal.is_settled() {
        let patterns = goal.best().unwrap_or_else(|| partial.to_vec());
        let mut exchange = Exchange::lay_out(goal, appraisal, patterns, random.fork()).await;
        let mut value = goal.value();
        while !goal.is_settled() {
            if exchange.board.pool.is_empty() && !exchange.tighten() {
                return;
            }
            if !exchange.board.drain(sweeps as u64, imstall_limits[0]).await {
                break;
            }
            goal.offer(exchange.packing());
            value = goal.value();
        }
        if goal.value() == value {
            sweeps *= growth;
            imstall_limits.reverse();
        }
    }
}

struct Exchange<'a> {
    goal: &'a Goal<'a>,
    appraisal: &'a Appraisal,
    board: Board<'a>,
    /// The bins that are not on the board.
    aside: Vec<Pattern>,
    /// Has the bins that are in neither.
    unused: Rest,
    random: Rng,
}

impl<'a> Exchange<'a> {
    async fn lay_out(goal: &'a Goal<'a>, appraisal: &'a Appraisal, mut aside: Vec<Pattern>, mut random: Rng) -> Self {
        let model = goal.model;
        let mut unused = goal.whole.clone();
        aside.iter().for_each(|pattern| unused.take(model, pattern));
        let pool = unused.counts.iter().copied().enumerate().filter(|entry| entry.1 > 0).collect();
        let mut board = Board::new(goal, &appraisal.worths, pool, random.fork());

        let bins: u64 = aside.iter().map(|pattern| pattern.copies as u64).sum();
        let share = MOST_BINS.min(BINS_PER_SHAPE * model.shapes() as u64) as f64 / bins.max(1) as f64;
        let least = (aside.len() as u64 <= MOST_BINS) as u32;
        for pattern in &mut aside {
            let copies = ((pattern.copies as f64 * share + random.f64()) as u32).max(least).min(pattern.copies);
            pattern.copies -= copies;
            for _ in 0..copies {
                board.add_bin(pattern.kind, pattern.contents.clone());
                goal.meter.spend(0).await;
            }
        }
        aside.retain(|pattern| pattern.copies > 0);

        let mut exchange = Self { goal, appraisal, board, aside, unused, random };
        for &kind in goal.kinds.iter().filter(|&&kind| !model.kind(kind).is_new) {
            (0..exchange.unused.stock[kind].min(EMPTY_BINS_PER_KIND)).for_each(|_| exchange.open(kind));
        }
        goal.meter.spend(300 + 3 * goal.weights.len() + 5 * model.shapes()).await;
        exchange
    }

    fn open(&mut self, kind: usize) {
        self.unused.take(self.goal.model, &Pattern { kind, copies: 1, contents: Contents::new() });
        self.board.add_bin(kind, Contents::new());
    }

    /// Makes the bins lighter, at the price of putting some containers in the pool. Fails if no bin weighs anything.
    fn tighten(&mut self) -> bool {
        let mut freed = 0u128;
        for _ in 0..if self.goal.has_choice() { self.random.u32(1..=2) } else { 1 } {
            let Some(index) = self.choose_victim() else { break };
            let kind = self.board.remove_bin(index);
            self.unused.give_back(self.goal.model, &Pattern { kind, copies: 1, contents: Contents::new() });
            freed += self.goal.weights[kind] as u128;
        }
        if let Some(kind) = self.choose_substitute(freed).filter(|_| self.random.u32(..8) > 0) {
            self.open(kind);
        }
        freed > 0
    }

    /// Prefers the bins that hold the least for their weight.
    fn choose_victim(&mut self) -> Option<usize> {
        let (weights, bins) = (&self.goal.weights, self.board.bins());
        let noise = if self.goal.has_choice() { self.random.f64() } else { 0.1 };
        self.goal.meter.charge(bins.iter().map(|bin| 15 + 2 * bin.contents.len()).sum());
        let merits = bins.iter().enumerate().filter(|(_, bin)| weights[bin.kind] > 0).map(|(index, bin)| {
            let merit = worth_of(&bin.contents, &self.appraisal.worths) / weights[bin.kind] as f64;
            (merit * (1.0 + noise * self.random.f64()), index)
        });
        merits.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index)| index)
    }

    /// Of the kinds that weigh less than `freed`, prefers those that would hold the most of the pool.
    fn choose_substitute(&mut self, freed: u128) -> Option<usize> {
        let (goal, model, pool) = (self.goal, self.goal.model, &self.board.pool);
        let load = model.load(pool);
        goal.meter.charge(80 * goal.kinds.len() + 10 * pool.len());
        let is_of_use = |&kind: &usize| {
            self.unused.available(model, kind) > 0
                && pool.iter().take(8).any(|entry| model.most_in(kind, entry.0, 1) > 0)
        };
        let lighter = goal.new_kinds().take_while(|&kind| (goal.weights[kind] as u128) < freed);
        let merits = lighter.filter(is_of_use).map(|kind| {
            let held: Vec<u64> = load.iter().zip(model.capacity(kind)).map(|(load, space)| *load.min(space)).collect();
            (priced(&held, &self.appraisal.rates) * (1.0 + 0.1 * self.random.f64()), kind)
        });
        merits.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, kind)| kind)
    }

    fn packing(&self) -> Vec<Pattern> {
        self.goal.meter.charge(60 * (self.aside.len() + self.board.bins().len()));
        let used = self.board.bins().iter().filter(|bin| !bin.contents.is_empty());
        let used = used.map(|bin| Pattern { kind: bin.kind, copies: 1, contents: bin.contents.clone() });
        used.chain(self.aside.iter().cloned()).collect()
    }
}
