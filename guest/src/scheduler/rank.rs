//! Orders the candidates that have passed the filter. Every soft placement rule is here.

use std::cmp::Reverse;

use super::catalog::Catalog;
use crate::base::InstanceId;
use crate::model::{Ask, Constraints, MOST_SELECTORS, Offering, Placement, Resources};
use crate::state::{Free, Outlook, SERVICE_HEAD_START, State};

/// Of each offering, at least this many of the tightest classes are ranked. As in Borg, more would add little.
const CANDIDATES: usize = 32;

/// Against the share of an instance that stays free, which weighs 1.
const STRANDING_WEIGHT: f64 = 1.0;
const OUTSTAYING_WEIGHT: f64 = 2.0;

/// Lower is better, and earlier fields matter more.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// A container there would end its consolidation.
    is_emptying: bool,
    /// How many of the group it has, if the group spreads.
    pub crowd: u32,
    preference: Reverse<usize>,
    /// An empty instance can be released, or take anything.
    is_empty: bool,
    score: u64,
    /// Among equals, a pod stays where it is.
    needs_move: bool,
}

impl Rank {
    /// The usual one: the instance that is left with the least, as Borg ranks them.
    pub fn best_fit(free: &Free, outlook: Outlook, ask: &Ask, catalog: &Catalog) -> Self {
        let (offering, constraints) = (&catalog.offerings[free.offering], &ask.constraints);
        let (mut total, mut least, mut resources) = (0.0, 1.0_f64, 0.0);
        for (name, whole) in offering.allocatable.limited() {
            let left = free.soon.get(name).saturating_sub(ask.size.get(name)) as f64 / whole as f64;
            (total, least, resources) = (total + left, least.min(left), resources + 1.0);
        }
        let left = total / resources;
        // What is left beyond the scarcest resource's share can hardly be used.
        let stranded = left - least;
        // An instance whose containers last will be paid for anyway. Any other may run dry, unless this pod outstays them.
        let lifetime = ask.lifetime.unwrap_or(SERVICE_HEAD_START).max(1) as f64;
        let outstaying = lifetime / (lifetime + outlook.tenure.left(catalog.now) as f64);
        Self {
            is_emptying: free.is_emptying,
            crowd: if constraints.placement.spread { constraints.tally(&free.tallies) } else { 0 },
            preference: Reverse(preference(constraints, offering)),
            is_empty: outlook.is_empty,
            score: ((left + STRANDING_WEIGHT * stranded + OUTSTAYING_WEIGHT * outstaying) * 1e9) as u64,
            needs_move: false,
        }
    }

    /// The instance that would be the least full with the pod on it. The pod is bound to `present`.
    pub fn least_loaded(state: &State, instance: InstanceId, ask: &Ask, present: InstanceId) -> Self {
        let needs_move = instance != present;
        let used = state.ledger().used(instance).plus(&ask.size, needs_move.into());
        let score = state.ledger().info(instance).map_or(0, |info| used.dominant_share(&info.capacity));
        Self { is_emptying: state.emptying().contains(&instance), score, needs_move, ..Self::default() }
    }

    /// The instance with the most to lend.
    pub fn most_spare(state: &State, instance: InstanceId, spare: &Resources) -> Self {
        Self { is_empty: state.ledger().used(instance).memory == 0, score: u64::MAX - spare.memory, ..Self::default() }
    }
}

/// Higher is better: by the priority of the offering's pool, and then by how many of the pod's preferences it meets.
pub fn preference(constraints: &Constraints, offering: &Offering) -> usize {
    preference_of(&constraints.placement, offering)
}

pub fn preference_of(placement: &Placement, offering: &Offering) -> usize {
    preference_for_pool(offering) + placement.prefer.iter().filter(|selector| selector.matches(offering)).count()
}

pub fn preference_for_pool(offering: &Offering) -> usize {
    offering.pool_rank * (MOST_SELECTORS + 1)
}

/// The best that a launch can do for the pod's preferences.
pub fn best_preference(catalog: &Catalog, ask: &Ask) -> usize {
    best_preference_among(catalog, ask, |offering| catalog.stock.available(offering) > 0)
}

pub fn best_preference_among(catalog: &Catalog, ask: &Ask, is_available: impl Fn(usize) -> bool) -> usize {
    if ask.constraints.placement.prefer.is_empty() && !catalog.has_pools {
        return 0;
    }
    let available = catalog.holding(ask).filter(|(offering, _)| is_available(*offering));
    available.map(|(offering, _)| preference(&ask.constraints, &catalog.offerings[offering])).max().unwrap_or(0)
}

/// How many of an offering's classes to rank for `count` pods. Those that suit a spread are not the tightest.
pub fn candidates_for(ask: &Ask, count: u32) -> usize {
    if ask.constraints.placement.spread { usize::MAX } else { CANDIDATES.max(count as usize) }
}
