//! What changes places in one trade: up to two containers each way.

use fastrand::Rng;

use crate::algorithms::packing::bin::Bin;
use crate::algorithms::packing::model::Model;
use crate::algorithms::packing::problem::Contents;

/// Up to two containers, by shape. An absent one has the number of shapes instead.
#[derive(Clone, Copy, PartialEq)]
pub struct Pair([u32; 2]);

impl Pair {
    pub fn empty(model: &Model) -> Self {
        Self([model.shapes() as u32; 2])
    }

    pub fn members(self, model: &Model) -> impl Iterator<Item = usize> {
        self.0.into_iter().map(|shape| shape as usize).filter(|&shape| shape < model.shapes())
    }

    /// `urgencies` end with a zero, for an absent member.
    pub fn urgency(self, urgencies: &[f64]) -> f64 {
        urgencies[self.0[0] as usize] + urgencies[self.0[1] as usize]
    }

    /// Whether this pair fits in `bin` in place of `leaving`.
    pub fn can_replace(self, model: &Model, bin: &Bin, leaving: Self) -> bool {
        let amount = |pair: Self, dimension: usize| {
            pair.members(model).map(|shape| model.size(shape)[dimension] as u128).sum::<u128>()
        };
        let has_room =
            |(dimension, &space): (usize, &u64)| amount(self, dimension) <= space as u128 + amount(leaving, dimension);
        let copies = |pair: Self, shape: usize| pair.members(model).filter(|&member| member == shape).count() as u64;
        let is_allowed = |shape: usize| {
            bin.count(shape) as u64 + copies(self, shape)
                <= model.allowance(bin.kind, shape) as u64 + copies(leaving, shape)
        };
        bin.space.iter().enumerate().all(has_room) && self.members(model).all(is_allowed)
    }
}

/// Adds to `list` the singles in `contents`, and the pairs among `most_paired` of its shapes, each with a sketch of
/// its size plus `base`. Returns the ticks that took.
pub fn list(
    model: &Model,
    contents: &Contents,
    base: &[u64],
    most_paired: usize,
    random: &mut Rng,
    list: &mut Vec<(Pair, u64)>,
) -> usize {
    let with = |shape: usize| base.iter().zip(model.size(shape)).map(|(base, size)| base.saturating_add(*size));
    for &(shape, _) in contents {
        list.push((Pair([shape as u32, model.shapes() as u32]), model.sketcher.sketch(with(shape))));
    }
    let start = random.u32(..=contents.len().saturating_sub(most_paired) as u32) as usize;
    let paired = &contents[start..contents.len().min(start + most_paired)];
    for (at, &(first, count)) in paired.iter().enumerate() {
        for &(second, _) in &paired[at + (count == 1) as usize..] {
            let sum = with(first).zip(model.size(second)).map(|(sum, size)| sum.saturating_add(*size));
            list.push((Pair([first as u32, second as u32]), model.sketcher.sketch(sum)));
        }
    }
    30 + list.len() * (8 + 2 * base.len())
}
