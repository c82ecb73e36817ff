//! For each kind, rates for its dimensions at which its whole capacity comes to its weight.
//!
//! Rates common to all kinds let a container take its memory from one and its CPUs from another. With tariffs, a shape
//! is worth what the cheapest kind that holds it would charge.

use crate::algorithms::packing::goal::Goal;
use crate::algorithms::packing::model::priced;

const ROUNDS: usize = 50;
/// Beyond this, each round looks at a sample of the shapes.
const MOST_CHARGES_PER_ROUND: usize = 40_000;

pub struct Tariffs {
    dimensions: usize,
    rates: Vec<f64>,
}

impl Tariffs {
    /// Each is in proportion to `rates`.
    pub fn new(goal: &Goal, rates: &[f64]) -> Self {
        let mut tariffs = Self { dimensions: rates.len(), rates: rates.repeat(goal.weights.len()) };
        goal.kinds.iter().for_each(|&kind| tariffs.balance(goal, kind));
        tariffs
    }

    pub fn charge(&self, kind: usize, size: &[u64]) -> f64 {
        priced(size, self.of(kind))
    }

    /// Has each kind charge more for what it would run out of first. Returns what the shapes are then worth.
    pub async fn refine(&mut self, goal: &Goal<'_>) -> Vec<f64> {
        let model = goal.model;
        let stride = (model.shapes() * goal.kinds.len()).div_ceil(MOST_CHARGES_PER_ROUND);
        for round in 0..ROUNDS {
            let loads = self.loads(goal, (round % stride..model.shapes()).step_by(stride), 8 + round as i32).await;
            let pace = 4.0 / (round + 2) as f64;
            for (&kind, load) in goal.kinds.iter().zip(loads.chunks(self.dimensions)) {
                let bins = || load.iter().zip(model.capacity(kind)).map(|(load, &space)| load / space.max(1) as f64);
                let most = bins().fold(f64::MIN_POSITIVE, f64::max);
                self.of_mut(kind)
                    .iter_mut()
                    .zip(bins())
                    .for_each(|(rate, bins)| *rate /= 1.0 + pace * (1.0 - bins / most));
                self.balance(goal, kind);
            }
            goal.meter.spend(15 * loads.len()).await;
        }
        let mut worths = Vec::with_capacity(model.shapes());
        for shape in 0..model.shapes() {
            worths.push(self.charges(goal, shape).map(|entry| entry.1).reduce(f64::min).unwrap_or(0.0));
            goal.meter.spend(goal.kinds.len() * (8 + 2 * self.dimensions)).await;
        }
        worths
    }

    /// The load on each of the goal's kinds. A shape goes mostly to the cheapest, but the runners-up get a little, so
    /// that they learn too: less with more `sharpness`.
    async fn loads(&self, goal: &Goal<'_>, shapes: impl Iterator<Item = usize>, sharpness: i32) -> Vec<f64> {
        let mut loads = vec![0.0; goal.kinds.len() * self.dimensions];
        for shape in shapes {
            let mut shares: Vec<(usize, f64)> = self.charges(goal, shape).collect();
            let least = shares.iter().map(|entry| entry.1).fold(f64::MAX, f64::min);
            shares.iter_mut().for_each(|entry| entry.1 = (least / entry.1.max(1e-100)).max(0.01).powi(sharpness));
            let scale = goal.whole.counts[shape] as f64 / shares.iter().map(|entry| entry.1).sum::<f64>();
            for (index, share) in shares {
                let load = loads[index * self.dimensions..].iter_mut();
                load.zip(goal.model.size(shape)).for_each(|(load, &amount)| *load += amount as f64 * share * scale);
            }
            goal.meter.spend(100 + goal.kinds.len() * (15 + 4 * self.dimensions)).await;
        }
        loads
    }

    /// The kinds that could hold `shape` and are not free, by their place in the goal's list.
    fn charges(&self, goal: &Goal, shape: usize) -> impl Iterator<Item = (usize, f64)> {
        let kinds = goal.kinds.iter().copied().enumerate();
        let kinds = kinds.filter(move |&(_, kind)| goal.weights[kind] > 0 && goal.model.most_in(kind, shape, 1) > 0);
        kinds.map(move |(index, kind)| (index, self.charge(kind, goal.model.size(shape))))
    }

    fn balance(&mut self, goal: &Goal, kind: usize) {
        let scale = goal.weights[kind] as f64 / self.charge(kind, goal.model.capacity(kind)).max(1e-100);
        self.of_mut(kind).iter_mut().for_each(|rate| *rate = (*rate * scale).min(1e100));
    }

    fn of(&self, kind: usize) -> &[f64] {
        &self.rates[kind * self.dimensions..][..self.dimensions]
    }

    fn of_mut(&mut self, kind: usize) -> &mut [f64] {
        &mut self.rates[kind * self.dimensions..][..self.dimensions]
    }
}
