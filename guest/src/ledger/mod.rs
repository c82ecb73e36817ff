//! The one owner of all room: who claims what, and an index of what is left.

mod account;
mod draft;
mod feed;
mod market;
mod rank;
mod room;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use account::Account;
pub use account::{Claim, Hold, Intake, Standing};
pub use draft::{Bin, Draft, Origin, Placed};
pub use feed::Feed;
pub use market::{Market, Obstacle, Stock};
use rank::{Past, Rank, candidates_for};
use room::Tier;
pub use room::{Room, Search};
use rustc_hash::FxHashMap;

use crate::constraints::{Tallies, Want};
use crate::contract::Millis;
use crate::ids::{ContainerId, InstanceId};
use crate::resources::Resources;

/// Which kinds of room have appeared since they were last taken note of.
#[derive(Default)]
pub struct Gains {
    /// Room to plan on, or a place under `max_instances`.
    pub any: bool,
    /// Room that a waiting container could move to.
    pub ready: bool,
}

/// Instances with equal room, each after its turn.
type Class = BTreeMap<(u64, InstanceId), Past>;

/// The member whose turn it is.
fn first_of(class: &Class) -> (InstanceId, Past) {
    let ((_, instance), past) = class.first_key_value().expect("empty classes are removed");
    (*instance, *past)
}

#[derive(Default)]
pub struct Ledger {
    accounts: FxHashMap<InstanceId, Box<Account>>,
    /// Each instance's, sorted.
    claims: FxHashMap<InstanceId, VecDeque<(ContainerId, Claim)>>,
    /// Shared with drafts, and copied if it changes under one.
    classes: Rc<BTreeMap<Room, Class>>,
    times_emptied: u64,
    warm: usize,
    /// Of all instances together.
    pub capacity: Resources,
    pub gains: Gains,
    feed: Option<Feed>,
    /// Instances whose offer has had to yield.
    pub withdrawn: Vec<InstanceId>,
    /// Instances whose price, or whose division of it, may have changed.
    pub repriced: BTreeSet<InstanceId>,
}

impl Ledger {
    pub fn open(&mut self, instance: InstanceId, born: Millis, standing: Standing) {
        self.accounts.insert(instance, Box::new(Account::new(born)));
        self.set_standing(instance, standing);
    }

    pub fn set_standing(&mut self, instance: InstanceId, standing: Standing) {
        self.capacity.subtract(&self.accounts[&instance].standing.capacity.without_unlimited(), 1);
        self.capacity.add(&standing.capacity.without_unlimited(), 1);
        self.change(instance, |account| account.standing = standing);
    }

    /// `None` once the instance is gone.
    pub fn standing(&self, instance: InstanceId) -> Option<&Standing> {
        self.accounts.get(&instance).map(|account| &account.standing)
    }

    /// The instance must have no claims left.
    pub fn remove(&mut self, instance: InstanceId) {
        debug_assert!(self.claims_on(instance).next().is_none());
        self.set_standing(instance, Standing::default());
        self.accounts.remove(&instance);
        self.claims.remove(&instance);
        self.feed.iter_mut().for_each(|feed| feed.note_removal(instance));
        self.gains.any = true;
    }

    /// Makes or changes a container's claim.
    pub fn claim(&mut self, instance: InstanceId, container: ContainerId, claim: Claim) {
        let claims = self.claims.entry(instance).or_default();
        let before = match claims.binary_search_by_key(&container, |(id, _)| *id) {
            Ok(at) => Some(std::mem::replace(&mut claims[at].1, claim.clone())),
            Err(at) => {
                claims.insert(at, (container, claim.clone()));
                None
            }
        };
        if before.as_ref() != Some(&claim) {
            self.change(instance, |account| {
                before.iter().for_each(|before| account.remove(before));
                account.add(&claim);
            });
        }
    }

    pub fn release(&mut self, instance: InstanceId, container: ContainerId) {
        if let Some(claims) = self.claims.get_mut(&instance)
            && let Ok(at) = claims.binary_search_by_key(&container, |(id, _)| *id)
            && let Some((_, claim)) = claims.remove(at)
        {
            self.change(instance, |account| account.remove(&claim));
        }
    }

