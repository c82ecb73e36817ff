//! A proposal for where containers go, which changes nothing and can be thrown away.
//!
//! It works on classes, not on single containers or instances, so a million identical containers cost
//! as much as two. Each size goes to the tightest room that holds it, and to new instances only after that.

use std::collections::{BTreeMap, BTreeSet};

use super::{Ledger, Room, Search};
use crate::config::Offering;
use crate::resources::Resources;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Instances that the ledger has in this class.
    Existing(Room),
    /// Instances to launch from this offering.
    New(usize),
}

/// A number of interchangeable instances that all get the same containers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bin {
    pub origin: Origin,
    pub copies: u32,
    /// How many of each demand go on one instance.
    pub contents: Vec<(usize, u32)>,
    /// Their total size.
    load: Resources,
}

/// What can be launched.
pub struct Market<'a> {
    pub offerings: &'a [Offering],
    /// How many of an offering may be launched.
    pub available: &'a dyn Fn(usize) -> u32,
    /// How many instances may be added.
    pub headroom: usize,
}

impl Market<'_> {
    fn holding(&self, size: &Resources) -> impl Iterator<Item = (usize, &Offering)> {
        self.offerings.iter().enumerate().filter(move |(_, offering)| offering.capacity.fits(size))
    }
}

/// Why some containers found no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    MaxInstances,
    /// No more can be had of any offering that would do.
    Unavailable,
    /// No offering is large enough.
    TooLarge,
}

/// Bins are found by the room that they have left; the number keeps equal ones apart.
type BinKey = (Room, usize);

#[derive(Default)]
pub struct Draft {
    bins: BTreeMap<BinKey, Bin>,
    /// The ledger's classes that `bins` now stands in for.
    imported: BTreeSet<Room>,
    keys_made: usize,
    /// By offering.
    new_instances: BTreeMap<usize, u32>,
    /// What each key held before a change, since the last `keep`.
    undo: Vec<(BinKey, Option<Bin>)>,
    new_instances_kept: BTreeMap<usize, u32>,
}

impl Draft {
    /// Places as many as it can of `count` containers. Returns the steps that this took, and what stopped it.
    pub fn place(
        &mut self,
        ledger: &Ledger,
        market: &Market,
        demand: usize,
        size: &Resources,
        mut count: u32,
    ) -> (usize, Option<Obstacle>) {
        let mut steps = 1;
        for search in Search::IN_ORDER {
            while count > 0
                && let Some(key) = self.tightest(ledger, search, size)
            {
                let each = search.count_in(&key.0, size);
                count -= self.fill(key, each, demand, size, count);
                steps += 1;
            }
        }
        while count > 0 {
            steps += market.offerings.len();
            match self.add_instances(market, demand, size, count) {
                Ok(placed) => count -= placed,
                Err(obstacle) => return (steps, Some(obstacle)),
            }
        }
        (steps, None)
    }

    /// Makes the changes so far permanent.
    pub fn keep(&mut self) {
        self.undo.clear();
        self.new_instances_kept.clone_from(&self.new_instances);
    }

    /// Takes back every change since `keep`.
    pub fn roll_back(&mut self) {
        while let Some((key, before)) = self.undo.pop() {
            match before {
                Some(bin) => self.bins.insert(key, bin),
                None => self.bins.remove(&key),
            };
        }
        self.new_instances.clone_from(&self.new_instances_kept);
    }

    /// The bins that got something: existing ones first, then new ones, fullest first.
    /// Each new one shrinks to the cheapest offering that holds its contents.
    pub fn into_bins(mut self, market: &Market) -> Vec<Bin> {
        let mut bins: Vec<Bin> =
            std::mem::take(&mut self.bins).into_values().filter(|bin| !bin.contents.is_empty()).collect();
        for bin in &mut bins {
            let Origin::New(chosen) = &mut bin.origin else { continue };
            *self.new_instances.entry(*chosen).or_default() -= bin.copies;
            let candidates = market.holding(&bin.load).filter(|(index, _)| self.left_of(market, *index) >= bin.copies);
            let cheapest =
                candidates.min_by_key(|(_, offering)| (offering.price.unwrap_or(u64::MAX), &offering.capacity));
            *chosen = cheapest.map_or(*chosen, |(index, _)| index);
            *self.new_instances.entry(*chosen).or_default() += bin.copies;
        }
        bins
    }

