//! Quick bounds, and a first idea of what each shape is worth, from treating containers as if they could be poured.

mod tariffs;

use tariffs::Tariffs;

use super::goal::{Goal, INFEASIBLE};
use super::model::priced;
use super::prices::Prices;
use super::tableau;

/// The part of a shape's worth that comes from its bulk when kinds differ, so that no dimension is ever free.
const BULK_SHARE: f64 = 0.15;
/// With fewer shapes, the relaxation is soon solved outright.
const LEAST_SHAPES_TO_REFINE: usize = 12;

pub struct Appraisal {
    /// What one unit of each dimension is worth.
    pub rates: Vec<f64>,
    /// By shape.
    pub worths: Vec<f64>,
    pub tariffs: Tariffs,
}

impl Appraisal {
    /// Also raises the goal's bound.
    pub async fn new(goal: &Goal<'_>) -> Self {
        let model = goal.model;
        let worths_at =
            |rates: &[f64]| (0..model.shapes()).map(|shape| priced(model.size(shape), rates)).collect::<Vec<_>>();
        let rates = common_rates(goal);
        let ceilings: Vec<f64> = goal.kinds.iter().map(|&kind| priced(model.capacity(kind), &rates)).collect();
        prove(goal, &worths_at(&rates), &ceilings);

        let bulk_share = if goal.has_choice() { BULK_SHARE } else { 1.0 };
        let total =
            |rates: &[f64]| rates.iter().zip(&model.need).map(|(rate, need)| rate * need).sum::<f64>().max(1e-100);
        let (by_rate, by_bulk) = ((1.0 - bulk_share) / total(&rates), bulk_share / total(&model.scarcity));
        let rates: Vec<f64> =
            rates.iter().zip(&model.scarcity).map(|(rate, bulk)| rate * by_rate + bulk * by_bulk).collect();
        let mut appraisal = Self { worths: worths_at(&rates), tariffs: Tariffs::new(goal, &rates), rates };
        goal.meter.spend(300 + 6 * model.dimensions * (model.shapes() + goal.weights.len())).await;
        if goal.has_choice() && model.shapes() >= LEAST_SHAPES_TO_REFINE {
            appraisal.refine(goal).await;
        }
        appraisal
    }

    async fn refine(&mut self, goal: &Goal<'_>) {
        let worths = self.tariffs.refine(goal).await;
        let densest = worths.iter().zip(&self.worths).map(|(new, old)| new / old.max(1e-100)).fold(0.0, f64::max);
        let ceiling = |&kind: &usize| match goal.weights[kind] {
            0 => densest * priced(goal.model.capacity(kind), &self.rates),
            weight => weight as f64,
        };
        prove(goal, &worths, &goal.kinds.iter().map(ceiling).collect::<Vec<_>>());
        self.worths = worths;
    }
}

/// The highest rates at which no kind's capacity is worth more than it weighs.
fn common_rates(goal: &Goal) -> Vec<f64> {
    let model = goal.model;
    let units: Vec<f64> = model.need.iter().map(|need| 1.0 / need.max(1.0)).collect();
    let mut shortages: Vec<f64> = model.need.iter().map(|need| need.min(1.0)).collect();
    let mut cells = Vec::new();
    for &kind in &goal.kinds {
        let shares = model.capacity(kind).iter().zip(&units).map(|(&space, unit)| space as f64 * unit);
        if goal.weights[kind] == 0 {
            let bins = goal.whole.available(model, kind) as f64;
            shortages.iter_mut().zip(shares).for_each(|(shortage, share)| *shortage -= bins * share);
        } else {
            cells.extend(shares.map(|share| share * goal.heaviest() as f64 / goal.weights[kind] as f64));
        }
    }
    let solution = tableau::maximise(&shortages, &vec![1e12; model.dimensions], cells);
    goal.meter.charge(solution.ticks);
    solution.amounts.iter().zip(units).map(|(rate, unit)| rate * unit).collect()
}

/// Raises the goal's bound to what `shape` would need by itself.
pub async fn bound_alone(goal: &Goal<'_>, shape: usize) {
    let mut values = vec![0.0; goal.model.shapes()];
    values[shape] = 1.0;
    let most_in = |&kind: &usize| goal.model.most_in(kind, shape, goal.whole.counts[shape]) as f64;
    prove(goal, &values, &goal.kinds.iter().map(most_in).collect::<Vec<_>>());
    goal.meter.spend(100 + (10 + 4 * goal.model.dimensions) * goal.kinds.len()).await;
}

fn prove(goal: &Goal, values: &[f64], ceilings: &[f64]) {
    goal.raise(Prices::new(goal, &goal.whole, values, 0.0, ceilings).whole_bound());
    if (goal.whole.most_new as u64) < goal.containers && goal.value() == INFEASIBLE {
        // A rent that no new bin can earn shows whether the permitted number of them is too few.
        let new = goal.kinds.iter().zip(ceilings).filter(|(kind, _)| goal.model.kind(**kind).is_new);
        let rent = new.map(|(_, ceiling)| ceiling * (1.0 + 1e-9)).fold(0.0, f64::max);
        goal.raise(Prices::new(goal, &goal.whole, values, rent, ceilings).whole_bound());
    }
}
