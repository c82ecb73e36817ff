//! Finds places for a pool of containers, by trading them for less urgent ones in the bins.
//!
//! A shape starts as urgent as it is large, and grows more so while it waits in the pool. So the awkward ones end up
//! in bins, the easy ones circulate, and no local optimum lasts.

use fastrand::Rng;

use super::pairs::{self, Pair};
use crate::algorithms::packing::bin::Bin;
use crate::algorithms::packing::goal::Goal;
use crate::algorithms::packing::problem::{Contents, put, remove};

/// Pairs are formed among at most this many shapes.
const PAIRED_IN_POOL: usize = 8;
const PAIRED_IN_BIN: usize = 20;
/// How much of its added urgency a shape keeps over a hundred sweeps.
const MEMORY: f64 = 0.98;
const SWEEPS_PER_SPILL: u64 = 3;
/// A pool of more containers than this is too large to place by trades alone.
const CROWD: u64 = 24;
const SPILL_CANDIDATES: usize = 30;
const MOST_LOOKS_PER_BIN: usize = 500_000;

pub struct Board<'a> {
    goal: &'a Goal<'a>,
    worths: &'a [f64],
    bins: Vec<Bin>,
    /// For each bin, what could be taken out, with a sketch of the capacity there would then be.
    openings: Vec<Vec<(Pair, u64)>>,
    pub pool: Contents,
    /// What could leave the pool together, with a sketch of its size and its urgency, the most urgent first.
    offers: Vec<(Pair, u64, f64)>,
    /// By shape, and then a zero.
    urgencies: Vec<f64>,
    random: Rng,
}

impl<'a> Board<'a> {
    pub fn new(goal: &'a Goal, worths: &'a [f64], pool: Contents, random: Rng) -> Self {
        let urgencies = worths.iter().copied().chain([0.0]).collect();
        Self { goal, worths, bins: Vec::new(), openings: Vec::new(), pool, offers: Vec::new(), urgencies, random }
    }

    pub fn bins(&self) -> &[Bin] {
        &self.bins
    }

    pub fn add_bin(&mut self, kind: usize, contents: Contents) {
        self.bins.push(Bin::new(self.goal.model, kind, contents));
        self.openings.push(Vec::new());
        self.survey(self.bins.len() - 1);
        self.goal.meter.charge(200);
    }

    /// Its contents go to the pool. Returns its kind.
    pub fn remove_bin(&mut self, index: usize) -> usize {
        self.spill(index);
        self.openings.swap_remove(index);
        self.bins.swap_remove(index).kind
    }

    /// Tells whether the pool was emptied within `sweeps` of all the bins. Gives up if the goal improves meanwhile.
    /// A sweep in the pool adds up to `imstall_limit` times its worth to a shape's urgency.
    pub async fn drain(&mut self, sweeps: u64, imstall_limit: f64) -> bool {
        let (meter, value) = (self.goal.meter, self.goal.value());
        for index in (0..self.bins.len()).rev() {
            self.top_up(index);
            meter.spend(0).await;
        }
        let mean_worth = self.worths.iter().sum::<f64>() / self.worths.len() as f64;
        let (mut idle_sweeps, mut next_spill) = (0, SWEEPS_PER_SPILL);
        for sweep in 1..=sweeps {
            if self.pool.is_empty() || self.bins.is_empty() || self.goal.value() != value {
                break;
            }
            if sweep == next_spill {
                self.spill_a_loose_bin();
                // The bin takes back at most two containers a sweep.
                next_spill += SWEEPS_PER_SPILL.max(self.pooled().min(CROWD) * 2 / 3);
            }
            idle_sweeps = if self.sweep().await { 0 } else { idle_sweeps + 1u64 };
            for &(shape, _) in &self.pool {
                let worth = (3.0 * self.worths[shape] + mean_worth) / 4.0;
                self.urgencies[shape] += imstall_limit * worth * (1 + idle_sweeps) as f64 * self.random.f64();
            }
            if sweep % 100 == 0 {
                let shapes = self.urgencies.iter_mut().zip(self.worths);
                shapes.for_each(|(urgency, worth)| *urgency = worth + (*urgency - worth) * MEMORY);
            }
            meter.spend(30 + 3 * self.pool.len() + self.worths.len() / 64).await;
        }
        self.pool.is_empty()
    }

    fn pooled(&self) -> u64 {
        self.pool.iter().map(|entry| entry.1 as u64).sum()
    }

