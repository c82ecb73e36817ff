//! The parts of a simulation.

use std::rc::Rc;

use crate::model::{Ask, Offering, Resources};
use crate::scheduler::catalog::Catalog;
use crate::scheduler::proposal::{Bind, Demand, Proposal, Target};
use crate::scheduler::{filter, rank};
use crate::state::{Choice, Class, Free, Outlook, Tenure, Tier, first_of};

/// Existing instances that a simulation can use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    /// Where the ledger has them.
    pub class: Free,
    /// What earlier plans leave of that.
    pub free: Free,
    pub outlook: Outlook,
}

impl Site {
    pub fn of(free: &Free, class: &Class) -> Rc<Self> {
        Rc::new(Self { class: free.clone(), free: free.clone(), outlook: first_of(class).1 })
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
    pub fn free(&self, catalog: &Catalog) -> Free {
        match self {
            Self::Existing(site) => site.free.clone(),
            Self::New(offering) => {
                Free::floor(Tier::Simulated, *offering, catalog.offerings[*offering].allocatable.clone())
            }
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

    pub fn add(&mut self, demand: usize, ask: &Ask, each: u32) {
        self.load.add(&ask.size, each);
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

    /// Whether a new instance of `other` would hold the contents as well as one of `chosen`.
    pub fn suits<'a>(&self, other: &Offering, chosen: &Offering, ask_of: impl Fn(usize) -> &'a Ask) -> bool {
        let suits_demand = |(demand, each): &(usize, u32)| {
            let constraints = &ask_of(*demand).constraints;
            filter::accepts(constraints, other)
                && filter::most_on(constraints, other) >= *each
                && rank::preference(constraints, other) >= rank::preference(constraints, chosen)
        };
        other.pool == chosen.pool && other.allocatable.fits(&self.load) && self.contents.iter().all(suits_demand)
    }

    pub fn outlook(&self) -> Outlook {
        match &self.origin {
            Origin::Existing(site) => {
                Outlook { is_empty: site.outlook.is_empty && self.contents.is_empty(), ..site.outlook }
            }
            Origin::New(_) => Outlook { tenure: Tenure::NONE, is_empty: false },
        }
    }
}

/// The plan that these bins come to.
pub fn plan_of(demands: Vec<Demand>, bins: Vec<Bin>) -> Proposal {
    let bind = |Bin { origin, copies, contents, .. }| {
        let target = match origin {
            Origin::Existing(site) => Target::Class(site.class.clone()),
            Origin::New(offering) => Target::Launch(offering),
        };
        Bind { target, copies, pods: contents }
    };
    Proposal { demands, binds: bins.into_iter().map(bind).collect(), choice: Choice::Existing, ..Proposal::default() }
}

pub fn new_instances<'a>(bins: impl IntoIterator<Item = &'a Bin>) -> usize {
    bins.into_iter().filter(|bin| bin.offering().is_some()).map(|bin| bin.copies as usize).sum()
}

/// Existing instances first, then new ones, fullest first: if capacity appears, it is the emptiest that are saved.
pub fn put_in_order(bins: &mut [Bin], catalog: &Catalog) {
    let free = |bin: &Bin| Some(catalog.offerings[bin.offering()?].allocatable.memory.saturating_sub(bin.load.memory));
    bins.sort_by_key(free);
}
