//! The quick, greedy way to fill a draft.

use std::cmp::Reverse;

use super::{Bin, Change, Draft, Origin};
use crate::constraints::Want;
use crate::ledger::{Market, Obstacle, Rank, Room, Search, Tier, candidates_for, first_of};

/// About this many classes or offerings can be looked at in one step.
const LOOKS_PER_STEP: usize = 16;

/// How far `place` got.
#[derive(Default)]
pub struct Placed {
    pub steps: usize,
    /// How many found no room on instances that exist.
    pub overflow: u32,
    /// How many found none at all, and why.
    pub left: u32,
    pub obstacle: Option<Obstacle>,
}

/// Pods of one demand, on their way into a draft.
struct Batch<'a> {
    market: &'a Market<'a>,
    demand: usize,
    want: &'a Want,
    left: u32,
    steps: usize,
}

impl Batch<'_> {
    /// As far as a new instance's ports and devices go, taking what it holds already to be like these pods. Any pods
    /// too many show when they are reserved.
    fn most_on(&self, room: &Room) -> u32 {
        if room.tier != Tier::Drafted {
            return u32::MAX;
        }
        let (offering, want) = (&self.market.offerings[room.offering], self.want);
        let (most, by_sum) = (want.rule.most_on(offering), offering.room.count_of(&want.size));
        if most < by_sum { most.saturating_sub(by_sum - room.soon.count_of(&want.size)) } else { most }
    }
}

impl Draft {
    /// Places as many as it can of `count` pods.
    pub fn place(&mut self, market: &Market, demand: usize, want: &Want, count: u32) -> Placed {
        let mut batch = Batch { market, demand, want, left: count, steps: 1 };
        Search::EXISTING.into_iter().for_each(|search| self.fill_room(&mut batch, search, 0));
        let overflow = batch.left;
        let mut obstacle = None;
        if overflow > 0 {
            // An instance that is only drafted is no reason to give up a preference.
            self.fill_room(&mut batch, Search::DRAFTED, market.best_preference(want));
            while batch.left > 0 && obstacle.is_none() {
                obstacle = self.add_instances(&mut batch).err();
            }
            self.fill_room(&mut batch, Search::DRAFTED, 0);
        }
        Placed { steps: batch.steps, overflow, left: batch.left, obstacle: obstacle.filter(|_| batch.left > 0) }
    }