    pub fn claims_on(&self, instance: InstanceId) -> impl DoubleEndedIterator<Item = (ContainerId, &Claim)> {
        self.claims.get(&instance).into_iter().flatten().map(|(container, claim)| (*container, claim))
    }

    pub fn count_claims(&self, instance: InstanceId) -> usize {
        self.claims.get(&instance).map_or(0, VecDeque::len)
    }

    /// Leaves less than `amount` of the resource free.
    pub fn strand(&mut self, instance: InstanceId, resource: &str, amount: u64) {
        self.change(instance, |account| {
            let excess = account.free_soon().get(resource).saturating_sub(amount.saturating_sub(1));
            let stranded = account.stranded.get_or_insert_default();
            stranded.set(resource, stranded.get(resource).saturating_add(excess));
        });
    }

    pub fn unstrand(&mut self, instance: InstanceId) {
        if self.accounts[&instance].stranded.is_some() {
            self.change(instance, |account| account.stranded = None);
        }
    }

    pub fn containers_on(&self, instance: InstanceId) -> Vec<ContainerId> {
        self.claims_on(instance).map(|(container, _)| container).collect()
    }

    pub fn reservations_on(&self, instance: InstanceId) -> impl DoubleEndedIterator<Item = ContainerId> {
        self.claims_on(instance).filter(|(_, claim)| claim.hold == Hold::Reserved).map(|(container, _)| container)
    }

    /// What is taken or reserved on an instance, without counting room twice while it changes hands.
    pub fn used(&self, instance: InstanceId) -> Resources {
        let account = &self.accounts[&instance];
        let mut used = account.total(Hold::Reserved).clone();
        used.cover(account.total(Hold::Freeing));
        used.add(account.total(Hold::Taken), 1);
        used
    }

    /// What is neither taken nor reserved on an instance, whether or not it is open, and whom it holds.
    pub fn left_on(&self, instance: InstanceId) -> (Resources, &Tallies) {
        let account = &self.accounts[&instance];
        (account.free_soon(), &account.tallies)
    }

    pub fn is_warm(&self, instance: InstanceId) -> bool {
        self.accounts[&instance].is_warm()
    }

    pub fn warm_instances(&self) -> usize {
        self.warm
    }

    /// Whether a reservation can be taken up now without overcommitting the instance.
    pub fn can_start(&self, instance: InstanceId, want: &Want) -> bool {
        let account = &self.accounts[&instance];
        let Standing { capacity, has_booted, intake, .. } = &account.standing;
        let free = || capacity.clone().minus(account.total(Hold::Taken)).minus(account.total(Hold::Freeing));
        let is_allowed = |most: u32| {
            let present = self.claims_on(instance).filter(|(_, claim)| claim.hold != Hold::Reserved);
            present.filter(|(_, claim)| claim.tag == want.rule.tag).count() < most as usize
        };
        *has_booted
            && *intake != Intake::None
            && free().fits(&want.size)
            && want.rule.placement.max_per_instance.is_none_or(is_allowed)
    }

    /// The newest reservation, if the instance has closed or room that was counted on is not coming free.
    pub fn broken_reservation(&self, instance: InstanceId) -> Option<ContainerId> {
        let account = &self.accounts[&instance];
        let unpromised = account.standing.capacity.clone().minus(account.total(Hold::Taken));
        if account.standing.intake != Intake::None && unpromised.fits(account.total(Hold::Reserved)) {
            return None;
        }
        self.reservations_on(instance).next_back()
    }

    pub fn follow(&mut self) -> &Feed {
        self.feed.get_or_insert_with(|| {
            let (mut feed, instances) = (Feed::default(), self.accounts.keys().copied().collect::<BTreeSet<_>>());
            instances.into_iter().for_each(|instance| feed.touch(instance));
            feed
        })
    }

    /// `None` if the instance is closed, full or gone.
    pub fn room_on(&self, instance: InstanceId) -> Option<&Room> {
        self.accounts.get(&instance)?.filed.as_ref().map(|(room, _)| room)
    }

