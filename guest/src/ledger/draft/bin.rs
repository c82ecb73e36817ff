//! The parts of a draft.

use std::rc::Rc;

use crate::constraints::Want;
use crate::ledger::{Class, Market, Past, Room, Tier, first_of};
use crate::resources::Resources;

/// Existing instances that a draft can use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    /// Where the ledger has them.
    pub class: Room,
    /// What earlier plans leave of that.
    pub room: Room,
    pub past: Past,
}

impl Site {
    pub(super) fn of(room: &Room, class: &Class) -> Rc<Self> {
        Rc::new(Self { class: room.clone(), room: room.clone(), past: first_of(class).1 })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Existing(Rc<Site>),
    /// Instances to launch from this offering.
    New(usize),
}

impl Origin {
    /// Before anything is put there.
    pub fn room(&self, market: &Market) -> Room {
        match self {
            Self::Existing(site) => site.room.clone(),
            Self::New(offering) => Room::floor(Tier::Drafted, *offering, market.offerings[*offering].room.clone()),
        }
    }
}

/// A number of interchangeable instances that all get the same containers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bin {
    pub origin: Origin,
    pub copies: u32,
    /// How many of each demand go on one instance.
    pub contents: Vec<(usize, u32)>,
    /// Their total size.
    pub load: Resources,
}

impl Bin {
    pub fn empty(origin: Origin, copies: u32) -> Self {
        Self { origin, copies, contents: Vec::new(), load: Resources::default() }
    }

    pub fn add(&mut self, demand: usize, want: &Want, each: u32) {
        self.load.add(&want.size, each);
        match self.contents.last_mut() {
            Some((last, count)) if *last == demand => *count += each,
            _ => self.contents.push((demand, each)),
        }
    }

    /// `None` for existing instances.
    pub fn offering(&self) -> Option<usize> {
        match self.origin {
            Origin::Existing(_) => None,
            Origin::New(offering) => Some(offering),
        }
    }

    pub(super) fn past(&self, market: &Market) -> Past {
        match &self.origin {
            Origin::Existing(site) => Past { is_empty: site.past.is_empty && self.contents.is_empty(), ..site.past },
            Origin::New(_) => Past { born: market.now, is_empty: false },
        }
    }
}
