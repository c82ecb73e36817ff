//! Turns any guess at what each shape is worth into a proven lower bound, by Lagrangian relaxation.
//!
//! A packing weighs what its containers are worth, less the rent on the bins that it may use, plus what each of its
//! bins loses: its weight and rent, less the worth of its contents. If no bin can gain, the first two are a bound.

use super::goal::Goal;
use super::rest::Rest;

/// Far more than the relative rounding error of any sum here. Each term is moved by it, to the safe side.
pub const MARGIN: f64 = 1e-11;

#[derive(Clone)]
pub struct Prices {
    /// By shape.
    pub values: Vec<f64>,
    /// By kind, weight and rent. No bin's contents are worth more.
    pub charges: Vec<f64>,
    /// Infinite if the rest cannot be placed.
    pub bound: f64,
}

impl Prices {
    /// Scales `values`, and the `rent` on each new bin, by whatever gives the best bound. `ceilings` has, for each of
    /// the goal's kinds, at least the most that its contents can be worth.
    pub fn new(goal: &Goal, rest: &Rest, values: &[f64], rent: f64, ceilings: &[f64]) -> Self {
        goal.meter.charge(200 + 4 * values.len() + 40 * ceilings.len() + goal.weights.len() / 2);
        let containers = rest.containers() as f64;
        let worth: f64 = values.iter().zip(&rest.counts).map(|(value, &count)| value * count as f64).sum();
        let income = worth * (1.0 - MARGIN) - rent * (rest.most_new as f64).min(containers) * (1.0 + MARGIN);
        let rent_of = |kind: usize| if goal.model.kind(kind).is_new { rent } else { 0.0 };

        // Past its break-even scale a kind gains, and has to be charged a rent of its own.
        let mut gainers: Vec<Gainer> = (goal.kinds.iter().zip(ceilings))
            .map(|(&kind, ceiling)| {
                let gain = ceiling * (1.0 + MARGIN) - rent_of(kind);
                let bins = (rest.available(goal.model, kind) as f64).min(containers);
                Gainer { kind, gain, bins, break_even: goal.weights[kind] as f64 / gain * (1.0 - MARGIN) }
            })
            .filter(|gainer| gainer.gain > 0.0 && gainer.bins > 0.0)
            .collect();
        gainers.sort_by(|a, b| a.break_even.total_cmp(&b.break_even));

        let (mut scale, mut bound, mut slope) = (0.0, 0.0, income);
        for gainer in &gainers {
            if slope > 0.0 {
                bound += slope * (gainer.break_even - scale);
                scale = gainer.break_even;
                slope -= gainer.bins * gainer.gain;
            }
        }
        let mut charges = vec![0.0; goal.weights.len()];
        goal.kinds.iter().for_each(|&kind| charges[kind] = goal.weights[kind] as f64 + scale * rent_of(kind));
        for gainer in gainers.iter().filter(|gainer| gainer.break_even < scale) {
            charges[gainer.kind] += (scale - gainer.break_even) * gainer.gain;
        }
        let bound = if slope > 0.0 { f64::INFINITY } else { bound };
        Self { values: values.iter().map(|value| value * scale).collect(), charges, bound }
    }

    /// Weights are whole numbers.
    pub fn whole_bound(&self) -> u128 {
        self.bound.ceil() as u128
    }
}

struct Gainer {
    kind: usize,
    gain: f64,
    bins: f64,
    break_even: f64,
}