    /// Takes in a bin that was filled elsewhere.
    pub fn adopt<'a>(&mut self, market: &Market, bin: Bin, want_of: impl Fn(usize) -> &'a Want) {
        let room = bin
            .contents
            .iter()
            .fold(bin.origin.room(market), |room, (demand, each)| room.without(want_of(*demand), *each));
        self.push(room, bin);
    }

    /// The bins that got something. Each new one shrinks to the cheapest offering that suits its contents as well.
    pub fn downsized<'a>(&self, market: &Market, want_of: impl Fn(usize) -> &'a Want) -> Vec<Bin> {
        let mut opened = self.opened.clone();
        let mut bins: Vec<Bin> = self.filled().cloned().collect();
        for bin in &mut bins {
            let Some(chosen) = bin.offering() else { continue };
            *opened.entry(chosen).or_default() -= bin.copies;
            let suits = |index: &usize| {
                let offering = &market.offerings[*index];
                let left = || self.stock_of(market, *index).saturating_sub(opened.get(index).copied().unwrap_or(0));
                let suits_demand = |(demand, each): &(usize, u32)| {
                    let rule = &want_of(*demand).rule;
                    rule.accepts(offering)
                        && rule.most_on(offering) >= *each
                        && rule.preference(offering) >= rule.preference(&market.offerings[chosen])
                };
                offering.room.fits(&bin.load) && bin.contents.iter().all(suits_demand) && left() >= bin.copies
            };
            let cost = |index: &usize| (market.offerings[*index].weight, &market.offerings[*index].room);
            let cheaper = (0..market.offerings.len()).filter(|index| cost(index) < cost(&chosen));
            let cheapest = cheaper.filter(suits).min_by_key(cost).unwrap_or(chosen);
            *opened.entry(cheapest).or_default() += bin.copies;
            bin.origin = Origin::New(cheapest);
        }
        bins
    }

    fn fill_room(&mut self, batch: &mut Batch, search: Search, least_preference: usize) {
        while batch.left > 0 {
            let ranked = self.ranked(batch, search, least_preference);
            let Some(emptiest) = ranked.first().map(|(rank, _)| rank.crowd) else { return };
            // A group that spreads gets one on each of these, and then they are ranked again.
            for (_, room) in ranked.iter().take_while(|(rank, _)| rank.crowd == emptiest) {
                if batch.left == 0 {
                    return;
                }
                self.import(room);
                let each = if batch.want.rule.placement.spread { 1 } else { search.count_in(room, batch.want) };
                self.fill_bins(batch, room, each.min(batch.most_on(room)));
            }
        }
    }

    fn ranked(&self, batch: &mut Batch, search: Search, least_preference: usize) -> Vec<(Rank, Room)> {
        let Batch { market, want, .. } = *batch;
        let most = candidates_for(want, batch.left);
        let drafted = search.scan(&self.bins, market.offerings, want).flat_map(|bins| bins.take(most));
        let drafted = drafted.filter_map(|(room, bins)| Some((room, bins.last()?.past(market))));
        let untouched = search
            .scan(&self.classes, market.offerings, want)
            .flat_map(|classes| classes.filter(|(room, _)| !self.imported.contains(room)).take(most))
            .map(|(room, class)| (room, first_of(class).1));
        let is_preferred = |room: &Room| want.rule.preference(&market.offerings[room.offering]) >= least_preference;
        let candidates = drafted.chain(untouched).filter(|(room, _)| is_preferred(room) && batch.most_on(room) > 0);
        let mut ranked: Vec<_> = candidates.map(|(room, past)| (Rank::of(room, past, want, market), room)).collect();
        batch.steps += ranked.len() + (self.bins.len() + self.classes.len()) / LOOKS_PER_STEP;
        ranked.sort();
        ranked.into_iter().take(batch.left as usize).map(|(rank, room)| (rank, room.clone())).collect()
    }

    /// Puts up to `each` pods on every bin that has this room.
    fn fill_bins(&mut self, batch: &mut Batch, room: &Room, each: u32) {
        while batch.left > 0
            && let Some(bin) = self.pop(room)
        {
            let each = each.min(batch.left);
            let copies = bin.copies.min(batch.left / each);
            let mut filled = Bin { copies, ..bin.clone() };
            filled.add(batch.demand, batch.want, each);
            if bin.copies > copies {
                self.push(room.clone(), Bin { copies: bin.copies - copies, ..bin });
            }
            self.push(room.without(batch.want, each), filled);
            batch.left -= copies * each;
            batch.steps += 1;
        }
    }

    /// Opens the offering that holds the most, since `downsized` gives back what stays unused.
    fn add_instances(&mut self, batch: &mut Batch) -> Result<(), Obstacle> {
        let Batch { market, want, .. } = *batch;
        let headroom = u32::try_from(market.headroom.saturating_sub(self.new_instances())).unwrap_or(u32::MAX);
        let mut candidates = market.holding(want).filter(|(index, _)| self.left_of(market, *index) > 0).peekable();
        if candidates.peek().is_none() {
            return Err(if market.holding(want).next().is_some() {
                Obstacle::Unavailable
            } else {
                Obstacle::Unsuitable
            });
        }
        if headroom == 0 {
            return Err(Obstacle::MaxInstances);
        }
        batch.steps += market.offerings.len() / LOOKS_PER_STEP;
        let merit = |(index, each): &(usize, u32)| {
            let offering = &market.offerings[*index];
            // A preference must not be what keeps the pods from fitting.
            let preference = (batch.left.div_ceil(*each) <= headroom).then(|| want.rule.preference(offering));
            (preference, *each, &offering.room, Reverse((offering.weight, *index)))
        };
        let (offering, each) = candidates.max_by_key(merit).ok_or(Obstacle::Unavailable)?;
        let copies = batch.left.div_ceil(each).min(self.left_of(market, offering)).min(headroom);
        *self.opened.entry(offering).or_default() += copies;
        self.changes.push(Change::Opened { offering, copies });
        let room = Origin::New(offering).room(market);
        self.push(room.clone(), Bin::empty(Origin::New(offering), copies));
        self.fill_bins(batch, &room, each);
        Ok(())
    }
}
