//! The quick, greedy way to fill a simulation.

use std::cmp::Reverse;

use super::bin::{Bin, Origin};
use super::overlay::{Change, Simulation};
use crate::model::{Ask, Obstacle};
use crate::scheduler::catalog::Catalog;
use crate::scheduler::rank::Rank;
use crate::scheduler::scan::Pass;
use crate::scheduler::{filter, rank};
use crate::state::{Free, Tier, first_of};

/// About this many classes or offerings can be looked at in one step.
const LOOKS_PER_STEP: usize = 16;

/// How far `place` got.
#[derive(Default)]
pub struct Placed {
    pub steps: usize,
    /// How many found no capacity on instances that exist.
    pub overflow: u32,
    /// How many found none at all, and why.
    pub left: u32,
    pub obstacle: Option<Obstacle>,
}

/// Pods of one demand, on their way into a simulation.
struct Batch<'a> {
    catalog: &'a Catalog<'a>,
    demand: usize,
    ask: &'a Ask,
    left: u32,
    steps: usize,
}

impl Batch<'_> {
    /// As far as a new instance's ports and devices go, taking what it holds already to be like these pods. Any pods
    /// too many show when they are about to start.
    fn most_on(&self, free: &Free) -> u32 {
        if free.tier != Tier::Simulated {
            return u32::MAX;
        }
        let (offering, ask) = (&self.catalog.offerings[free.offering], self.ask);
        let (most, by_sum) = (filter::most_on(&ask.constraints, offering), offering.allocatable.count_of(&ask.size));
        if most < by_sum { most.saturating_sub(by_sum - free.soon.count_of(&ask.size)) } else { most }
    }
}

impl Simulation {
    /// Places as many as it can of `count` pods.
    pub fn place(&mut self, catalog: &Catalog, demand: usize, ask: &Ask, count: u32) -> Placed {
        let mut batch = Batch { catalog, demand, ask, left: count, steps: 1 };
        Pass::EXISTING.into_iter().for_each(|pass| self.fill_free(&mut batch, pass, 0));
        let overflow = batch.left;
        let mut obstacle = None;
        if overflow > 0 {
            // An instance that is only simulated is no reason to give up a preference.
            let best = rank::best_preference_among(catalog, ask, |offering| self.left_of(catalog, offering) > 0);
            self.fill_free(&mut batch, Pass::SIMULATED, best);
            while batch.left > 0 && obstacle.is_none() {
                obstacle = self.add_instances(&mut batch).err();
            }
            self.fill_free(&mut batch, Pass::SIMULATED, 0);
        }
        Placed { steps: batch.steps, overflow, left: batch.left, obstacle: obstacle.filter(|_| batch.left > 0) }
    }

