//! What can be launched.

use super::filter;
use crate::base::Millis;
use crate::model::{Ask, Offering, Resources};
use crate::state::State;

#[derive(Clone, Copy)]
pub struct Catalog<'a> {
    pub offerings: &'a [Offering],
    pub stock: &'a dyn Stock,
    /// How many instances may be added.
    pub headroom: usize,
    pub now: Millis,
    pub has_pools: bool,
}

impl Catalog<'_> {
    /// How many of an offering could be added, if nothing else were.
    pub fn launchable(&self, offering: usize) -> u32 {
        self.stock.available(offering).min(self.headroom.try_into().unwrap_or(u32::MAX))
    }

    /// The offerings that will do, each with how many pods it holds.
    pub fn holding(&self, ask: &Ask) -> impl Iterator<Item = (usize, u32)> {
        self.offerings
            .iter()
            .map(|offering| filter::count_on_new(ask, offering))
            .enumerate()
            .filter(|(_, each)| *each > 0)
    }
}

pub trait Stock {
    /// How many of an offering may be launched.
    fn available(&self, offering: usize) -> u32;

    /// How many of all of a pool's offerings together.
    fn available_in(&self, _pool: usize) -> u32 {
        u32::MAX
    }
}

/// The same number of every offering.
impl Stock for u32 {
    fn available(&self, _offering: usize) -> u32 {
        *self
    }
}

impl Stock for State {
    fn available(&self, offering: usize) -> u32 {
        if self.is_troubled(offering) { 0 } else { self.left_under_limit(offering) }
    }

    fn available_in(&self, pool: usize) -> u32 {
        self.left_in_pool(pool)
    }
}

/// What is on offer to whoever does not have to wait for a plan.
pub fn catalog(state: &State) -> Catalog<'_> {
    let (config, now) = (state.config(), state.now());
    Catalog {
        offerings: &config.offerings,
        stock: state,
        headroom: config.headroom(state.instances().len()),
        now,
        has_pools: config.has_pools(),
    }
}

/// Whether an offering that would do has only just run out.
pub fn may_soon_launch(state: &State, ask: &Ask) -> bool {
    let catalog = catalog(state);
    catalog.headroom > 0 && catalog.holding(ask).any(|(offering, _)| state.may_soon_return(offering))
}

/// What shares are parts of: the fleet, with what can still be launched if that is limited.
pub fn pool(state: &State) -> Resources {
    let (catalog, mut pool) = (catalog(state), state.ledger().capacity.clone());
    if (0..catalog.offerings.len()).any(|offering| catalog.launchable(offering) == u32::MAX) {
        pool.cover(&state.config().largest.without_unlimited());
        return pool;
    }
    let (mut stock, mut largest) = (Resources::default(), Resources::default());
    for (index, offering) in catalog.offerings.iter().enumerate().filter(|(index, _)| catalog.launchable(*index) > 0) {
        stock.add(&offering.allocatable.without_unlimited(), catalog.launchable(index));
        largest.cover(&offering.allocatable.without_unlimited());
    }
    for (name, most) in largest.iter() {
        let launchable = stock.get(name).min(most.saturating_mul(catalog.headroom as u64));
        pool.set(name, pool.get(name).saturating_add(launchable));
    }
    pool
}