    fn left_of(&self, market: &Market, offering: usize) -> u32 {
        (market.available)(offering).saturating_sub(self.new_instances.get(&offering).copied().unwrap_or(0))
    }

    fn tightest(&mut self, ledger: &Ledger, search: Search, size: &Resources) -> Option<BinKey> {
        let in_tier = self.bins.range((search.floor(size), 0)..).take_while(|((room, _), _)| search.covers(room));
        let drafted = in_tier.map(|(key, _)| key).find(|(room, _)| search.count_in(room, size) > 0).cloned();
        let untouched = ledger.classes_for(search, size).find(|(room, _)| !self.imported.contains(room));
        match untouched {
            Some((room, instances)) if drafted.as_ref().is_none_or(|(tightest, _)| room < tightest) => {
                // Not undone by a roll-back: the bin says no more than the ledger does.
                self.imported.insert(room.clone());
                let key = self.key_for(room.clone());
                self.bins.insert(key.clone(), Bin::empty(Origin::Existing(room.clone()), instances.len() as u32));
                Some(key)
            }
            _ => drafted,
        }
    }

    /// Splits off copies of a bin and puts up to `each` containers on every one. Returns how many it placed.
    fn fill(&mut self, key: BinKey, each: u32, demand: usize, size: &Resources, count: u32) -> u32 {
        let bin = self.bins[&key].clone();
        let each = each.min(count);
        let copies = bin.copies.min(count / each);

        let mut filled = Bin { copies, ..bin.clone() };
        filled.contents.push((demand, each));
        filled.load.add(size, each);
        let filled_key = self.key_for(key.0.without(size, each));
        self.set(filled_key, Some(filled));
        self.set(key, (bin.copies > copies).then(|| Bin { copies: bin.copies - copies, ..bin }));
        copies * each
    }

    /// Opens the offering that holds the most, since `into_bins` gives back what stays unused.
    /// Returns how many containers that placed.
    fn add_instances(&mut self, market: &Market, demand: usize, size: &Resources, count: u32) -> Result<u32, Obstacle> {
        let candidates = market.holding(size).filter(|(index, _)| self.left_of(market, *index) > 0);
        let roomiest = candidates.max_by_key(|(_, offering)| (offering.capacity.count_of(size), &offering.capacity));
        let Some((index, offering)) = roomiest else {
            return Err(if market.holding(size).next().is_some() { Obstacle::Unavailable } else { Obstacle::TooLarge });
        };
        let each = offering.capacity.count_of(size);
        let headroom = market.headroom.saturating_sub(self.new_instances.values().map(|count| *count as usize).sum());
        let copies = count.div_ceil(each).min(self.left_of(market, index)).min(headroom.try_into().unwrap_or(u32::MAX));
        if copies == 0 {
            return Err(Obstacle::MaxInstances);
        }
        *self.new_instances.entry(index).or_default() += copies;
        let key = self.key_for(Room::drafted(offering.capacity.clone()));
        self.set(key.clone(), Some(Bin::empty(Origin::New(index), copies)));
        let mut placed = 0;
        while self.bins.contains_key(&key) {
            placed += self.fill(key.clone(), each, demand, size, count - placed);
        }
        Ok(placed)
    }

    fn key_for(&mut self, room: Room) -> BinKey {
        self.keys_made += 1;
        (room, self.keys_made)
    }

    fn set(&mut self, key: BinKey, bin: Option<Bin>) {
        let before = match bin {
            Some(bin) => self.bins.insert(key.clone(), bin),
            None => self.bins.remove(&key),
        };
        self.undo.push((key, before));
    }
}

impl Bin {
    fn empty(origin: Origin, copies: u32) -> Self {
        Self { origin, copies, contents: Vec::new(), load: Resources::default() }
    }
}

#[cfg(test)]
mod tests;
