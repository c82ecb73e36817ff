//! What is believed of one workload once its own runs are taken in: a mixture of curves, with a spread around each.

use super::matrix::{Matrix, add_scaled};
use super::population::Population;
use super::process::{Misfit, shares};
use super::survey::{Curve, Survey};

/// The variance of a workload's level, in effect without limit.
const ANY_LEVEL: f64 = 100.0;

/// The mixture is cut down to this many equal shares.
const SHARES: u32 = 256;

/// A run that was cut off is taken to have needed 20% longer.
const BEYOND_CUT_OFF: f64 = 0.18;

/// Times are logarithms of milliseconds.
pub struct Belief {
    /// With weights that sum to 1.
    curves: Vec<(f64, Vec<f64>)>,
    /// The covariance around each of them.
    spread: Matrix,
    /// For each shape, the scale of Student's t for one run.
    scales: Vec<f64>,
}

impl Belief {
    pub fn new(population: &Population, survey: &Survey) -> Self {
        let mut own = Curve::of(&survey.own);
        let belief = Self::given(population, survey, &own);
        // A failure's length is only a lower bound, so it is news only if less was expected.
        let mut bounds = survey
            .own
            .iter()
            .filter(|(place, cell)| {
                cell.times.is_empty() && belief.chance_within(**place, cell.outlasted + BEYOND_CUT_OFF) > 0.5
            })
            .peekable();
        if own.places.is_empty() || bounds.peek().is_none() {
            return belief;
        }
        for (place, cell) in bounds {
            own.places.push(*place);
            own.times.push(cell.outlasted + BEYOND_CUT_OFF);
        }
        Self::given(population, survey, &own)
    }

    fn given(population: &Population, survey: &Survey, own: &Curve) -> Self {
        let prior = Matrix::from_fn(survey.shapes.len(), |row, column| population.covariance[row][column] + ANY_LEVEL);
        let precision = prior.part(&own.places).inverse();
        let cliffs = &population.cliffs;
        let story = |index: usize| {
            let (step, model) = (index / population.models.len(), index % population.models.len());
            let mut curve = population.models[model].clone();
            add_scaled(&mut curve, 1.0, &cliffs.steps[step]);
            let level = own.above(&curve).iter().sum::<f64>() / own.places.len().max(1) as f64;
            curve.iter_mut().for_each(|time| *time += level);
            let above = own.above(&curve);
            let pull = precision.apply(&above);
            (cliffs.log_chance(step), Misfit::new(&above, &pull), curve, pull)
        };
        let stories = 0..cliffs.steps.len() * population.models.len();
        let weights: Vec<_> = stories.map(story).map(|(chance, misfit, ..)| chance + misfit.log_likelihood()).collect();

        let (mut curves, mut irregularity) = (Vec::new(), 0.0);
        for (index, weight) in rounded(&shares(&weights)) {
            let (_, misfit, mut curve, pull) = story(index);
            add_scaled(&mut curve, 1.0, &prior.combine(&own.places, &pull));
            irregularity += weight * misfit.irregularity();
            curves.push((weight, curve));
        }
        let mut spread = prior;
        own.places.iter().for_each(|place| drop(spread.observe(*place)));
        let spread = spread.scaled(irregularity);
        let scale = |place| {
            let runs = survey.own.get(&place).map_or(0, |cell| cell.times.len()).max(1);
            spread[place][place].max(population.noise * (1.0 + 1.0 / runs as f64)).sqrt()
        };
        Self { curves, scales: (0..spread.side()).map(scale).collect(), spread }
    }

    pub fn chance_within(&self, place: usize, time: f64) -> f64 {
        self.curves.iter().map(|(weight, curve)| weight * student((time - curve[place]) / self.scales[place])).sum()
    }

    /// The time that a run beats with this chance, which must be from 1% to 99%.
    pub fn quantile(&self, place: usize, chance: f64) -> f64 {
        let (times, margin) = (|| self.curves.iter().map(|(_, curve)| curve[place]), 4.0 * self.scales[place]);
        let (mut low, mut high) =
            (times().fold(f64::MAX, f64::min) - margin, times().fold(f64::MIN, f64::max) + margin);
        for _ in 0..28 {
            let middle = low.midpoint(high);
            *(if self.chance_within(place, middle) < chance { &mut low } else { &mut high }) = middle;
        }
        low.midpoint(high)
    }

    /// The mean and the covariance.
    pub fn moments(&self) -> (Vec<f64>, Matrix) {
        let (mut mean, mut covariance) = (vec![0.0; self.scales.len()], self.spread.clone());
        self.curves.iter().for_each(|(weight, curve)| add_scaled(&mut mean, *weight, curve));
        for (weight, curve) in &self.curves {
            covariance.add_outer(*weight, &curve.iter().zip(&mean).map(|(time, mean)| time - mean).collect::<Vec<_>>());
        }
        (mean, covariance)
    }
}

/// Systematic resampling: the indices that are left when weights become multiples of a share, with those weights.
fn rounded(weights: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    let (parts, mut sum) = (f64::from(SHARES), 0.0);
    let each = weights.iter().map(move |weight| {
        let before: f64 = sum;
        sum += weight * parts;
        (sum.round() - before.round()) / parts
    });
    each.enumerate().filter(|(_, weight)| *weight > 0.0)
}

/// The distribution function of Student's t with four degrees of freedom.
fn student(value: f64) -> f64 {
    let bounded = value / (1.0 + value * value / 4.0).sqrt();
    0.5 + 0.375 * bounded * (1.0 - bounded * bounded / 12.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_matches_its_table() {
        for (value, chance) in [(0.0, 0.5), (1.533, 0.9), (-2.132, 0.05), (3.747, 0.99)] {
            assert!((student(value) - chance).abs() < 1e-4, "{value}");
        }
    }
}
