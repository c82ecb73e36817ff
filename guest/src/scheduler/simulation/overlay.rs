//! The bins of a simulation, and the log that lets it roll back.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::bin::{Bin, Origin, Site};
use crate::base::{ContainerId, InstanceId};
use crate::model::Ask;
use crate::scheduler::catalog::Catalog;
use crate::scheduler::scan::Pass;
use crate::state::{Classes, Free, Ledger, Tier};

pub(super) enum Change {
    Pushed(Free),
    Popped(Free, Bin),
    Opened { offering: usize, copies: u32 },
}

/// By default, of a fleet that has no capacity.
#[derive(Default)]
pub struct Simulation {
    /// The ledger's, as they were when the simulation began. An instance that changed its class since would count twice.
    pub(super) classes: Rc<Classes>,
    /// By the capacity that they have left.
    pub(super) bins: BTreeMap<Free, Vec<Bin>>,
    /// The classes that `bins` now stands in for.
    pub(super) imported: BTreeSet<Free>,
    /// By offering.
    pub(super) opened: BTreeMap<usize, u32>,
    /// The same, for the plans that this simulation comes after.
    promised: BTreeMap<usize, u32>,
    pub(super) changes: Vec<Change>,
}

impl Simulation {
    pub fn of(ledger: &Ledger) -> Self {
        Self { classes: ledger.classes().clone(), ..Self::default() }
    }

    /// A point to roll back to.
    pub fn mark(&self) -> usize {
        self.changes.len()
    }

    pub fn roll_back(&mut self, mark: usize) {
        for change in self.changes.split_off(mark).into_iter().rev() {
            match change {
                Change::Pushed(free) => drop(self.take_last(&free)),
                Change::Popped(free, bin) => self.bins.entry(free).or_default().push(bin),
                Change::Opened { offering, copies } => *self.opened.entry(offering).or_default() -= copies,
            }
        }
    }

    /// Leaves what has been placed so far to another plan: it keeps its capacity, and is no part of this simulation.
    pub fn seal(&mut self) {
        self.changes.clear();
        self.promised = std::mem::take(&mut self.opened);
        self.bins.retain(|free, _| free.tier != Tier::Simulated);
        for (free, bins) in &mut self.bins {
            for bin in bins {
                if let Origin::Existing(site) = &bin.origin {
                    let site = Site { free: free.clone(), ..Site::clone(site) };
                    *bin = Bin::empty(Origin::Existing(site.into()), bin.copies);
                }
            }
        }
    }

    /// Takes it that these containers, all on one instance, are leaving. Such a simulation is only to be looked at.
    pub fn suppose_leaving(&mut self, ledger: &Ledger, instance: InstanceId, leaving: &BTreeSet<ContainerId>) {
        let (before, after) = ledger.if_leaving(instance, leaving);
        before.iter().for_each(|class| _ = self.take_out(class));
        if let Some((free, outlook)) = after {
            let site = Site { class: free.clone(), free: free.clone(), outlook };
            self.push(free, Bin::empty(Origin::Existing(site.into()), 1));
        }
    }

    /// Leaves one instance of the class out. Returns false if all of them have been given something.
    pub fn take_out(&mut self, class: &Free) -> bool {
        self.import(class);
        let Some(bin) = self.pop(class) else { return false };
        if bin.copies > 1 {
            self.push(class.clone(), Bin { copies: bin.copies - 1, ..bin });
        }
        true
    }

    /// How many of the offering are left for this simulation, if it had opened none.
    pub fn stock_of(&self, catalog: &Catalog, offering: usize) -> u32 {
        let own = match catalog.stock.available(offering) {
            u32::MAX => u32::MAX,
            available => available.saturating_sub(self.promised.get(&offering).copied().unwrap_or(0)),
        };
        own.min(self.pool_stock(catalog, catalog.offerings[offering].pool))
    }

    /// The same for all of a pool's offerings together.
    pub fn pool_stock(&self, catalog: &Catalog, pool: usize) -> u32 {
        less_in_pool(catalog.stock.available_in(pool), &self.promised, catalog, pool)
    }

    pub(super) fn left_of(&self, catalog: &Catalog, offering: usize) -> u32 {
        let pool = catalog.offerings[offering].pool;
        let own = self.stock_of(catalog, offering).saturating_sub(self.opened.get(&offering).copied().unwrap_or(0));
        own.min(less_in_pool(self.pool_stock(catalog, pool), &self.opened, catalog, pool))
    }

    pub fn new_instances(&self) -> usize {
        self.opened.values().map(|count| *count as usize).sum()
    }

    /// The existing capacity that any of these could use, as it was before this simulation, with how many instances have it.
    /// It stops looking once it has more than `most`.
    pub fn sites<'a>(
        &self,
        catalog: &Catalog,
        wants: impl Iterator<Item = &'a Ask>,
        most: usize,
    ) -> BTreeMap<Rc<Site>, u32> {
        let mut sites = BTreeMap::new();
        for bin in self.bins.values().flatten() {
            if let Origin::Existing(site) = &bin.origin {
                *sites.entry(site.clone()).or_default() += bin.copies;
            }
        }
        let mut seen = BTreeSet::new();
        for ask in wants {
            let classes = Pass::EXISTING[1..].iter().flat_map(|pass| pass.scan(&self.classes, catalog.offerings, ask));
            for (free, class) in classes.flatten() {
                if sites.len() > most {
                    return sites;
                }
                if !self.imported.contains(free) && seen.insert(free) {
                    sites.insert(Site::of(free, class), class.len() as u32);
                }
            }
        }
        sites
    }

    /// The bins that got something.
    pub fn filled(&self) -> impl Iterator<Item = &Bin> {
        self.bins.values().flatten().filter(|bin| !bin.contents.is_empty())
    }

    /// Not undone by a roll-back, since the bin says no more than the ledger does.
    pub(super) fn import(&mut self, free: &Free) {
        if let Some(class) = self.classes.get(free)
            && self.imported.insert(free.clone())
        {
            let bin = Bin::empty(Origin::Existing(Site::of(free, class)), class.len() as u32);
            self.bins.entry(free.clone()).or_default().insert(0, bin);
        }
    }

    pub(super) fn push(&mut self, free: Free, bin: Bin) {
        self.bins.entry(free.clone()).or_default().push(bin);
        self.changes.push(Change::Pushed(free));
    }

    pub(super) fn pop(&mut self, free: &Free) -> Option<Bin> {
        let bin = self.take_last(free)?;
        self.changes.push(Change::Popped(free.clone(), bin.clone()));
        Some(bin)
    }

    fn take_last(&mut self, free: &Free) -> Option<Bin> {
        let bins = self.bins.get_mut(free)?;
        let bin = bins.pop();
        if bins.is_empty() {
            self.bins.remove(free);
        }
        bin
    }
}

/// `taken` is by offering. No limit stays no limit.
fn less_in_pool(stock: u32, taken: &BTreeMap<usize, u32>, catalog: &Catalog, pool: usize) -> u32 {
    let own = taken.iter().filter(|(offering, _)| catalog.offerings[**offering].pool == pool);
    if stock == u32::MAX { stock } else { own.fold(stock, |left, (_, count)| left.saturating_sub(*count)) }
}
