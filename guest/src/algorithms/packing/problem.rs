//! What the packer is asked, and what it answers.

pub use crate::model::Objective;

/// Identical containers.
#[derive(Clone, Debug)]
pub struct Shape {
    pub size: Vec<u64>,
    pub count: u32,
    pub rule: usize,
}

/// A kind of bin: an instance type to launch, or a class of existing instances with equal free capacity.
#[derive(Clone, Debug)]
pub struct Kind {
    /// As long as every size. `u64::MAX` leaves a dimension unlimited.
    pub capacity: Vec<u64>,
    /// Millionths an hour. Ignored unless `is_new`.
    pub price: u64,
    /// The most copies, or `u32::MAX` for any number.
    pub stock: u32,
    /// Existing capacity is free, and counts for nothing in either objective or in `most_new`.
    pub is_new: bool,
    /// By `Shape::rule`, the most containers of one such shape in one bin.
    pub allowances: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub shapes: Vec<Shape>,
    pub kinds: Vec<Kind>,
    pub objective: Objective,
    /// The most new bins in all, or `u32::MAX` for any number.
    pub most_new: u32,
}

/// Bins of one kind with the same contents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub kind: usize,
    pub copies: u32,
    pub contents: Contents,
}

/// Shapes, and how many of each are in one bin.
pub type Contents = Vec<(usize, u32)>;

/// Adds to `contents`, which stay in order of shape.
pub fn put(contents: &mut Contents, shape: usize, count: u32) {
    match contents.binary_search_by_key(&shape, |entry| entry.0) {
        Ok(at) => contents[at].1 += count,
        Err(at) => contents.insert(at, (shape, count)),
    }
}

pub fn remove(contents: &mut Contents, shape: usize, count: u32) {
    if let Ok(at) = contents.binary_search_by_key(&shape, |entry| entry.0) {
        contents[at].1 -= count;
        if contents[at].1 == 0 {
            contents.remove(at);
        }
    }
}

/// `contents`, less whatever exceeds `counts`.
pub fn clipped(contents: &[(usize, u32)], counts: &[u32]) -> Contents {
    contents.iter().map(|&(shape, each)| (shape, each.min(counts[shape]))).filter(|entry| entry.1 > 0).collect()
}

pub fn worth_of(contents: &[(usize, u32)], values: &[f64]) -> f64 {
    contents.iter().map(|&(shape, each)| values[shape] * each as f64).sum()
}
