//! The linear relaxation over patterns, solved by column generation (Gilmore and Gomory).
//!
//! It has a row for each shape, one for the cap on new bins, and one for each scarce kind that has come into use.

use super::goal::Goal;
use super::knapsack::Knapsack;
use super::prices::{MARGIN, Prices};
use super::problem::{Contents, Pattern, clipped, worth_of};
use super::rest::Rest;
use super::simplex::{COST_TOLERANCE, Entries, Simplex};

/// Each pivot costs up to the square of the number of rows.
pub const MOST_SHAPES: usize = 800;
const MOST_ROWS: usize = 900;
const MOST_COLUMNS: usize = 30_000;
/// How far the duals are pulled towards those with the best bound, which damps their swings (Wentges).
const SMOOTHING: f64 = 0.85;
/// A round ends early once this many kinds have given a column.
const KINDS_PER_ROUND: usize = 6;

pub struct Relaxation<'a> {
    goal: &'a Goal<'a>,
    simplex: Simplex,
    /// The weight that costs 1 in the simplex.
    scale: f64,
    /// The number, kind and contents of each of the simplex's columns that is a pattern, in order.
    columns: Vec<(usize, usize, Contents)>,
    /// By kind.
    stock_rows: Vec<Option<usize>>,
    rest: Rest,
    /// The values that gave the best bound.
    centre: Vec<f64>,
    next_kind: usize,
}

/// When to stop.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Any value up to this is as good as the optimum.
    pub enough: f64,
    /// A bound above this makes the optimum irrelevant.
    pub hopeless: f64,
    /// The ticks that one knapsack may take.
    pub effort: usize,
}

pub struct Outcome {
    pub value: f64,
    /// Those with the best bound, if all kinds were ever priced at once.
    pub prices: Option<Prices>,
    /// Whether more effort could lower the value or raise the bound.
    pub is_rough: bool,
}

#[derive(Default)]
struct Round {
    added: usize,
    prices: Option<Prices>,
    is_rough: bool,
}

impl<'a> Relaxation<'a> {
    /// `values` are a guess at the duals, on any scale.
    pub fn new(goal: &'a Goal, values: &[f64]) -> Self {
        let mut simplex = Simplex::default();
        for _ in 0..=goal.model.shapes() {
            simplex.add_row(0.0);
        }
        goal.meter.charge(300 + simplex.rows() * (100 + 2 * simplex.rows()));
        let (scale, stock_rows) = (goal.heaviest().max(1) as f64, vec![None; goal.weights.len()]);
        let rest = goal.whole.clone();
        let total: f64 = values.iter().zip(&rest.counts).map(|(value, &count)| value * count as f64).sum();
        let centre = values.iter().map(|value| value * goal.bound() as f64 / total.max(1e-100)).collect();
        Self { goal, simplex, scale, columns: Vec::new(), stock_rows, rest, centre, next_kind: 0 }
    }

    pub async fn learn(&mut self, patterns: Vec<Pattern>) {
        for pattern in patterns.into_iter().filter(|pattern| self.goal.kinds.contains(&pattern.kind)) {
            self.add(pattern.kind, pattern.contents);
            self.goal.meter.spend(self.goal.kinds.len() / 4).await;
        }
    }

    /// The patterns in use, with how many bins each gets.
    pub fn solution(&self) -> Vec<(usize, Contents, f64)> {
        self.goal.meter.charge(60 * self.simplex.rows());
        let used = self.simplex.solution().filter(|entry| entry.1 > 1e-4).filter_map(|(column, bins)| {
            let (_, kind, contents) =
                &self.columns[self.columns.binary_search_by_key(&column, |entry| entry.0).ok()?];
            Some((*kind, clipped(contents, &self.rest.counts), bins))
        });
        used.filter(|(kind, contents, _)| self.rest.most_copies(self.goal.model, *kind, contents) > 0).collect()
    }

    pub async fn solve(&mut self, rest: &Rest, limits: Limits) -> Outcome {
        self.restate(rest);
        let is_whole = rest.counts == self.goal.whole.counts;
        let mut best: Option<Prices> = None;
        // The first round, at the centre itself, shows what bound there is to beat.
        let mut smoothing = 1.0;
        let mut rounds = 0u64;
        self.simplex.optimise(self.goal.meter).await;
        loop {
            if self.value() <= limits.enough {
                return Outcome { value: self.value(), prices: best, is_rough: false };
            }
            let round = self.price(smoothing, limits.effort, is_whole && rounds.is_multiple_of(8)).await;
            rounds += 1;
            if round.added > 0 {
                self.simplex.optimise(self.goal.meter).await;
            }
            if let Some(prices) = round.prices.filter(|new| best.as_ref().is_none_or(|best| new.bound > best.bound)) {
                if is_whole {
                    self.goal.raise(prices.whole_bound());
                }
                self.centre.clone_from(&prices.values);
                best = Some(prices);
            }
            let (value, bound) = (self.value(), best.as_ref().map_or(0.0, |best| best.bound));
            let is_close = value - bound <= 0.2 * (bound.ceil() - bound);
            let is_stuck = round.added == 0 && smoothing == 0.0;
            if is_close || is_stuck || bound > limits.hopeless || self.goal.is_settled() {
                return Outcome { value, prices: best, is_rough: round.is_rough };
            }
            smoothing = if round.added > 0 || smoothing == 1.0 { SMOOTHING } else { 0.0 };
        }
    }

