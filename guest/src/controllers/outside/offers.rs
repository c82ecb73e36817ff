//! Offers the capacity that Berth's own queue has left to the frameworks that have registered.
//!
//! An offer is taken up, declined or withdrawn, or it expires. An instance has at most one. It yields to every claim,
//! so it cannot cause a launch, and it is not stored, so a restart withdraws them all.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::base::{Budget, IdMap, IdSet, InstanceId, Millis, Name};
use crate::model::{Resources, Tenant};
use crate::scheduler::OfferRound;
use crate::state::{State, Work};

/// Even the shortest gives the other frameworks their turn.
const SHORTEST_FILTER: Millis = 1000;

const LONGEST_FILTER: Millis = 3_600_000;

const MOST_FILTERS: usize = 1_000_000;

/// Capacity that a quota or a reservation has kept from being offered is looked at again after this long.
const LOOK_AGAIN_AFTER: Millis = 2000;

#[derive(Default)]
pub struct Offers {
    /// The frameworks that have asked for offers, and have not gone quiet since.
    active: FxHashMap<Name, Subscriber>,
    open: IdMap<InstanceId, Box<OpenOffer>>,
    /// By instance and framework.
    filters: FxHashMap<InstanceId, FxHashMap<Name, Declined>>,
    filter_count: usize,
    last_serial: u64,
    /// The version of the ledger up to which instances have been looked at.
    seen: u64,
    /// A quota or a reservation has kept capacity from being offered.
    is_held_back: bool,
    /// Instances to look at again, though they have not changed.
    again: IdSet<InstanceId>,
}

#[derive(Default)]
pub struct Subscriber {
    /// By serial number.
    pub offers: BTreeMap<u64, InstanceId>,
    /// Their sum.
    pub offered: Resources,
    /// When it last asked for them.
    seen_at: Millis,
}

pub struct OpenOffer {
    pub free: Resources,
    pub expires_at: Millis,
    framework: Name,
    serial: u64,
    made_at: Millis,
}

impl OpenOffer {
    pub fn id(&self, state: &State) -> String {
        id_of(state, self.serial)
    }
}

/// A framework does not want this much of an instance, or less, for now.
struct Declined {
    free: Resources,
    until: Millis,
}

impl Offers {
    pub fn subscriber(&self, framework: &Name) -> Option<&Subscriber> {
        self.active.get(framework)
    }

    /// The capacity of the offer, if it is open on this instance and was made to this framework.
    pub fn offered(
        &self,
        state: &State,
        tenant: &Tenant,
        framework: &Name,
        id: &str,
        instance: InstanceId,
    ) -> Option<&Resources> {
        let offer = self.open.get(&instance).filter(|offer| offer.framework == *framework && offer.id(state) == id)?;
        (state.frameworks()[framework].tenant == *tenant && state.now() < offer.expires_at).then_some(&offer.free)
    }

    /// Has the framework get offers, from now until it goes quiet.
    pub fn subscribe(&mut self, state: &mut State, framework: &Name) {
        if !self.active.contains_key(framework) {
            self.look_at_all();
        }
        self.active.entry(framework.clone()).or_default().seen_at = state.now();
        self.end_withdrawn(state);
    }

    pub fn unsubscribe(&mut self, state: &mut State, framework: &Name) {
        let subscriber = self.active.remove(framework).unwrap_or_default();
        subscriber.offers.into_values().for_each(|instance| self.end(state, instance, 0));
    }

    /// The framework's open offers, oldest first.
    pub fn page(
        &self,
        state: &State,
        framework: &Name,
        after: Option<&str>,
    ) -> impl Iterator<Item = (InstanceId, &OpenOffer)> {
        let first = after.and_then(|id| serial_of(state, id)).map_or(0, |serial| serial.saturating_add(1));
        let offers =
            self.active.get(framework).into_iter().flat_map(move |subscriber| subscriber.offers.range(first..));
        offers.map(|(_, instance)| (*instance, &*self.open[instance]))
    }

    pub fn decline(&mut self, state: &mut State, framework: &Name, ids: &[String], filter: Millis) {
        for id in ids {
            if let Some(instance) =
                serial_of(state, id).and_then(|serial| self.active.get(framework)?.offers.get(&serial))
            {
                self.end(state, *instance, filter.clamp(SHORTEST_FILTER, LONGEST_FILTER));
            }
        }
    }

    pub fn look_at_all(&mut self) {
        self.seen = 0;
    }