    fn top_up(&mut self, index: usize) {
        let mut is_changed = false;
        self.goal.meter.charge(10 + 15 * self.pool.len());
        self.pool.retain_mut(|(shape, count)| {
            let placed = self.bins[index].fill(self.goal.model, *shape, *count);
            is_changed |= placed > 0;
            *count -= placed;
            *count > 0
        });
        if is_changed {
            self.survey(index);
        }
    }

    /// A bin with much capacity to spare is where the waste is, and no single trade may be able to mend it.
    fn spill_a_loose_bin(&mut self) {
        let candidates = (0..SPILL_CANDIDATES).map(|_| self.random.u32(..self.bins.len() as u32) as usize);
        let loosest = candidates.max_by_key(|&index| self.goal.model.bulk(&self.bins[index].space).to_bits());
        self.goal.meter.charge(SPILL_CANDIDATES * (5 + self.goal.model.dimensions));
        if let Some(index) = loosest {
            self.spill(index);
            self.survey(index);
        }
    }

    fn spill(&mut self, index: usize) {
        while let Some(&(shape, count)) = self.bins[index].contents.last() {
            self.bins[index].evict(self.goal.model, shape, count);
            put(&mut self.pool, shape, count);
            self.goal.meter.charge(40 + self.pool.len() / 8);
        }
    }

    /// Makes the best trade in each bin, and tells whether there was any.
    async fn sweep(&mut self) -> bool {
        let start = self.random.u32(..self.bins.len() as u32) as usize;
        let mut unvisited = (start..self.bins.len()).chain(0..start).peekable();
        let mut has_traded = false;
        self.list_offers();
        while unvisited.peek().is_some() && !self.pool.is_empty() {
            let mut ticks = 0;
            for index in unvisited.by_ref() {
                if let Some((entering, leaving)) = self.best_trade(index, &mut ticks) {
                    self.trade(index, entering, leaving);
                    has_traded = true;
                    break;
                }
                if ticks > 20_000 {
                    break;
                }
            }
            self.goal.meter.spend(ticks).await;
        }
        has_traded
    }

    /// An even trade will do.
    #[inline(never)]
    fn best_trade(&self, index: usize, ticks: &mut usize) -> Option<(Pair, Pair)> {
        let model = self.goal.model;
        let (mut best, mut best_gain) = (None, -f64::MIN_POSITIVE);
        let mut looks = 0;
        for &(leaving, space) in &self.openings[index] {
            let loss = leaving.urgency(&self.urgencies);
            for &(entering, size, urgency) in &self.offers {
                if urgency - loss <= best_gain {
                    break;
                }
                looks += 1;
                if model.sketcher.may_fit(size, space) && entering != leaving {
                    looks += 20 + 3 * model.dimensions;
                    if entering.can_replace(model, &self.bins[index], leaving) {
                        (best, best_gain) = (Some((entering, leaving)), urgency - loss);
                    }
                }
            }
            if looks > MOST_LOOKS_PER_BIN {
                break;
            }
        }
        *ticks += 8 + 6 * self.openings[index].len() + looks * 3 / 2;
        best
    }

    fn trade(&mut self, index: usize, entering: Pair, leaving: Pair) {
        let (model, bin) = (self.goal.model, &mut self.bins[index]);
        for shape in leaving.members(model) {
            bin.evict(model, shape, 1);
            put(&mut self.pool, shape, 1);
        }
        for shape in entering.members(model) {
            remove(&mut self.pool, shape, bin.fill(model, shape, 1));
        }
        self.goal.meter.charge(150);
        if self.pooled() > CROWD {
            self.top_up(index);
        }
        self.survey(index);
        self.list_offers();
    }

    fn survey(&mut self, index: usize) {
        let (model, bin, openings) = (self.goal.model, &self.bins[index], &mut self.openings[index]);
        openings.clear();
        openings.push((Pair::empty(model), model.sketch(&bin.space)));
        self.goal.meter.charge(pairs::list(
            model,
            &bin.contents,
            &bin.space,
            PAIRED_IN_BIN,
            &mut self.random,
            openings,
        ));
    }

    fn list_offers(&mut self) {
        let (model, mut listed) = (self.goal.model, Vec::with_capacity(self.pool.len() + PAIRED_IN_POOL.pow(2) / 2));
        let ticks =
            pairs::list(model, &self.pool, &vec![0; model.dimensions], PAIRED_IN_POOL, &mut self.random, &mut listed);
        self.offers.clear();
        self.offers.extend(listed.into_iter().map(|(pair, sketch)| (pair, sketch, pair.urgency(&self.urgencies))));
        self.offers.sort_unstable_by(|a, b| b.2.total_cmp(&a.2));
        self.goal.meter.charge(60 + ticks + 15 * self.offers.len());
    }
}