    fn value(&self) -> f64 {
        self.simplex.cost() * self.scale
    }

    fn restate(&mut self, rest: &Rest) {
        self.rest.clone_from(rest);
        for (row, &count) in rest.counts.iter().enumerate() {
            self.simplex.set_demand(row, count as f64);
        }
        self.simplex.set_demand(rest.counts.len(), -(rest.most_new as f64).min(2.0 * self.goal.containers as f64));
        for (row, &stock) in self.stock_rows.iter().zip(&rest.stock) {
            row.iter().for_each(|&row| self.simplex.set_demand(row, -(stock as f64)));
        }
        let mut ticks = 100 + 2 * rest.stock.len() + 10 * rest.counts.len();
        for &(column, kind, ref contents) in &self.columns {
            let entries = self.simplex.entries(column);
            if contents.iter().zip(entries).any(|(&(shape, each), entry)| self.cover(shape, each) != entry.1) {
                self.simplex.replace_column(column, self.entries(kind, contents));
                ticks += 80;
            }
            ticks += 10 + 4 * contents.len();
        }
        self.goal.meter.charge(ticks);
    }

    /// A bin gets no credit for more of a shape than is left. A row with nothing left does not matter.
    fn cover(&self, shape: usize, each: u32) -> f64 {
        each.min(self.rest.counts[shape].max(1)) as f64
    }

    fn entries(&self, kind: usize, contents: &Contents) -> Entries {
        let covered = contents.iter().map(|&(shape, each)| (shape as u32, self.cover(shape, each)));
        covered.chain(self.limit_rows(kind).map(|row| (row as u32, -1.0))).collect()
    }

    fn limit_rows(&self, kind: usize) -> impl Iterator<Item = usize> {
        let is_capped = self.goal.model.kind(kind).is_new && (self.goal.whole.most_new as u64) < self.goal.containers;
        is_capped.then_some(self.rest.counts.len()).into_iter().chain(self.stock_rows[kind])
    }

    fn add(&mut self, kind: usize, contents: Contents) -> bool {
        let needs_row = self.goal.is_scarce(kind) && self.stock_rows[kind].is_none();
        if self.columns.len() >= MOST_COLUMNS || (needs_row && self.simplex.rows() >= MOST_ROWS) {
            return false;
        }
        if needs_row {
            self.stock_rows[kind] = Some(self.simplex.add_row(-(self.rest.stock[kind] as f64)));
            self.goal.meter.charge(10 * self.simplex.rows());
        }
        let column =
            self.simplex.add_column(self.goal.weights[kind] as f64 / self.scale, self.entries(kind, &contents));
        self.goal.meter.charge(150 + 10 * contents.len());
        self.columns.push((column, kind, contents));
        true
    }

    /// Looks for patterns that would lower the value.
    async fn price(&mut self, smoothing: f64, effort: usize, is_thorough: bool) -> Round {
        let (goal, shapes) = (self.goal, self.rest.counts.len());
        let duals: Vec<f64> = self.simplex.duals().iter().map(|dual| dual.max(0.0) * self.scale).collect();
        let smooth = |(dual, centre): (&f64, &f64)| dual + smoothing * (centre - dual);
        let values: Vec<f64> = duals.iter().zip(&self.centre).map(smooth).collect();
        let mut ceilings = vec![0.0; goal.kinds.len()];
        let (mut round, mut fruitful) = (Round::default(), 0);
        for _ in 0..goal.kinds.len() {
            if fruitful >= KINDS_PER_ROUND && !is_thorough {
                return round;
            }
            self.next_kind = (self.next_kind + 1) % goal.kinds.len();
            let kind = goal.kinds[self.next_kind];
            if self.rest.available(goal.model, kind) == 0 {
                continue;
            }
            let rent: f64 = self.limit_rows(kind).filter_map(|row| duals.get(row)).sum();
            let floor = (goal.weights[kind] as f64 + rent) * (1.0 + 4.0 * MARGIN);
            let worthwhile = floor + 4.0 * COST_TOLERANCE * self.scale;
            let fillings = Knapsack::new(goal, kind, &self.rest.counts, &values).best(floor, effort).await;
            ceilings[self.next_kind] = fillings.ceiling;
            round.is_rough |= !fillings.is_exact;
            let before = round.added;
            for contents in fillings.found.into_iter().filter(|contents| worth_of(contents, &duals) > worthwhile) {
                round.added += self.add(kind, contents) as usize;
            }
            fruitful += (round.added > before) as usize;
            goal.meter.spend(50).await;
        }
        round.prices = Some(Prices::new(goal, &self.rest, &values, duals[shapes], &ceilings));
        round
    }
}
