//! What the other workloads say about a new one, before any of its own runs.

use super::cliffs::Cliffs;
use super::matrix::{Matrix, add_scaled};
use super::process::{Misfit, Prior};
use super::survey::Survey;

/// Of fitting the process. Cliffs are looked for between one fit and the next.
const ROUNDS: [usize; 3] = [0, 2, 6];

/// As how many workloads the kernels count, against the covariance that the history shows.
const KERNELS_WEIGHT: f64 = 5.0;

/// The correlation between a workload and the other one that it takes after.
const RESEMBLANCE: f64 = 0.9;

/// A new workload is one of the `models`, plus one of the `cliffs`, plus a draw from `covariance`, at any level.
pub struct Population {
    /// One for each other workload, with its gaps filled in, and the average.
    pub models: Vec<Vec<f64>>,
    pub cliffs: Cliffs,
    pub covariance: Matrix,
    /// The variance between runs on one configuration.
    pub noise: f64,
}

impl Population {
    pub fn learn(survey: &Survey) -> Self {
        let (prior, mut cliffs) = (Prior::new(&survey.shapes), Cliffs::new(&survey.shapes));
        let mut curves = survey.others.clone();
        let mut process = prior.fit(&curves, ROUNDS[0]);
        for rounds in &ROUNDS[1..] {
            curves = cliffs.remove_from(&survey.others, &process);
            process = prior.fit(&curves, *rounds);
        }

        // One step of expectation-maximisation. Where a curve has gaps, the kernels stand in for it.
        let count = curves.len() as f64;
        let mut scatter = process.covariance.clone().scaled(KERNELS_WEIGHT + count);
        scatter.add(-1.0, &process.covariance.times(&process.precision).times(&process.covariance));
        let mut models = vec![process.mean.clone()];
        for (curve, pull) in curves.iter().zip(&process.pulls) {
            let deviation = process.covariance.combine(&curve.places, pull);
            scatter.add_outer(1.0 / Misfit::new(&curve.above(&process.mean), pull).irregularity(), &deviation);
            let mut model = process.mean.clone();
            add_scaled(&mut model, RESEMBLANCE, &deviation);
            models.push(model);
        }

        // The models carry the rest of the variance, as far as there are enough of them and they are known.
        let known = process.precision.inner(&process.covariance) / survey.shapes.len() as f64;
        let carried = RESEMBLANCE.powi(2) * known / (known + 1.0);
        let mut covariance = scatter.scaled((1.0 - carried) / (KERNELS_WEIGHT + count));
        covariance.add(1.0, &process.doubt);

        // Without repeated runs, chance cannot be told from a configuration's quirks, and gets half.
        let (squares, freedom) = survey.repeats;
        Self { models, cliffs, covariance, noise: (squares + process.noise() / 2.0) / (freedom + 1.0) }
    }
}
