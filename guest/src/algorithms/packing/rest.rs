//! What remains of a problem once some bins have been settled.

use super::model::Model;
use super::problem::Pattern;

#[derive(Clone)]
pub struct Rest {
    /// By shape.
    pub counts: Vec<u32>,
    /// By kind.
    pub stock: Vec<u32>,
    pub most_new: u32,
}

impl Rest {
    pub fn whole(model: &Model, most_new: u32) -> Self {
        Self {
            counts: model.groups.iter().map(|group| group.count).collect(),
            stock: model.problem.kinds.iter().map(|kind| kind.stock).collect(),
            most_new,
        }
    }

    pub fn containers(&self) -> u64 {
        self.counts.iter().map(|&count| count as u64).sum()
    }

    pub fn is_placed(&self) -> bool {
        self.counts.iter().all(|&count| count == 0)
    }

    /// How many more bins of `kind` may be opened.
    pub fn available(&self, model: &Model, kind: usize) -> u32 {
        if model.kind(kind).is_new { self.stock[kind].min(self.most_new) } else { self.stock[kind] }
    }

    /// How many bins can be given exactly these contents.
    pub fn most_copies(&self, model: &Model, kind: usize, contents: &[(usize, u32)]) -> u32 {
        let copies = contents.iter().map(|&(shape, each)| self.counts[shape] / each).min();
        copies.unwrap_or(0).min(self.available(model, kind))
    }

    pub fn take(&mut self, model: &Model, pattern: &Pattern) {
        pattern.contents.iter().for_each(|&(shape, each)| self.counts[shape] -= each * pattern.copies);
        self.stock[pattern.kind] -= pattern.copies;
        self.most_new -= if model.kind(pattern.kind).is_new { pattern.copies } else { 0 };
    }

    pub fn give_back(&mut self, model: &Model, pattern: &Pattern) {
        pattern.contents.iter().for_each(|&(shape, each)| self.counts[shape] += each * pattern.copies);
        self.stock[pattern.kind] += pattern.copies;
        self.most_new += if model.kind(pattern.kind).is_new { pattern.copies } else { 0 };
    }
}