    /// Within what is free there now. `None` ends the offer.
    pub fn set_offer(&mut self, instance: InstanceId, offered: Option<Resources>) {
        self.accounts.get_mut(&instance).into_iter().for_each(|account| account.offered = offered.clone());
    }

    pub fn takes_at_once(&self, instance: InstanceId, want: &Want, market: &Market) -> bool {
        let takes =
            |room: &Room| want.rule.accepts(&market.offerings[room.offering]) && Search::READY.count_in(room, want) > 0;
        self.room_on(instance).is_some_and(takes)
    }

    /// Of the classes that can take the pod at once.
    pub fn one_of_each_class(&self, want: &Want, market: &Market) -> Vec<InstanceId> {
        let classes = Search::READY.scan(&self.classes, market.offerings, want).flatten();
        classes.map(|(_, class)| first_of(class).0).collect()
    }

    pub fn find(&self, search: Search, want: &Want, market: &Market) -> Option<InstanceId> {
        let classes = search.scan(&self.classes, market.offerings, want);
        let candidates = classes.flat_map(|of_offering| of_offering.take(candidates_for(want, 1)));
        let (_, best) = candidates.min_by_key(|(room, class)| Rank::of(room, first_of(class).1, want, market))?;
        Some(first_of(best).0)
    }

    pub fn find_any(&self, want: &Want, market: &Market) -> Option<InstanceId> {
        Search::EXISTING.into_iter().find_map(|search| self.find(search, want, market))
    }

    /// An instance of the class, or else one that differs only in how soon its room comes free.
    pub fn member_like(&self, class: &Room) -> Option<InstanceId> {
        let alike = |tier| {
            let bare = |room: &Room| Room {
                tallies: room.tallies.clone(),
                ..Room::floor(room.tier, room.offering, room.soon.clone())
            };
            let floor = Room { tier, ..bare(class) };
            let (room, members) = self.classes.range(&floor..).next()?;
            (bare(room) == floor).then_some(members)
        };
        let members = self.classes.get(class).or_else(|| alike(Tier::Ready)).or_else(|| alike(Tier::Later))?;
        Some(first_of(members).0)
    }

    pub fn size_of_class(&self, class: &Room) -> usize {
        self.classes.get(class).map_or(0, Class::len)
    }

    fn change(&mut self, instance: InstanceId, change: impl FnOnce(&mut Account)) {
        let account = self.accounts.get_mut(&instance).expect("every instance has an account");
        let (was_warm, was_priced) = (account.is_warm(), account.standing.price > 0);
        change(account);
        self.warm = self.warm + usize::from(account.is_warm()) - usize::from(was_warm);
        if was_priced || account.standing.price > 0 {
            self.repriced.insert(instance);
        }

        let after = account.room();
        if account.offered.take_if(|offered| !after.as_ref().is_some_and(|room| room.now.fits(offered))).is_some() {
            self.withdrawn.push(instance);
        }
        self.feed.iter_mut().for_each(|feed| feed.touch(instance));
        if account.filed.as_ref().map(|(room, _)| room) == after.as_ref() {
            return;
        }
        let before = account.filed.take();
        if let Some(room) = &after {
            let had = before.as_ref().map(|(room, _)| room);
            self.gains.any |= !had.is_some_and(|had| had.soon.fits(&room.soon));
            let had_as_much = |had: &Room| had.now.fits(&room.now) && had.leaving == room.leaving;
            self.gains.ready |= room.now.memory > 0 && !had.is_some_and(had_as_much);
        }
        let classes = Rc::make_mut(&mut self.classes);
        if let Some((room, turn)) = before
            && let Some(class) = classes.get_mut(&room)
            && class.remove(&(turn, instance)).is_some()
            && class.is_empty()
        {
            classes.remove(&room);
        }
        if let Some(room) = after {
            // The instance that emptied last is used first, so that the others reach their release.
            let is_idle = account.is_empty() && account.standing.has_booted;
            self.times_emptied += u64::from(is_idle);
            let turn = if is_idle { u64::MAX - self.times_emptied } else { 0 };
            classes.entry(room.clone()).or_default().insert((turn, instance), account.past());
            account.filed = Some((room, turn));
        }
    }
}