    /// Takes in a bin that was filled elsewhere.
    pub fn adopt<'a>(&mut self, catalog: &Catalog, bin: Bin, ask_of: impl Fn(usize) -> &'a Ask) {
        let free = bin
            .contents
            .iter()
            .fold(bin.origin.free(catalog), |free, (demand, each)| free.without(ask_of(*demand), *each));
        self.push(free, bin);
    }

    /// The bins that got something. Each new one shrinks to the cheapest offering that suits its contents as well.
    pub fn downsized<'a>(&self, catalog: &Catalog, ask_of: impl Fn(usize) -> &'a Ask) -> Vec<Bin> {
        let mut opened = self.opened.clone();
        let mut bins: Vec<Bin> = self.filled().cloned().collect();
        for bin in &mut bins {
            let Some(chosen) = bin.offering() else { continue };
            *opened.entry(chosen).or_default() -= bin.copies;
            let suits = |index: &usize| {
                let offering = &catalog.offerings[*index];
                let left = || self.stock_of(catalog, *index).saturating_sub(opened.get(index).copied().unwrap_or(0));
                bin.suits(offering, &catalog.offerings[chosen], &ask_of) && left() >= bin.copies
            };
            let cost = |index: &usize| (catalog.offerings[*index].weight, &catalog.offerings[*index].allocatable);
            let cheaper = (0..catalog.offerings.len()).filter(|index| cost(index) < cost(&chosen));
            let cheapest = cheaper.filter(suits).min_by_key(cost).unwrap_or(chosen);
            *opened.entry(cheapest).or_default() += bin.copies;
            bin.origin = Origin::New(cheapest);
        }
        bins
    }

    fn fill_free(&mut self, batch: &mut Batch, pass: Pass, least_preference: usize) {
        while batch.left > 0 {
            let ranked = self.ranked(batch, pass, least_preference);
            let Some(emptiest) = ranked.first().map(|(rank, _)| rank.crowd) else { return };
            // A group that spreads gets one on each of these, and then they are ranked again.
            for (_, free) in ranked.iter().take_while(|(rank, _)| rank.crowd == emptiest) {
                if batch.left == 0 {
                    return;
                }
                self.import(free);
                let each = if batch.ask.constraints.placement.spread { 1 } else { pass.count_in(free, batch.ask) };
                self.fill_bins(batch, free, each.min(batch.most_on(free)));
            }
        }
    }

    fn ranked(&self, batch: &mut Batch, pass: Pass, least_preference: usize) -> Vec<(Rank, Free)> {
        let Batch { catalog, ask, .. } = *batch;
        let most = rank::candidates_for(ask, batch.left);
        let simulated = pass.scan(&self.bins, catalog.offerings, ask).flat_map(|bins| bins.take(most));
        let simulated = simulated.filter_map(|(free, bins)| Some((free, bins.last()?.outlook())));
        let untouched = pass
            .scan(&self.classes, catalog.offerings, ask)
            .flat_map(|classes| classes.filter(|(free, _)| !self.imported.contains(free)).take(most))
            .map(|(free, class)| (free, first_of(class).1));
        let is_preferred =
            |free: &Free| rank::preference(&ask.constraints, &catalog.offerings[free.offering]) >= least_preference;
        let candidates = simulated.chain(untouched).filter(|(free, _)| is_preferred(free) && batch.most_on(free) > 0);
        let mut ranked: Vec<_> =
            candidates.map(|(free, outlook)| (Rank::best_fit(free, outlook, ask, catalog), free)).collect();
        batch.steps += ranked.len() + (self.bins.len() + self.classes.len()) / LOOKS_PER_STEP;
        ranked.sort();
        ranked.into_iter().take(batch.left as usize).map(|(rank, free)| (rank, free.clone())).collect()
    }

    /// Puts up to `each` pods on every bin that has this capacity.
    fn fill_bins(&mut self, batch: &mut Batch, free: &Free, each: u32) {
        while batch.left > 0
            && let Some(bin) = self.pop(free)
        {
            let each = each.min(batch.left);
            let copies = bin.copies.min(batch.left / each);
            let mut filled = Bin { copies, ..bin.clone() };
            filled.add(batch.demand, batch.ask, each);
            if bin.copies > copies {
                self.push(free.clone(), Bin { copies: bin.copies - copies, ..bin });
            }
            self.push(free.without(batch.ask, each), filled);
            batch.left -= copies * each;
            batch.steps += 1;
        }
    }

    /// Opens the offering that holds the most, since `downsized` gives back what stays unused.
    fn add_instances(&mut self, batch: &mut Batch) -> Result<(), Obstacle> {
        let Batch { catalog, ask, .. } = *batch;
        let headroom = u32::try_from(catalog.headroom.saturating_sub(self.new_instances())).unwrap_or(u32::MAX);
        let mut candidates = catalog.holding(ask).filter(|(index, _)| self.left_of(catalog, *index) > 0).peekable();
        if candidates.peek().is_none() {
            return Err(if catalog.holding(ask).next().is_some() {
                Obstacle::Unavailable
            } else {
                Obstacle::Unsuitable
            });
        }
        if headroom == 0 {
            return Err(Obstacle::MaxInstances);
        }
        batch.steps += catalog.offerings.len() / LOOKS_PER_STEP;
        let merit = |(index, each): &(usize, u32)| {
            let offering = &catalog.offerings[*index];
            // A preference must not be what keeps the pods from fitting.
            let most = if offering.pool_rank > 0 { self.left_of(catalog, *index) } else { u32::MAX };
            let fits = batch.left.div_ceil(*each).min(most) <= headroom;
            (
                fits.then(|| rank::preference(&ask.constraints, offering)),
                offering.pool_rank,
                *each,
                &offering.allocatable,
                Reverse((offering.weight, *index)),
            )
        };
        let (offering, each) = candidates.max_by_key(merit).ok_or(Obstacle::Unavailable)?;
        let copies = batch.left.div_ceil(each).min(self.left_of(catalog, offering)).min(headroom);
        *self.opened.entry(offering).or_default() += copies;
        self.changes.push(Change::Opened { offering, copies });
        let free = Origin::New(offering).free(catalog);
        self.push(free.clone(), Bin::empty(Origin::New(offering), copies));
        self.fill_bins(batch, &free, each);
        Ok(())
    }
}
