//! A Gaussian process over configurations, from which each workload is one draw, with a level of its own.

use super::matrix::{Matrix, add_scaled, dot};
use super::shape::{Kernel, Shape, kernels};
use super::survey::Curve;

/// As how many observations a kernel's usual variance counts.
const PRIOR_WEIGHT: f64 = 2.0;

/// Below 1, since all the variances move at once and would overshoot.
const DAMPING: f64 = 0.8;

/// The degrees of freedom of Student's t, which stands for some workloads being far less regular than others.
pub const TAILS: f64 = 4.0;

/// What is assumed before any history.
pub struct Prior {
    mean: Vec<f64>,
    /// Of the mean.
    precision: Matrix,
    kernels: Vec<Kernel>,
}

pub struct Process {
    pub mean: Vec<f64>,
    /// The covariance of the estimate of that.
    pub doubt: Matrix,
    pub covariance: Matrix,
    /// By kernel.
    variances: Vec<f64>,
    /// The sum of the curves' precisions.
    pub precision: Matrix,
    /// For each curve, its precision times its distance from the mean.
    pub pulls: Vec<Vec<f64>>,
}

impl Prior {
    pub fn new(shapes: &[Shape]) -> Self {
        let kernels = kernels(shapes);
        let precision = weighted(&kernels, &usual_variances(&kernels)).inverse();
        Self { mean: shapes.iter().map(Shape::expected_time).collect(), precision, kernels }
    }

    /// Each round moves the kernels' variances towards those that make the curves most likely.
    pub fn fit(&self, curves: &[Curve], rounds: usize) -> Process {
        let first = self.with_variances(curves, usual_variances(&self.kernels));
        (0..rounds).fold(first, |process, _| self.with_variances(curves, self.better_variances(curves, &process)))
    }

    fn with_variances(&self, curves: &[Curve], variances: Vec<f64>) -> Process {
        let covariance = weighted(&self.kernels, &variances);
        let precisions: Vec<_> = curves.iter().map(|curve| precision_at_any_level(&covariance, curve)).collect();
        let pulls_from = |mean: &[f64]| -> Vec<_> {
            curves.iter().zip(&precisions).map(|(curve, precision)| precision.apply(&curve.above(mean))).collect()
        };
        let mut precision = Matrix::zero(self.mean.len());
        curves.iter().zip(&precisions).for_each(|(curve, own)| precision.add_part(&curve.places, own));

        let mut certainty = self.precision.clone();
        certainty.add(1.0, &precision);
        let (doubt, mut mean) = (certainty.inverse(), self.mean.clone());
        for (curve, pull) in curves.iter().zip(pulls_from(&self.mean)) {
            add_scaled(&mut mean, 1.0, &doubt.combine(&curve.places, &pull));
        }
        Process { pulls: pulls_from(&mean), mean, doubt, covariance, variances, precision }
    }

    /// MacKay's update: what a kernel explains, over what it is expected to.
    fn better_variances(&self, curves: &[Curve], process: &Process) -> Vec<f64> {
        let mut scatter = Matrix::zero(self.mean.len());
        for (curve, pull) in curves.iter().zip(&process.pulls) {
            scatter.add_part(&curve.places, &Matrix::from_fn(pull.len(), |row, column| pull[row] * pull[column]));
        }
        let better = |(kernel, variance): (&Kernel, &f64)| {
            let explained =
                variance * kernel.likeness.inner(&scatter) + PRIOR_WEIGHT * kernel.usual_variance / variance;
            let expected = variance * kernel.likeness.inner(&process.precision) + PRIOR_WEIGHT;
            variance * (explained / expected).powf(DAMPING)
        };
        self.kernels.iter().zip(&process.variances).map(better).collect()
    }
}

impl Process {
    pub fn noise(&self) -> f64 {
        self.variances.last().copied().unwrap_or_default()
    }
}

fn usual_variances(kernels: &[Kernel]) -> Vec<f64> {
    kernels.iter().map(|kernel| kernel.usual_variance).collect()
}

fn weighted(kernels: &[Kernel], variances: &[f64]) -> Matrix {
    let mut sum = Matrix::zero(kernels[0].likeness.side());
    kernels.iter().zip(variances).for_each(|(kernel, variance)| sum.add(*variance, &kernel.likeness));
    sum
}

/// The inverse of the covariance of a curve's times, with no regard for a constant added to all of them.
pub fn precision_at_any_level(covariance: &Matrix, curve: &Curve) -> Matrix {
    let mut precision = covariance.part(&curve.places).inverse();
    let sums = precision.apply(&vec![1.0; curve.places.len()]);
    precision.add_outer(-1.0 / sums.iter().sum::<f64>(), &sums);
    precision
}

/// How far a curve lies from a mean.
#[derive(Clone, Copy)]
pub struct Misfit {
    /// The squared Mahalanobis distance.
    distance: f64,
    freedom: f64,
}

impl Misfit {
    pub fn new(above: &[f64], pull: &[f64]) -> Self {
        Self { distance: dot(above, pull).max(0.0), freedom: above.len().saturating_sub(1) as f64 }
    }

    pub fn log_likelihood(self) -> f64 {
        -(TAILS + self.freedom) / 2.0 * (self.distance / TAILS).ln_1p()
    }

    /// How many times the usual variance the workload seems to have.
    pub fn irregularity(self) -> f64 {
        (TAILS + self.distance) / (TAILS + self.freedom)
    }
}

/// Turns logarithms of weights into shares of 1.
pub fn shares(logarithms: &[f64]) -> Vec<f64> {
    let highest = logarithms.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = logarithms.iter().map(|logarithm| (logarithm - highest).exp()).sum();
    logarithms.iter().map(|logarithm| (logarithm - highest).exp() / total).collect()
}