    /// Comes after scheduling, so that Berth's own queue has first call. Returns whether there was anything to do.
    pub fn make(&mut self, state: &mut State, budget: &mut Budget) -> bool {
        self.end_withdrawn(state);
        if self.active.is_empty() {
            self.again = IdSet::new();
            return false;
        }
        let mut round = None;
        while budget.remains()
            && let Some(instance) = self.next_instance(state)
        {
            budget.spend(1);
            if self.open.get(&instance).is_none() {
                let active = self.active.iter().map(|(name, subscriber)| (name, &subscriber.offered));
                let round = round.get_or_insert_with(|| OfferRound::new(state, active));
                let filters = self.filters.get(&instance);
                let has_declined = |name: &Name, free: &Resources| {
                    filters.and_then(|filters| filters.get(name)).is_some_and(|declined| declined.free.fits(free))
                };
                if let Some((framework, free)) = round.choose(state, instance, has_declined, budget) {
                    self.begin(state, framework, instance, free);
                }
            }
        }
        self.is_held_back |= round.as_ref().is_some_and(|round| round.is_held_back);
        // Only once it has come to the end, or a long pass would start again for ever.
        if budget.remains() && std::mem::take(&mut self.is_held_back) && !state.work().has_deadline(&Work::OfferAll) {
            state.wake_at(Work::OfferAll, state.now() + LOOK_AGAIN_AFTER);
        }
        round.is_some()
    }

    /// An offer or a filter on the instance has run out.
    pub fn reconcile(&mut self, state: &mut State, instance: InstanceId) {
        let now = state.now();
        if let Some(offer) = self.open.get(&instance).filter(|offer| now >= offer.expires_at) {
            let framework = offer.framework.clone();
            if self.active[&framework].seen_at <= offer.made_at {
                self.unsubscribe(state, &framework);
            } else {
                // It has the lowest share, so it would get the same back before each of the others has had it.
                let round = state.frameworks()[&framework].offer_timeout * self.active.len() as u64;
                self.end(state, instance, round.min(LONGEST_FILTER));
            }
        }
        let mut filters = self.filters.remove(&instance).unwrap_or_default();
        self.filter_count -= filters.extract_if(|_, declined| now >= declined.until).count();
        self.filters.extend((!filters.is_empty()).then_some((instance, filters)));
        self.again.insert(instance);
        self.watch(state, instance);
    }

    /// With a `filter`, its framework is not offered the same again for that long.
    pub fn end(&mut self, state: &mut State, instance: InstanceId, filter: Millis) {
        let Some(OpenOffer { framework, serial, free, .. }) = self.open.remove(&instance).map(|offer| *offer) else {
            return;
        };
        if let Some(subscriber) = self.active.get_mut(&framework) {
            subscriber.offers.remove(&serial);
            subscriber.offered.subtract(&free.without_unlimited(), 1);
        }
        state.set_offer(instance, None);
        if filter > 0 && self.filter_count < MOST_FILTERS {
            let declined = Declined { free, until: state.now() + filter };
            self.filter_count +=
                usize::from(self.filters.entry(instance).or_default().insert(framework, declined).is_none());
        }
        self.again.insert(instance);
        self.watch(state, instance);
    }

    pub fn end_withdrawn(&mut self, state: &mut State) {
        state.take_withdrawn_offers().into_iter().for_each(|instance| self.end(state, instance, 0));
    }

    fn begin(&mut self, state: &mut State, framework: Name, instance: InstanceId, free: Resources) {
        self.last_serial += 1;
        let (serial, made_at) = (self.last_serial, state.now());
        let subscriber = self.active.entry(framework.clone()).or_default();
        subscriber.offers.insert(serial, instance);
        subscriber.offered.add(&free.without_unlimited(), 1);
        state.set_offer(instance, Some(free.clone()));
        let expires_at = made_at + state.frameworks()[&framework].offer_timeout;
        self.open.insert(instance, Box::new(OpenOffer { free, expires_at, framework, serial, made_at }));
        self.watch(state, instance);
    }

    fn watch(&self, state: &mut State, instance: InstanceId) {
        let filters = self.filters.get(&instance).into_iter().flatten().map(|(_, declined)| declined.until);
        match filters.chain(self.open.get(&instance).map(|offer| offer.expires_at)).min() {
            Some(deadline) => state.wake_at(Work::Offer(instance), deadline),
            None => state.cancel_wake(&Work::Offer(instance)),
        }
    }

    fn next_instance(&mut self, state: &mut State) -> Option<InstanceId> {
        self.again.pop_first().or_else(|| {
            let (version, instance) = state.follow_ledger().after(self.seen).next()?;
            self.seen = version;
            Some(instance)
        })
    }
}

fn id_of(state: &State, serial: u64) -> String {
    format!("{:016x}-{serial}", state.nonce().value)
}

/// `None` for an offer from before a restart.
fn serial_of(state: &State, id: &str) -> Option<u64> {
    id.rsplit('-').next()?.parse().ok().filter(|serial| id_of(state, *serial) == id)
}
