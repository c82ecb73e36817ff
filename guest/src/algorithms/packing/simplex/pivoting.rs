//! One step of the simplex: which column enters, which leaves, and what that changes.
//!
//! The hot loops are kept out of line: inside a large `async` function, they get few registers in WebAssembly.

use super::vectors::{add_scaled, dot};
use super::{COST_TOLERANCE, Column, Simplex};
use crate::algorithms::packing::meter::Meter;

const PIVOT_TOLERANCE: f64 = 1e-7;
const NEGLIGIBLE: f64 = 1e-12;

impl Simplex {
    /// How fast each level falls as `column` enters.
    fn direction(&self, column: usize, meter: &Meter) -> Vec<f64> {
        let mut direction = vec![0.0; self.rows()];
        for &(row, entry) in self.entries(column) {
            add_scaled(&mut direction, &self.inverse[row as usize], entry);
        }
        meter.charge(50 + self.rows() * (2 + self.entries(column).len()) / 2);
        direction
    }

    /// Takes the steepest edge, which on these degenerate programs saves many pivots.
    #[inline(never)]
    pub(super) fn choose_entering(&mut self, meter: &Meter) -> Option<usize> {
        let (mut best, mut steepest) = (None, 0.0);
        for index in 0..self.columns.len() {
            let Column { reduced_cost, is_basic, .. } = self.columns[index];
            if reduced_cost < -COST_TOLERANCE && !is_basic {
                if self.columns[index].length == 0.0 {
                    self.columns[index].length = squared_length(&self.direction(index, meter));
                }
                if reduced_cost * reduced_cost > steepest * self.columns[index].length {
                    (best, steepest) = (Some(index), reduced_cost * reduced_cost / self.columns[index].length);
                }
            }
        }
        meter.charge(20 + 3 * self.columns.len());
        best
    }

    /// Fails only through rounding errors.
    pub(super) fn pivot(&mut self, entering: usize, meter: &Meter) -> bool {
        let reduced_cost = self.reduced_cost(entering);
        let direction = self.direction(entering, meter);

        // Of the rows that block at almost the same point, the one with the largest pivot is the safest (Harris).
        let blocking = || direction.iter().copied().enumerate().filter(|entry| entry.1 > PIVOT_TOLERANCE);
        let reach = blocking().map(|(slot, rate)| (self.levels[slot].max(0.0) + 1e-10) / rate).fold(f64::MAX, f64::min);
        let nearest = blocking().filter(|&(slot, rate)| self.levels[slot] / rate <= reach);
        let Some((leaving, pivot)) = nearest.max_by(|a, b| a.1.total_cmp(&b.1)) else { return false };

        let step = self.levels[leaving].max(0.0) / pivot;
        add_scaled(&mut self.levels, &direction, -step);
        self.levels[leaving] = step;

        let factors = self.update_inverse(&direction, leaving, meter);
        add_scaled(&mut self.duals, &factors.iter().map(|entry| entry.0).collect::<Vec<_>>(), reduced_cost);
        let length = squared_length(&direction);
        meter.charge(update_edges(&mut self.columns, &factors, reduced_cost, length));
        self.basis[leaving].into_iter().for_each(|left| self.columns[left].length = length / (pivot * pivot));
        self.seat(leaving, Some(entering));
        true
    }

    /// Returns, for each column of the inverse, its new entry in the pivot row and its old product with `direction`.
    #[inline(never)]
    fn update_inverse(&mut self, direction: &[f64], leaving: usize, meter: &Meter) -> Vec<(f64, f64)> {
        let sparse: Vec<(usize, f64)> =
            direction.iter().copied().enumerate().filter(|entry| entry.1.abs() > NEGLIGIBLE).collect();
        let is_sparse = 3 * sparse.len() < direction.len();
        let mut passes = 0;
        let update = |column: &mut Vec<f64>| {
            let factor = if column[leaving].abs() > NEGLIGIBLE { column[leaving] / direction[leaving] } else { 0.0 };
            let product = if is_sparse {
                sparse.iter().map(|&(slot, rate)| column[slot] * rate).sum()
            } else {
                dot(column, direction)
            };
            if factor != 0.0 && is_sparse {
                sparse.iter().for_each(|&(slot, rate)| column[slot] -= factor * rate);
            } else if factor != 0.0 {
                add_scaled(column, direction, -factor);
            }
            column[leaving] = factor;
            passes += 1 + (factor != 0.0) as usize;
            (factor, product)
        };
        let factors = self.inverse.iter_mut().map(update).collect();
        // A large inverse does not fit in the cache.
        let pass = 8 + (3 * sparse.len()).min(direction.len()) * (300 + direction.len()) / 1100;
        meter.charge(300 + (20 + direction.len() / 16) * direction.len() + passes * pass);
        factors
    }
}

/// Each reduced cost and each edge's length follows from the old one (Goldfarb and Reid). Returns the ticks that took.
#[inline(never)]
fn update_edges(columns: &mut [Column], factors: &[(f64, f64)], reduced_cost: f64, length: f64) -> usize {
    let mut ticks = 0;
    for column in columns {
        let (mut share, mut overlap) = (0.0, 0.0);
        for &(row, entry) in &column.entries {
            share += factors[row as usize].0 * entry;
            overlap += factors[row as usize].1 * entry;
        }
        column.reduced_cost -= reduced_cost * share;
        let (new, least) = (column.length + share * (share * length - 2.0 * overlap), 1.0 + share * share);
        if column.length > 0.0 {
            column.length = if new > least { new } else { least };
        }
        ticks += 8 + 2 * column.entries.len();
    }
    ticks
}

fn squared_length(direction: &[f64]) -> f64 {
    1.0 + dot(direction, direction)
}
