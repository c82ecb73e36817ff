//! Branch and bound over the items of a knapsack.

use super::items::{Fillings, Knapsack, pour};
use crate::algorithms::packing::model::{fits, occupy, times_within, vacate};
use crate::algorithms::packing::problem::Contents;

/// The recursion cannot pause, so it is cut short after this long.
const MOST_TICKS_AT_ONCE: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// The best contents, and some other good ones that start with different items.
    Best,
    All {
        most: usize,
    },
}

pub struct Branching<'a> {
    knapsack: &'a Knapsack<'a>,
    wanted: Wanted,
    /// Only contents worth more than this are of interest.
    floor: f64,
    highest: f64,
    sketches: Vec<u64>,
    /// For each item and dimension, the most value that it or a later item gets from one unit.
    yields: Vec<f64>,
    space: Vec<u64>,
    /// By item.
    taken: Vec<u32>,
    path: Vec<usize>,
    /// For each level of the recursion, the later items that still fit.
    candidates: Vec<usize>,
    leader: Option<Contents>,
    found: Vec<Contents>,
    ticks: usize,
    most_ticks: usize,
}

impl<'a> Branching<'a> {
    pub fn new(knapsack: &'a Knapsack, floor: f64, wanted: Wanted) -> Self {
        let Knapsack { model, items, capacity, .. } = knapsack;
        let mut yields = vec![0.0f64; (items.len() + 1) * capacity.len()];
        for (index, item) in items.iter().enumerate().rev() {
            for (at, &size) in (index * capacity.len()..).zip(model.size(item.shape)) {
                let own = if size == 0 { f64::MAX } else { item.value / size as f64 };
                yields[at] = own.max(yields[at + capacity.len()]);
            }
        }
        knapsack.meter.charge(300 + 4 * yields.len());
        Self {
            knapsack,
            wanted,
            floor,
            highest: floor,
            sketches: items.iter().map(|item| model.sketches[item.shape]).collect(),
            yields,
            space: capacity.to_vec(),
            taken: vec![0; items.len()],
            path: Vec::new(),
            candidates: (0..items.len()).collect(),
            leader: None,
            found: Vec::new(),
            ticks: 0,
            most_ticks: 0,
        }
    }

    pub async fn run(mut self, mut effort: usize) -> Fillings {
        let Knapsack { items, meter, volume, .. } = self.knapsack;
        let (floor, share) = (self.floor, (effort / 4).min(MOST_TICKS_AT_ONCE));
        if self.wanted == Wanted::Best && items.iter().any(|item| item.relaxed >= 3.0) {
            for spared in [0, 2] {
                self.most_ticks = share / 2;
                self.round_down(spared);
                meter.spend(std::mem::take(&mut self.ticks)).await;
            }
            self.found.extend(self.leader.take());
        }

        let mut unexplored = f64::MIN;
        for first in 0..items.len() {
            let ceiling = pour(items[first..].iter(), *volume);
            if ceiling <= self.floor {
                break;
            }
            if effort == 0 {
                unexplored = unexplored.max(ceiling);
                break;
            }
            self.most_ticks = share;
            self.branch(first, items.len(), 0.0, *volume);
            if self.ticks > self.most_ticks {
                unexplored = unexplored.max(ceiling);
                effort = if self.wanted == Wanted::Best { effort } else { 0 };
            }
            if self.wanted == Wanted::Best {
                self.found.extend(self.leader.take());
                self.floor = (floor + self.highest) / 2.0;
            }
            effort = effort.saturating_sub(self.ticks);
            meter.spend(20 + std::mem::take(&mut self.ticks)).await;
        }
        let is_exact = unexplored <= self.highest;
        Fillings { found: self.found, ceiling: self.highest.max(unexplored), is_exact }
    }

