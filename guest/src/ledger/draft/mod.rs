//! A proposal for where containers go, which changes nothing and can be thrown away.
//!
//! It works on classes, not on single containers or instances, so a million identical containers cost
//! as much as two. Each want goes to the best room that holds it, and to new instances only after that.

mod bin;
mod fill;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bin::Site;
pub use bin::{Bin, Origin};
pub use fill::Placed;

use super::{Class, Hold, Ledger, Market, Room, Search, Tier};
use crate::constraints::Want;
use crate::ids::{ContainerId, InstanceId};

enum Change {
    Pushed(Room),
    Popped(Room, Bin),
    Opened { offering: usize, copies: u32 },
}

/// By default, of a fleet that has no room.
#[derive(Default)]
pub struct Draft {
    /// The ledger's, as they were when the draft began. An instance that changed its class since would count twice.
    classes: Rc<BTreeMap<Room, Class>>,
    /// By the room that they have left.
    bins: BTreeMap<Room, Vec<Bin>>,
    /// The classes that `bins` now stands in for.
    imported: BTreeSet<Room>,
    /// By offering.
    opened: BTreeMap<usize, u32>,
    /// The same, for the plans that this draft comes after.
    promised: BTreeMap<usize, u32>,
    changes: Vec<Change>,
}

impl Draft {
    pub fn of(ledger: &Ledger) -> Self {
        Self { classes: ledger.classes.clone(), ..Self::default() }
    }

    /// A point to roll back to.
    pub fn mark(&self) -> usize {
        self.changes.len()
    }

    pub fn roll_back(&mut self, mark: usize) {
        for change in self.changes.split_off(mark).into_iter().rev() {
            match change {
                Change::Pushed(room) => drop(self.take_last(&room)),
                Change::Popped(room, bin) => self.bins.entry(room).or_default().push(bin),
                Change::Opened { offering, copies } => *self.opened.entry(offering).or_default() -= copies,
            }
        }
    }

    /// Leaves what has been placed so far to another plan: it keeps its room, and is no part of this draft.
    pub fn seal(&mut self) {
        self.changes.clear();
        self.promised = std::mem::take(&mut self.opened);
        self.bins.retain(|room, _| room.tier != Tier::Drafted);
        for (room, bins) in &mut self.bins {
            for bin in bins {
                if let Origin::Existing(site) = &bin.origin {
                    let site = Site { room: room.clone(), ..Site::clone(site) };
                    *bin = Bin::empty(Origin::Existing(site.into()), bin.copies);
                }
            }
        }
    }

    /// Takes it that these containers, all on one instance, are leaving. Such a draft is only to be looked at.
    pub fn suppose_leaving(&mut self, ledger: &Ledger, instance: InstanceId, leaving: &BTreeSet<ContainerId>) {
        let mut account = ledger.accounts[&instance].clone();
        if let Some((class, _)) = &account.filed {
            self.import(class);
            if let Some(bin) = self.pop(class).filter(|bin| bin.copies > 1) {
                self.push(class.clone(), Bin { copies: bin.copies - 1, ..bin });
            }
        }
        for (_, claim) in ledger.claims_on(instance).filter(|(container, _)| leaving.contains(container)) {
            account.remove(claim);
            if claim.hold != Hold::Reserved {
                account.add(&super::Claim { hold: Hold::Freeing, ..claim.clone() });
            }
        }
        if let Some(room) = account.room() {
            let site = Site { class: room.clone(), room: room.clone(), past: account.past() };
            self.push(room, Bin::empty(Origin::Existing(site.into()), 1));
        }
    }

    /// How many of the offering are left for this draft, if it had opened none.
    pub fn stock_of(&self, market: &Market, offering: usize) -> u32 {
        match market.stock.available(offering) {
            u32::MAX => u32::MAX,
            available => available.saturating_sub(self.promised.get(&offering).copied().unwrap_or(0)),
        }
    }

    fn left_of(&self, market: &Market, offering: usize) -> u32 {
        self.stock_of(market, offering).saturating_sub(self.opened.get(&offering).copied().unwrap_or(0))
    }

    pub fn new_instances(&self) -> usize {
        self.opened.values().map(|count| *count as usize).sum()
    }

    /// The existing room that any of these could use, as it was before this draft, with how many instances have it.
    /// It stops looking once it has more than `most`.
    pub fn sites<'a>(
        &self,
        market: &Market,
        wants: impl Iterator<Item = &'a Want>,
        most: usize,
    ) -> BTreeMap<Rc<Site>, u32> {
        let mut sites = BTreeMap::new();
        for bin in self.bins.values().flatten() {
            if let Origin::Existing(site) = &bin.origin {
                *sites.entry(site.clone()).or_default() += bin.copies;
            }
        }
        let mut seen = BTreeSet::new();
        for want in wants {
            let classes =
                Search::EXISTING[1..].iter().flat_map(|search| search.scan(&self.classes, market.offerings, want));
            for (room, class) in classes.flatten() {
                if sites.len() > most {
                    return sites;
                }
                if !self.imported.contains(room) && seen.insert(room) {
                    sites.insert(Site::of(room, class), class.len() as u32);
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
    fn import(&mut self, room: &Room) {
        if let Some(class) = self.classes.get(room)
            && self.imported.insert(room.clone())
        {
            let bin = Bin::empty(Origin::Existing(Site::of(room, class)), class.len() as u32);
            self.bins.entry(room.clone()).or_default().insert(0, bin);
        }
    }

    fn push(&mut self, room: Room, bin: Bin) {
        self.bins.entry(room.clone()).or_default().push(bin);
        self.changes.push(Change::Pushed(room));
    }

    fn pop(&mut self, room: &Room) -> Option<Bin> {
        let bin = self.take_last(room)?;
        self.changes.push(Change::Popped(room.clone(), bin.clone()));
        Some(bin)
    }

    fn take_last(&mut self, room: &Room) -> Option<Bin> {
        let bins = self.bins.get_mut(room)?;
        let bin = bins.pop();
        if bins.is_empty() {
            self.bins.remove(room);
        }
        bin
    }
}
