//! Finds candidates in the ledger's index of free capacity.

use std::collections::BTreeMap;
use std::iter::successors;

use super::catalog::Catalog;
use super::rank::Rank;
use super::{filter, rank};
use crate::base::InstanceId;
use crate::model::{Ask, Offering, Resources};
use crate::state::{Free, Ledger, Tier, first_of};

/// One pass of the search for capacity.
#[derive(Clone, Copy)]
pub struct Pass {
    tier: Tier,
    at_once: bool,
}

impl Pass {
    pub const READY: Self = Self { tier: Tier::Ready, at_once: true };
    pub const SIMULATED: Self = Self { tier: Tier::Simulated, at_once: false };
    /// Capacity is used before it is bought: what is ready, and then what is being freed or is booting.
    pub const EXISTING: [Self; 3] =
        [Self::READY, Self { tier: Tier::Ready, at_once: false }, Self { tier: Tier::Later, at_once: false }];

    /// How many pods this pass may put there, if its offering will do.
    pub fn count_in(self, free: &Free, ask: &Ask) -> u32 {
        let peers = ask.constraints.tally(&free.tallies);
        if free.is_emptying && ask.constraints.scope.is_move {
            0
        } else if self.at_once {
            filter::count_in(ask, &free.now, peers + ask.constraints.tally(&free.leaving))
        } else {
            filter::count_in(ask, &free.soon, peers)
        }
    }

    /// For each offering that will do: its entries in `index` that can take a pod, least memory first.
    pub fn scan<'a, V>(
        self,
        index: &'a BTreeMap<Free, V>,
        offerings: &'a [Offering],
        ask: &'a Ask,
    ) -> impl Iterator<Item = impl Iterator<Item = (&'a Free, &'a V)>> {
        let from =
            move |offering, memory| index.range(Free::floor(self.tier, offering, Resources::of_memory(memory))..);
        let present_from = move |offering| {
            from(offering, 0).next().filter(|(free, _)| free.tier == self.tier).map(|(free, _)| free.offering)
        };
        let present = successors(present_from(0), move |offering| present_from(offering + 1));
        present.filter(move |offering| filter::accepts(&ask.constraints, &offerings[*offering])).map(move |offering| {
            from(offering, ask.size.memory)
                .take_while(move |(free, _)| (free.tier, free.offering) == (self.tier, offering))
                .filter(move |(free, _)| self.count_in(free, ask) > 0)
        })
    }

    /// The instance that fits one pod best.
    pub fn best_fit(self, ledger: &Ledger, ask: &Ask, catalog: &Catalog) -> Option<InstanceId> {
        let classes = self.scan(ledger.classes(), catalog.offerings, ask);
        let candidates = classes.flat_map(|of_offering| of_offering.take(rank::candidates_for(ask, 1)));
        let (_, best) = candidates.min_by_key(|(free, class)| Rank::best_fit(free, first_of(class).1, ask, catalog))?;
        Some(first_of(best).0)
    }
}

/// The best fit in the first pass that finds any.
pub fn best_existing(ledger: &Ledger, ask: &Ask, catalog: &Catalog) -> Option<InstanceId> {
    Pass::EXISTING.into_iter().find_map(|pass| pass.best_fit(ledger, ask, catalog))
}
