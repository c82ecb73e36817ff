//! The whole-number combinations of some vectors, and the classes into which they divide all others.

pub const MOST_DIMENSIONS: usize = 8;

pub type Vector = [i64; MOST_DIMENSIONS];

/// A basis in Hermite normal form: row `i` is all zeros, or starts with a positive entry at `i`.
#[derive(Clone, Default)]
pub struct Lattice {
    rows: [Vector; MOST_DIMENSIONS],
}

impl Lattice {
    /// `None` if the numbers grow too large.
    pub fn with(&self, mut vector: Vector) -> Option<Self> {
        let mut rows = self.rows;
        for (at, row) in rows.iter_mut().enumerate() {
            while vector[at] != 0 {
                reduce(row, &vector, at)?;
                std::mem::swap(row, &mut vector);
            }
            if row[at] < 0 {
                row.iter_mut().for_each(|entry| *entry = -*entry);
            }
        }
        for at in 0..MOST_DIMENSIONS {
            let (above, below) = rows.split_at_mut(at);
            if below[0][at] > 1 || above.iter().any(|row| row[at] != 0) {
                above.iter_mut().try_for_each(|row| reduce(row, &below[0], at))?;
            }
        }
        Some(Self { rows })
    }

    pub fn rank(&self) -> usize {
        self.pivots().filter(|&pivot| pivot > 0).count()
    }

    /// How many classes there are, or 0 if there is no end to them.
    pub fn classes(&self) -> u64 {
        self.pivots().fold(1, |classes, pivot| classes.saturating_mul(pivot as u64))
    }

    /// Numbers the class of `vector`, which becomes its smallest member. The classes must be few.
    pub fn classify(&self, vector: &mut Vector) -> usize {
        let mut class = 0;
        for (at, row) in self.rows.iter().enumerate() {
            if !(0..row[at]).contains(&vector[at]) {
                let times = vector[at].div_euclid(row[at]);
                vector.iter_mut().zip(row).for_each(|(entry, step)| *entry -= times * step);
            }
            class = class * row[at] + vector[at];
        }
        class as usize
    }

    pub fn member(&self, class: usize) -> Vector {
        let (mut vector, mut class) = (Vector::default(), class as i64);
        for (at, row) in self.rows.iter().enumerate().rev().filter(|(at, row)| row[*at] > 1) {
            (vector[at], class) = (class % row[at], class / row[at]);
        }
        vector
    }

    fn pivots(&self) -> impl Iterator<Item = i64> {
        self.rows.iter().enumerate().map(|(at, row)| row[at])
    }
}

/// Subtracts `step` from `vector` until what is left of its entry `at` is a remainder.
fn reduce(vector: &mut Vector, step: &Vector, at: usize) -> Option<()> {
    let times = vector[at].checked_div_euclid(step[at]).unwrap_or(0);
    for (entry, step) in vector.iter_mut().zip(step) {
        *entry = entry.checked_sub(times.checked_mul(*step)?).filter(|&entry| entry > i64::MIN)?;
    }
    Some(())
}
