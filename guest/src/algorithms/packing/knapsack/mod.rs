//! The most valuable contents for one bin: a bounded knapsack in many dimensions.

mod branching;
mod items;
mod table;

use branching::{Branching, Wanted};
pub use items::Knapsack;
use items::{Fillings, Item, pour};

use super::goal::Goal;
use super::meter::Meter;
use super::model::{Model, priced};
use super::prices::MARGIN;
use super::problem::Contents;
use super::tableau;

impl<'a> Knapsack<'a> {
    /// Any of `counts` may go in, and is worth its `values`.
    pub fn new(goal: &'a Goal, kind: usize, counts: &[u32], values: &[f64]) -> Self {
        let (model, meter) = (goal.model, goal.meter);
        let capacity = model.capacity(kind);
        let mut items = Vec::with_capacity(counts.len());
        for (shape, (&count, &value)) in counts.iter().zip(values).enumerate().filter(|entry| *entry.1.0 > 0) {
            let most = model.most_in(kind, shape, count);
            if most > 0 {
                items.push(Item { shape, most, value, volume: 0.0, density: 0.0, relaxed: 0.0 });
            }
        }
        let rates = weigh_dimensions(model, meter, capacity, &mut items);
        for item in &mut items {
            item.volume = priced(model.size(item.shape), &rates);
            item.density = item.value / item.volume.max(1e-100);
        }
        items.sort_by(|a, b| b.density.total_cmp(&a.density));
        meter.charge(200 + counts.len() * (4 + 3 * capacity.len()) + items.len() * (35 + 2 * capacity.len()));
        Self { model, meter, capacity, items, volume: priced(capacity, &rates) * (1.0 + MARGIN) }
    }

    /// Looks for contents worth more than `floor`, for about `effort` ticks.
    pub async fn best(mut self, floor: f64, effort: usize) -> Fillings {
        self.items.retain(|item| item.value > 0.0);
        let ceiling = pour(self.items.iter(), self.volume);
        if ceiling <= floor {
            return Fillings { found: Vec::new(), ceiling, is_exact: true };
        }
        let table_ticks = table::ticks(&self);
        let effort = table_ticks.map_or(effort, |ticks| ticks / 8);
        let fillings = Branching::new(&self, floor, Wanted::Best).run(effort).await;
        if fillings.is_exact || table_ticks.is_none() { fillings } else { table::solve(&self, floor).await }
    }

    /// Lists all contents worth more than `floor` to which nothing can be added, unless there are more than `most`.
    pub async fn all(self, floor: f64, most: usize) -> Option<Vec<Contents>> {
        let fillings = Branching::new(&self, floor, Wanted::All { most }).run(usize::MAX).await;
        fillings.is_exact.then_some(fillings.found)
    }
}

/// The rates at which one weighted sum of the dimensions binds as tightly as they all do, for fractional contents.
fn weigh_dimensions(model: &Model, meter: &Meter, capacity: &[u64], items: &mut [Item]) -> Vec<f64> {
    if capacity.len() == 1 || items.is_empty() {
        return vec![1.0; capacity.len()];
    }
    let mut cells = Vec::with_capacity((capacity.len() + 1) * items.len());
    for (dimension, &space) in capacity.iter().enumerate() {
        let share = 1.0 / space.max(1) as f64;
        cells.extend(items.iter().map(|item| model.size(item.shape)[dimension] as f64 * share));
    }
    let (gains, limits): (Vec<f64>, Vec<f64>) = items.iter().map(|item| (item.value, item.most as f64)).unzip();
    let solution = tableau::maximise(&gains, &limits, cells);
    meter.charge(solution.ticks);
    items.iter_mut().zip(solution.amounts).for_each(|(item, amount)| item.relaxed = amount);
    let total = solution.rates.iter().sum::<f64>().max(1e-100);
    solution.rates.iter().zip(capacity).map(|(rate, &space)| (rate / total + 1e-13) / space.max(1) as f64).collect()
}
