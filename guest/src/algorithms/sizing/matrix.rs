//! The little linear algebra that the model needs.

use std::ops::{Index, IndexMut};

/// Square.
#[derive(Clone)]
pub struct Matrix {
    side: usize,
    cells: Vec<f64>,
}

pub fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

pub fn add_scaled(sum: &mut [f64], scale: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += scale * term);
}

impl Matrix {
    pub fn zero(side: usize) -> Self {
        Self { side, cells: vec![0.0; side * side] }
    }

    pub fn from_fn(side: usize, cell: impl Fn(usize, usize) -> f64) -> Self {
        Self { side, cells: (0..side * side).map(|at| cell(at / side, at % side)).collect() }
    }

    pub fn side(&self) -> usize {
        self.side
    }

    /// These rows, and the same columns.
    pub fn part(&self, places: &[usize]) -> Self {
        Self::from_fn(places.len(), |row, column| self[places[row]][places[column]])
    }

    pub fn add_part(&mut self, places: &[usize], part: &Self) {
        for (row, place) in places.iter().enumerate() {
            places.iter().zip(&part[row]).for_each(|(column, cell)| self[*place][*column] += cell);
        }
    }

    pub fn add(&mut self, scale: f64, term: &Self) {
        add_scaled(&mut self.cells, scale, &term.cells);
    }

    pub fn add_outer(&mut self, scale: f64, vector: &[f64]) {
        (0..self.side).for_each(|row| add_scaled(&mut self[row], scale * vector[row], vector));
    }

    pub fn scaled(mut self, scale: f64) -> Self {
        self.cells.iter_mut().for_each(|cell| *cell *= scale);
        self
    }

    /// The sum of the products of their cells.
    pub fn inner(&self, other: &Self) -> f64 {
        dot(&self.cells, &other.cells)
    }

    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.side).map(|row| dot(&self[row], vector)).collect()
    }

    /// The sum of some rows, each times its weight.
    pub fn combine(&self, rows: &[usize], weights: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.side];
        rows.iter().zip(weights).for_each(|(row, weight)| add_scaled(&mut sum, *weight, &self[*row]));
        sum
    }

    pub fn times(&self, other: &Self) -> Self {
        let all: Vec<_> = (0..self.side).collect();
        Self { side: self.side, cells: all.iter().flat_map(|row| other.combine(&all, &self[*row])).collect() }
    }

    /// For a covariance: takes out what observing one variable would explain. Returns by how much each variable moves
    /// for each standard deviation of that one.
    pub fn observe(&mut self, place: usize) -> Vec<f64> {
        let shift = self.shift(place);
        self.add_outer(-1.0, &shift);
        shift
    }

    /// What `observe` would return.
    pub fn shift(&self, place: usize) -> Vec<f64> {
        let deviation = self.pivot(place).sqrt();
        self[place].iter().map(|cell| cell / deviation).collect()
    }

    /// Gauss-Jordan elimination. The matrix must be positive definite, and so needs no exchange of rows.
    pub fn inverse(mut self) -> Self {
        for place in 0..self.side {
            let pivot = self.pivot(place);
            self[place][place] = 1.0;
            let leading: Vec<_> = self[place].iter().map(|cell| cell / pivot).collect();
            for row in 0..self.side {
                let factor = std::mem::take(&mut self[row][place]);
                add_scaled(&mut self[row], -factor, &leading);
            }
            self[place].copy_from_slice(&leading);
        }
        self
    }

    /// Rounding must not make it zero or negative.
    fn pivot(&self, place: usize) -> f64 {
        self[place][place].max(1e-10)
    }
}

impl Index<usize> for Matrix {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.cells[row * self.side..][..self.side]
    }
}

impl IndexMut<usize> for Matrix {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.cells[row * self.side..][..self.side]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covariance() -> Matrix {
        Matrix::from_fn(5, |row, column| 1.0 + row.min(column) as f64)
    }

    #[test]
    fn a_matrix_times_its_inverse_is_the_identity() {
        let mut error = covariance().times(&covariance().inverse());
        error.add(-1.0, &Matrix::from_fn(5, |row, column| f64::from(row == column)));
        assert!(error.inner(&error) < 1e-20);
    }

    #[test]
    fn observing_a_step_of_a_random_walk_restarts_it() {
        let mut left = covariance();
        left.observe(3);
        assert_eq!([left[3][3], left[4][4], left[0][4], left[0][0]], [0.0, 1.0, 0.0, 0.75]);
    }
}
