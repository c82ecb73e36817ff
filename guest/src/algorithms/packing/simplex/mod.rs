//! A revised primal simplex for covering programs: the least `cost · x` with `A x >= demands` and `x >= 0`.
//!
//! Columns and rows can be added, and demands changed, without losing the basis. Whatever a change leaves wrong in the
//! basis becomes an artificial column at a high cost, which ordinary pivots then drive out. No bound relies on the
//! accuracy of anything here.

mod pivoting;
mod vectors;

use vectors::{add_scaled, dot};

use super::meter::Meter;

/// The cost of an artificial column. Real ones cost at most 1.
const PENALTY: f64 = 1e3;
pub const COST_TOLERANCE: f64 = 1e-10;
/// Each demand is eased by a different amount of about this size, since ties would stall the method.
const EASING: f64 = 1e-7;

pub type Entries = Vec<(u32, f64)>;

struct Column {
    cost: f64,
    entries: Entries,
    reduced_cost: f64,
    /// The squared length of its edge, or 0 until that is needed.
    length: f64,
    is_basic: bool,
}

#[derive(Default)]
pub struct Simplex {
    columns: Vec<Column>,
    demands: Vec<f64>,
    /// Each row's surplus column.
    surpluses: Vec<usize>,
    /// An artificial column is `None`.
    basis: Vec<Option<usize>>,
    levels: Vec<f64>,
    /// The inverse of the basis, by column.
    inverse: Vec<Vec<f64>>,
    duals: Vec<f64>,
}

impl Simplex {
    pub fn rows(&self) -> usize {
        self.demands.len()
    }

    pub fn duals(&self) -> &[f64] {
        &self.duals
    }

    pub fn cost(&self) -> f64 {
        self.basis.iter().zip(&self.levels).map(|(&basic, level)| self.cost_of(basic) * level).sum()
    }

    /// The columns in the basis, and how much of each is used.
    pub fn solution(&self) -> impl Iterator<Item = (usize, f64)> {
        self.basis.iter().zip(&self.levels).filter_map(|(&basic, &level)| Some((basic?, level)))
    }

    /// Adds a row in which no column has an entry yet.
    pub fn add_row(&mut self, demand: f64) -> usize {
        let row = self.rows();
        self.inverse.iter_mut().for_each(|column| column.push(0.0));
        self.inverse.push(vec![0.0; row + 1]);
        self.inverse[row][row] = -1.0;
        let surplus = self.add_column(0.0, vec![(row as u32, -1.0)]);
        self.surpluses.push(surplus);
        self.basis.push(None);
        self.seat(row, Some(surplus));
        self.levels.push(0.0);
        self.duals.push(0.0);
        self.demands.push(0.0);
        self.set_demand(row, demand);
        row
    }

    pub fn set_demand(&mut self, row: usize, demand: f64) {
        self.demands[row] = demand - EASING * (1.0 + (row as f64 * std::f64::consts::SQRT_2).fract());
    }

    pub fn add_column(&mut self, cost: f64, entries: Entries) -> usize {
        self.columns.push(Column { cost, entries, reduced_cost: 0.0, length: 0.0, is_basic: false });
        self.columns.len() - 1
    }

    pub fn replace_column(&mut self, column: usize, entries: Entries) {
        if self.columns[column].is_basic {
            let slot = self.basis.iter().position(|&basic| basic == Some(column));
            slot.into_iter().for_each(|slot| self.seat(slot, None));
        }
        self.columns[column].entries = entries;
        self.columns[column].length = 0.0;
    }

    pub fn entries(&self, column: usize) -> &[(u32, f64)] {
        &self.columns[column].entries
    }

    pub async fn optimise(&mut self, meter: &Meter) {
        // The limit ends any cycle that rounding errors may cause.
        for _ in 0..20 {
            self.refresh(meter);
            if !self.solution().all(|(column, _)| self.reduced_cost(column).abs() < 1e-6) {
                self.restart();
                self.refresh(meter);
            }
            for _ in 0..100 + 2 * self.rows() {
                meter.spend(0).await;
                let Some(entering) = self.choose_entering(meter) else { return };
                if !self.pivot(entering, meter) {
                    self.restart();
                    break;
                }
            }
        }
        self.refresh(meter);
    }

    fn cost_of(&self, basic: Option<usize>) -> f64 {
        basic.map_or(PENALTY, |column| self.columns[column].cost)
    }

    fn reduced_cost(&self, column: usize) -> f64 {
        let Column { cost, entries, .. } = &self.columns[column];
        entries.iter().fold(*cost, |cost, &(row, entry)| cost - self.duals[row as usize] * entry)
    }

    fn seat(&mut self, slot: usize, entering: Option<usize>) {
        let leaving = std::mem::replace(&mut self.basis[slot], entering);
        leaving.into_iter().for_each(|column| self.columns[column].is_basic = false);
        entering.into_iter().for_each(|column| self.columns[column].is_basic = true);
    }

    /// Sheds the rounding errors of the inverse, by going back to the basis of surpluses.
    fn restart(&mut self) {
        (0..self.rows()).for_each(|slot| self.seat(slot, None));
        self.columns.iter_mut().for_each(|column| column.length = 0.0);
        for row in 0..self.rows() {
            self.seat(row, Some(self.surpluses[row]));
            self.inverse[row].fill(0.0);
            self.inverse[row][row] = -1.0;
        }
    }

    /// Works out the levels and the duals afresh.
    fn refresh(&mut self, meter: &Meter) {
        self.levels.fill(0.0);
        for (column, demand) in self.inverse.iter().zip(&self.demands) {
            add_scaled(&mut self.levels, column, *demand);
        }
        for slot in 0..self.rows() {
            if self.levels[slot] < -EASING / 100.0 {
                self.levels[slot] = -self.levels[slot];
                self.inverse.iter_mut().for_each(|column| column[slot] = -column[slot]);
                self.seat(slot, None);
            }
        }
        let costs: Vec<f64> = self.basis.iter().map(|&basic| self.cost_of(basic)).collect();
        for (dual, column) in self.duals.iter_mut().zip(&self.inverse) {
            *dual = dot(column, &costs);
        }
        (0..self.columns.len()).for_each(|column| self.columns[column].reduced_cost = self.reduced_cost(column));
        meter.charge(100 + self.rows() * (30 + self.rows()) + 20 * self.columns.len());
    }
}
