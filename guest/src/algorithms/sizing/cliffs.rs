//! A workload whose data stops fitting in memory slows down at a stroke, and each does so at a size of its own.
//! No smooth model can say that, so it is a choice among a few steps, made for each workload.

use super::matrix::add_scaled;
use super::process::{Misfit, Process, precision_at_any_level, shares};
use super::shape::Shape;
use super::survey::Curve;

const POSITIONS: u32 = 16;

/// In logarithms: 1.6 and 3 times as slow.
const HEIGHTS: [f64; 2] = [0.5, 1.1];

/// Most of a step lies within twice this, in logarithms of memory, on either side.
const WIDTH: f64 = 0.1;

/// The share of workloads that have one, before any history, and as how many workloads that counts.
const USUAL_SHARE: f64 = 0.3;
const PRIOR_WEIGHT: f64 = 2.0;

pub struct Cliffs {
    /// What each adds to every shape's time. The first adds nothing.
    pub steps: Vec<Vec<f64>>,
    share: f64,
}

impl Cliffs {
    pub fn new(shapes: &[Shape]) -> Self {
        let memories = || shapes.iter().map(|shape| shape.memory);
        let (least, most) = (memories().fold(f64::MAX, f64::min), memories().fold(f64::MIN, f64::max));
        let mut steps = vec![vec![0.0; shapes.len()]];
        for position in 1..=POSITIONS {
            let edge = least + (most - least) * f64::from(position) / f64::from(POSITIONS + 1);
            let step = |height| memories().map(|memory| height / (1.0 + ((memory - edge) / WIDTH).exp())).collect();
            steps.extend(HEIGHTS.map(step));
        }
        Self { steps, share: USUAL_SHARE }
    }

    pub fn log_chance(&self, step: usize) -> f64 {
        if step == 0 { 1.0 - self.share } else { self.share / (self.steps.len() - 1) as f64 }.ln()
    }

    /// Returns the curves without the cliffs that they seem to have, and learns how common those are.
    pub fn remove_from(&mut self, curves: &[Curve], process: &Process) -> Vec<Curve> {
        let mut found = 0.0;
        let smooth = |curve: &Curve| {
            let chances = self.chances_in(curve, process);
            found += 1.0 - chances[0];
            let mut cliff = vec![0.0; process.mean.len()];
            chances.iter().zip(&self.steps).for_each(|(chance, step)| add_scaled(&mut cliff, *chance, step));
            Curve { places: curve.places.clone(), times: curve.above(&cliff) }
        };
        let smoothed = curves.iter().map(smooth).collect();
        self.share = (found + USUAL_SHARE * PRIOR_WEIGHT) / (curves.len() as f64 + PRIOR_WEIGHT);
        smoothed
    }

    fn chances_in(&self, curve: &Curve, process: &Process) -> Vec<f64> {
        let precision = precision_at_any_level(&process.covariance, curve);
        let rest = Curve { places: curve.places.clone(), times: curve.above(&process.mean) };
        let weigh = |(index, step): (usize, &Vec<f64>)| {
            let above = rest.above(step);
            self.log_chance(index) + Misfit::new(&above, &precision.apply(&above)).log_likelihood()
        };
        shares(&self.steps.iter().enumerate().map(weigh).collect::<Vec<_>>())
    }
}
