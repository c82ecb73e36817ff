//! What a consolidation saves, and when that outweighs its moves.

use super::candidates::Candidate;
use crate::base::{InstanceId, Millis};
use crate::model::{Offering, Resources};
use crate::state::{Review, State, first_of};

/// A smaller saving is never worth a move, so prices that wobble move nothing.
pub const LEAST_SAVING: f64 = 0.1;

/// What is free on the instances that are at work, all added up.
pub struct Slack(Resources);

impl Slack {
    pub fn of(state: &State) -> Self {
        let classes = state.ledger().classes().iter();
        let at_work = classes.filter(|(free, class)| !free.is_emptying && !first_of(class).1.is_empty);
        Self(at_work.fold(Resources::default(), |sum, (free, class)| sum.plus(&free.soon, class.len() as u32)))
    }

    /// Whether the other instances have as much to spare as this one holds. It may be in pieces that are of no use.
    pub fn covers(&self, state: &State, id: InstanceId) -> bool {
        let own = state.ledger().free_on(id).map(|free| free.soon.without_unlimited()).unwrap_or_default();
        self.0.clone().minus(&own).fits(&state.ledger().used(id))
    }

    /// How long until the instance has been spare for long enough to be emptied into the others.
    pub fn due_in(state: &State, id: InstanceId) -> Millis {
        let cost = state.config().consolidation.after.saturating_mul(state.ledger().count_claims(id) as u64);
        cost.saturating_sub(elapsed(state, id, |review| review.needed_at))
    }
}

fn elapsed(state: &State, id: InstanceId, time: impl Fn(&Review) -> Millis) -> Millis {
    state.now().saturating_sub(time(&state.instances()[&id].transient.review).max(state.awake_since()))
}

/// Instances that would go, and those that would be paid for in their place.
pub struct Trade<'a> {
    pub sources: &'a [Candidate],
    pub added: Vec<&'a Offering>,
}

impl Trade<'_> {
    /// Per hour, in millionths.
    pub fn saving(&self, state: &State) -> Option<i64> {
        let (removed, added) = self.prices(state)?;
        Some(removed as i64 - added as i64)
    }

    /// The part of the sources' price that it saves. Where no instance has a price, smaller stands for cheaper.
    pub fn part_saved(&self, state: &State) -> f64 {
        let instances = || self.sources.iter().map(|source| &state.instances()[&source.id]);
        let has_prices = instances().any(|instance| instance.price(state.config()).is_some())
            || self.added.iter().any(|offering| offering.price.is_some());
        let (removed, added) = match self.prices(state) {
            Some(prices) => prices,
            None if has_prices && !self.added.is_empty() => return 0.0,
            None => (
                instances().map(|instance| instance.capacity.memory).sum(),
                self.added.iter().map(|offering| offering.capacity.memory).sum(),
            ),
        };
        if removed == 0 { 0.0 } else { 1.0 - added as f64 / removed as f64 }
    }

    /// The part of the sources' capacity that the fleet would still have.
    pub fn part_kept(&self, state: &State) -> f64 {
        let (mut removed, mut added) = (Resources::default(), Resources::default());
        self.sources.iter().for_each(|source| removed.add(&state.instances()[&source.id].capacity, 1));
        self.added.iter().for_each(|offering| added.add(&offering.capacity, 1));
        removed.limited().map(|(name, amount)| added.get(name) as f64 / amount as f64).fold(1.0, f64::min)
    }

    /// How long until the moves are worth a gain of this part of the sources' price, if nothing changes.
    pub fn due_in(&self, state: &State, gain: f64, is_saving: bool) -> Millis {
        let (after, count) = (state.config().consolidation.after, self.sources.len() as f64);
        let shortest = |time: fn(&Review) -> Millis| {
            self.sources.iter().map(|source| elapsed(state, source.id, time)).min().unwrap_or(0) as f64
        };
        // A launch counts as a move, for the time in which both instances are paid for.
        let moves = self.sources.iter().map(|source| state.ledger().count_claims(source.id)).sum::<usize>();
        let cost = after as f64 * (moves + self.added.len()) as f64 / count;

        // A lower price for the same capacity lasts as long as the containers do. Less capacity lasts until it is missed.
        let lasts = self.sources.iter().map(|source| source.lasts).min().unwrap_or(0) as f64;
        let spare = shortest(if self.added.is_empty() { |review| review.needed_at } else { |review| review.grown_at });
        let of_capacity = if is_saving { gain.min(1.0 - self.part_kept(state)) } else { 0.0 };
        let expected = (gain - of_capacity) * lasts + of_capacity * spare.min(lasts);
        ((cost - expected) / gain).max(after as f64 - shortest(|review| review.changed_at)).ceil() as Millis
    }

    /// An instance that is kept while it is idle, and has no price, costs nothing.
    fn prices(&self, state: &State) -> Option<(u64, u64)> {
        let removed = self.sources.iter().map(|source| state.instances()[&source.id].price(state.config()));
        let added = self.added.iter().map(|offering| offering.price.or(offering.is_kept_idle.then_some(0)));
        removed.sum::<Option<u64>>().zip(added.sum())
    }
}
