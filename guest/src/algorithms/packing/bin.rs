//! One bin that is being filled.

use super::model::{Model, occupy, times_within, vacate};
use super::problem::{Contents, put, remove};

pub struct Bin {
    pub kind: usize,
    pub contents: Contents,
    pub space: Vec<u64>,
}

impl Bin {
    pub fn new(model: &Model, kind: usize, contents: Contents) -> Self {
        let mut space = model.capacity(kind).to_vec();
        contents.iter().for_each(|&(shape, each)| occupy(&mut space, model.size(shape), each));
        Self { kind, contents, space }
    }

    pub fn count(&self, shape: usize) -> u32 {
        self.contents.binary_search_by_key(&shape, |entry| entry.0).map_or(0, |at| self.contents[at].1)
    }

    /// Puts in as many as fit, up to `most`, and says how many that was.
    pub fn fill(&mut self, model: &Model, shape: usize, most: u32) -> u32 {
        let allowed = model.allowance(self.kind, shape).saturating_sub(self.count(shape));
        let count = times_within(model.size(shape), &self.space, most.min(allowed));
        if count > 0 {
            occupy(&mut self.space, model.size(shape), count);
            put(&mut self.contents, shape, count);
        }
        count
    }

    pub fn evict(&mut self, model: &Model, shape: usize, count: u32) {
        vacate(&mut self.space, model.size(shape), count);
        remove(&mut self.contents, shape, count);
    }
}
