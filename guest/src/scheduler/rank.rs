//! Orders the candidates that have passed the filter. Every soft placement rule is here.

use std::cmp::Reverse;

use super::catalog::Catalog;
use crate::base::InstanceId;
use crate::model::{Ask, Constraints, Offering, Resources};
use crate::state::{Free, Past, State};

/// Of each offering, at least this many of the tightest classes are ranked. As in Borg, more would add little.
const CANDIDATES: usize = 32;

/// Against the share of an instance that stays free, which weighs 1.
const STRANDING_WEIGHT: f64 = 0.25;

const YOUTH_WEIGHT: f64 = 0.3;

const YOUTH_HALVED_AFTER: f64 = 24.0 * 3_600_000.0;

/// Lower is better, and earlier fields matter more.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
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
    pub fn best_fit(free: &Free, past: Past, ask: &Ask, catalog: &Catalog) -> Self {
        let (offering, constraints) = (&catalog.offerings[free.offering], &ask.constraints);
        let (mut total, mut least, mut resources) = (0.0, 1.0_f64, 0.0);
        for (name, whole) in offering.allocatable.limited() {
            let left = free.soon.get(name).saturating_sub(ask.size.get(name)) as f64 / whole as f64;
            (total, least, resources) = (total + left, least.min(left), resources + 1.0);
        }
        let left = total / resources;
        // What is left beyond the scarcest resource's share can hardly be used.
        let stranded = left - least;
        // An old instance holds work that lasts, so it will be paid for anyway; a young one may yet empty.
        let youth = YOUTH_HALVED_AFTER / (YOUTH_HALVED_AFTER + catalog.now.saturating_sub(past.born) as f64);
        Self {
            crowd: if constraints.placement.spread { constraints.tally(&free.tallies) } else { 0 },
            preference: Reverse(preference(constraints, offering)),
            is_empty: past.is_empty,
            score: ((left + STRANDING_WEIGHT * stranded + YOUTH_WEIGHT * youth) * 1e9) as u64,
            needs_move: false,
        }
    }

    /// The instance that would be the least full with the pod on it. The pod is bound to `present`.
    pub fn least_loaded(state: &State, instance: InstanceId, ask: &Ask, present: InstanceId) -> Self {
        let needs_move = instance != present;
        let used = state.ledger().used(instance).plus(&ask.size, needs_move.into());
        let score = state.ledger().info(instance).map_or(0, |info| used.dominant_share(&info.capacity));
        Self { score, needs_move, ..Self::default() }
    }

    /// The instance with the most to lend.
    pub fn most_spare(state: &State, instance: InstanceId, spare: &Resources) -> Self {
        Self { is_empty: state.ledger().used(instance).memory == 0, score: u64::MAX - spare.memory, ..Self::default() }
    }
}

/// How many of the pod's preferences the offering meets.
pub fn preference(constraints: &Constraints, offering: &Offering) -> usize {
    constraints.placement.prefer.iter().filter(|selector| selector.matches(offering)).count()
}

/// The best that a launch can do for the pod's preferences.
pub fn best_preference(catalog: &Catalog, ask: &Ask) -> usize {
    if ask.constraints.placement.prefer.is_empty() {
        return 0;
    }
    let available = catalog.holding(ask).filter(|(offering, _)| catalog.stock.available(*offering) > 0);
    available.map(|(offering, _)| preference(&ask.constraints, &catalog.offerings[offering])).max().unwrap_or(0)
}

/// How many of an offering's classes to rank for `count` pods. Those that suit a spread are not the tightest.
pub fn candidates_for(ask: &Ask, count: u32) -> usize {
    if ask.constraints.placement.spread { usize::MAX } else { CANDIDATES.max(count as usize) }
}