    /// Searches near the best fractional filling, which in a large bin the plain order would take too long to reach.
    fn round_down(&mut self, spared: u32) {
        let Knapsack { model, items, .. } = self.knapsack;
        let (mut value, mut volume) = (0.0, self.knapsack.volume);
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.relaxed >= (1 + spared) as f64) {
            let count = times_within(model.size(item.shape), &self.space, item.most.min(item.relaxed as u32 - spared));
            occupy(&mut self.space, model.size(item.shape), count);
            self.taken[index] = count;
            self.path.push(index);
            value += item.value * count as f64;
            volume -= item.volume * count as f64;
        }
        self.visit(0, items.len(), value, volume);
        self.space.copy_from_slice(self.knapsack.capacity);
        self.taken.fill(0);
        self.path.clear();
    }

    /// Tries every count of the candidate `at`, with the later ones up to `end`.
    fn branch(&mut self, at: usize, end: usize, value: f64, volume: f64) {
        let Knapsack { model, items, .. } = self.knapsack;
        let index = self.candidates[at];
        let (item, size) = (&items[index], model.size(items[index].shape));
        let mut count = times_within(size, &self.space, item.most - self.taken[index]);
        let next = if at + 1 < end { self.candidates[at + 1] } else { items.len() };
        let next_density = items.get(next).map_or(0.0, |next| next.density);
        self.ticks += 15 + 5 * size.len();
        occupy(&mut self.space, size, count);
        self.taken[index] += count;
        self.path.push(index);
        while count > 0 && self.ticks <= self.most_ticks {
            let (value, volume) = (value + item.value * count as f64, volume - item.volume * count as f64);
            if value + volume.max(0.0) * next_density <= self.floor {
                break;
            }
            let yields = self.yields[next * size.len()..].iter();
            if self
                .space
                .iter()
                .zip(yields)
                .all(|(&space, &most)| most == f64::MAX || value + space as f64 * most > self.floor)
            {
                self.visit(at + 1, end, value, volume);
            }
            self.ticks += 8 + 3 * size.len();
            vacate(&mut self.space, size, 1);
            self.taken[index] -= 1;
            count -= 1;
        }
        vacate(&mut self.space, size, count);
        self.taken[index] -= count;
        self.path.pop();
    }

    /// Extends the present contents with the candidates from `start` to `end`.
    fn visit(&mut self, start: usize, end: usize, value: f64, volume: f64) {
        let Knapsack { model, items, .. } = self.knapsack;
        let (own, sketch) = (self.candidates.len(), model.sketch(&self.space));
        for at in start..end {
            let index = self.candidates[at];
            if model.sketcher.may_fit(self.sketches[index], sketch) {
                self.candidates.push(index);
            }
        }
        let own_end = self.candidates.len();
        self.ticks += 20 + 2 * self.space.len() + (end - start) + 3 * (own_end - own);
        if value > self.floor {
            self.keep(value);
        }
        for at in own..own_end {
            let later = self.candidates[at..own_end].iter().map(|&index| &items[index]);
            self.ticks += 10;
            if self.ticks > self.most_ticks || value + pour(later, volume) <= self.floor {
                break;
            }
            self.branch(at, own_end, value, volume);
        }
        self.candidates.truncate(own);
    }

    fn keep(&mut self, value: f64) {
        let Knapsack { model, items, .. } = self.knapsack;
        if self.wanted != Wanted::Best {
            let sketch = model.sketch(&self.space);
            let can_add = |index: usize| {
                self.ticks += 2;
                model.sketcher.may_fit(self.sketches[index], sketch)
                    && self.taken[index] < items[index].most
                    && fits(model.size(items[index].shape), &self.space)
            };
            if (0..items.len()).rev().any(can_add) {
                return;
            }
        }
        let mut contents: Contents = self.path.iter().map(|&index| (items[index].shape, self.taken[index])).collect();
        contents.retain(|entry| entry.1 > 0);
        contents.sort_unstable();
        contents.dedup();
        self.ticks += 60 + 10 * contents.len();
        match self.wanted {
            Wanted::Best => (self.floor, self.highest, self.leader) = (value, self.highest.max(value), Some(contents)),
            Wanted::All { most } if self.found.len() < most => self.found.push(contents),
            Wanted::All { .. } => self.most_ticks = 0,
        }
    }
}
