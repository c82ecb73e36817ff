//! A knapsack, its items, and the ways found to fill it.

use crate::algorithms::packing::meter::Meter;
use crate::algorithms::packing::model::Model;
use crate::algorithms::packing::problem::Contents;

pub struct Knapsack<'a> {
    pub(super) model: &'a Model<'a>,
    pub(super) meter: &'a Meter,
    pub(super) capacity: &'a [u64],
    /// The densest first.
    pub(super) items: Vec<Item>,
    /// The capacity, with its dimensions weighed into one.
    pub(super) volume: f64,
}

#[derive(Clone, Copy)]
pub struct Item {
    pub(super) shape: usize,
    pub(super) most: u32,
    pub(super) value: f64,
    pub(super) volume: f64,
    /// Value for each unit of volume.
    pub(super) density: f64,
    /// How many the best fractional filling takes.
    pub(super) relaxed: f64,
}

pub struct Fillings {
    pub found: Vec<Contents>,
    /// No contents are worth more.
    pub ceiling: f64,
    /// Whether more effort would find nothing better.
    pub is_exact: bool,
}

/// The most that `items`, the densest first, can be worth in `volume` if the last may be split.
pub fn pour<'a>(items: impl Iterator<Item = &'a Item>, mut volume: f64) -> f64 {
    let mut value = 0.0;
    for item in items {
        let all = item.volume * item.most as f64;
        if all > volume {
            return value + volume.max(0.0) * item.density;
        }
        volume -= all;
        value += item.value * item.most as f64;
    }
    value
}
