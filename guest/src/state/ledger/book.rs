//! The ledger itself.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use super::account::{Account, Claim, ClaimState, Eligibility, InstanceInfo, Sum};
use super::feed::Feed;
use super::free::{Class, Classes, Free, Outlook, Tier, first_of};
use crate::base::{ContainerId, IdMap, IdSet, InstanceId};
use crate::model::{Ask, Resources, Tallies};

/// Which kinds of capacity have appeared since they were last taken note of.
#[derive(Default)]
pub struct Gains {
    /// Capacity to plan on, or a place under `max_instances`.
    pub any: bool,
    /// Capacity that a waiting container could move to.
    pub ready: bool,
}

/// An instance's claims, sorted.
type Claims = VecDeque<(ContainerId, Claim)>;

struct Entry {
    account: Account,
    claims: Claims,
}

#[derive(Default)]
pub struct Ledger {
    accounts: IdMap<InstanceId, Box<Entry>>,
    instances: IdSet<InstanceId>,
    /// By category.
    sums: Vec<Sum>,
    /// Shared with simulations, and copied if it changes under one.
    classes: Rc<Classes>,
    times_emptied: u64,
    warm: usize,
    /// Of all instances together.
    pub capacity: Resources,
    pub gains: Gains,
    feed: Option<Feed>,
    /// Instances whose offer has had to yield.
    pub withdrawn: Vec<InstanceId>,
    /// Instances whose price, or whose division of it, may have changed.
    pub repriced: IdSet<InstanceId>,
}

impl Ledger {
    pub fn open(&mut self, instance: InstanceId, info: InstanceInfo) {
        self.accounts.insert(instance, Box::new(Entry { account: Account::default(), claims: Claims::new() }));
        self.instances.insert(instance);
        self.set_info(instance, info);
    }

    pub fn set_info(&mut self, instance: InstanceId, info: InstanceInfo) {
        let before = &self.accounts[&instance].account.info;
        let [old, new] = [before, &info].map(|info| info.capacity.without_unlimited());
        self.capacity.subtract(&old, 1);
        self.capacity.add(&new, 1);
        if let Some(sum) = before.category.map(|category| &mut self.sums[category]) {
            sum.count -= 1;
            sum.capacity.subtract(&old, 1);
        }
        if let Some(category) = info.category {
            self.sums.resize_with(self.sums.len().max(category + 1), Sum::default);
            self.sums[category].count += 1;
            self.sums[category].capacity.add(&new, 1);
        }
        self.change(instance, |account, _| account.info = info);
    }

    pub fn sum(&self, category: usize) -> &Sum {
        &self.sums[category]
    }

    /// `None` once the instance is gone.
    pub fn info(&self, instance: InstanceId) -> Option<&InstanceInfo> {
        self.accounts.get(&instance).map(|entry| &entry.account.info)
    }

    /// The instance must have no claims left.
    pub fn remove(&mut self, instance: InstanceId) {
        debug_assert!(self.claims_on(instance).next().is_none());
        self.set_info(instance, InstanceInfo::default());
        self.accounts.remove(&instance);
        self.instances.remove(&instance);
        self.feed.iter_mut().for_each(|feed| feed.note_removal(instance));
        self.gains.any = true;
    }

    /// Makes or changes a container's claim.
    pub fn claim(&mut self, instance: InstanceId, container: ContainerId, claim: Claim) {
        self.claim_all(instance, [(container, claim)].into_iter());
    }

    pub fn claim_all(&mut self, instance: InstanceId, new: impl ExactSizeIterator<Item = (ContainerId, Claim)>) {
        self.change(instance, |account, claims| {
            if claims.is_empty() {
                claims.reserve_exact(new.len());
            }
            for (container, claim) in new {
                account.add(&claim);
                match claims.binary_search_by_key(&container, |(id, _)| *id) {
                    Ok(at) => account.remove(&std::mem::replace(&mut claims[at].1, claim)),
                    Err(at) => claims.insert(at, (container, claim)),
                }
            }
        });
    }

    pub fn release(&mut self, instance: InstanceId, container: ContainerId) {
        self.change(instance, |account, claims| {
            let at = claims.binary_search_by_key(&container, |(id, _)| *id).ok();
            at.and_then(|at| claims.remove(at)).into_iter().for_each(|(_, claim)| account.remove(&claim));
        });
    }

    pub fn claims_on(&self, instance: InstanceId) -> impl DoubleEndedIterator<Item = (ContainerId, &Claim)> {
        self.accounts
            .get(&instance)
            .into_iter()
            .flat_map(|entry| &entry.claims)
            .map(|(container, claim)| (*container, claim))
    }

    pub fn count_claims(&self, instance: InstanceId) -> usize {
        self.accounts.get(&instance).map_or(0, |entry| entry.claims.len())
    }

    /// Leaves less than `amount` of the resource free.
    pub fn strand(&mut self, instance: InstanceId, resource: &str, amount: u64) {
        self.change(instance, |account, _| {
            let excess = account.free_soon().get(resource).saturating_sub(amount.saturating_sub(1));
            let stranded = account.stranded.get_or_insert_default();
            stranded.set(resource, stranded.get(resource).saturating_add(excess));
        });
    }

    pub fn unstrand(&mut self, instance: InstanceId) {
        if self.accounts[&instance].account.stranded.is_some() {
            self.change(instance, |account, _| account.stranded = None);
        }
    }

    pub fn containers_on(&self, instance: InstanceId) -> Vec<ContainerId> {
        self.claims_on(instance).map(|(container, _)| container).collect()
    }

    pub fn bound_to(&self, instance: InstanceId) -> impl DoubleEndedIterator<Item = ContainerId> {
        self.claims_on(instance).filter(|(_, claim)| claim.state == ClaimState::Bound).map(|(container, _)| container)
    }

    /// What is in use or bound on an instance, without counting capacity twice while it changes hands.
    pub fn used(&self, instance: InstanceId) -> Resources {
        self.accounts[&instance].account.used()
    }

    /// What is neither in use nor bound on an instance, whether or not it is open, and whom it holds.
    pub fn left_on(&self, instance: InstanceId) -> (Resources, &Tallies) {
        let account = &self.accounts[&instance].account;
        (account.free_soon(), &account.tallies)
    }

    pub fn is_warm(&self, instance: InstanceId) -> bool {
        self.accounts[&instance].account.is_warm()
    }

    pub fn warm_instances(&self) -> usize {
        self.warm
    }

    /// Whether a bound pod can start now without overcommitting the instance.
    pub fn can_start(&self, instance: InstanceId, ask: &Ask) -> bool {
        let account = &self.accounts[&instance].account;
        let InstanceInfo { capacity, has_booted, eligibility, .. } = &account.info;
        let free =
            || capacity.clone().minus(account.total(ClaimState::InUse)).minus(account.total(ClaimState::Freeing));
        let is_allowed = |most: u32| {
            let present = self.claims_on(instance).filter(|(_, claim)| claim.state != ClaimState::Bound);
            present.filter(|(_, claim)| claim.tag == ask.constraints.tag).count() < most as usize
        };
        *has_booted
            && *eligibility != Eligibility::Ineligible
            && free().fits(&ask.size)
            && ask.constraints.placement.max_per_instance.is_none_or(is_allowed)
    }

    /// The newest bound container, if the instance has closed or capacity that was counted on is not coming free.
    pub fn broken_binding(&self, instance: InstanceId) -> Option<ContainerId> {
        let account = &self.accounts[&instance].account;
        let unpromised = account.info.capacity.clone().minus(account.total(ClaimState::InUse));
        if account.info.eligibility != Eligibility::Ineligible && unpromised.fits(account.total(ClaimState::Bound)) {
            return None;
        }
        self.bound_to(instance).next_back()
    }

    pub fn follow(&mut self) -> &Feed {
        self.feed.get_or_insert_with(|| {
            let mut feed = Feed::default();
            self.instances.iter().for_each(|instance| feed.touch(instance));
            feed
        })
    }

    /// `None` if the instance is closed, full or gone.
    pub fn free_on(&self, instance: InstanceId) -> Option<&Free> {
        self.accounts.get(&instance)?.account.filed.as_ref().map(|(free, _)| free)
    }

    /// Within what is free there now. `None` ends the offer.
    pub fn set_offer(&mut self, instance: InstanceId, offered: Option<Resources>) {
        if let Some(entry) = self.accounts.get_mut(&instance) {
            entry.account.offered = offered;
        }
    }

    pub fn classes(&self) -> &Rc<Classes> {
        &self.classes
    }

    /// The class that the instance is in, and the one that it would be in if these containers were leaving.
    pub fn if_leaving(
        &self,
        instance: InstanceId,
        leaving: &BTreeSet<ContainerId>,
    ) -> (Option<Free>, Option<(Free, Outlook)>) {
        let mut account = self.accounts[&instance].account.clone();
        for (_, claim) in self.claims_on(instance).filter(|(container, _)| leaving.contains(container)) {
            account.remove(claim);
            if claim.state != ClaimState::Bound {
                account.add(&Claim { state: ClaimState::Freeing, ..claim.clone() });
            }
        }
        let staying = self.claims_on(instance).filter(|(container, _)| !leaving.contains(container));
        let outlook = account.outlook(staying.map(|(_, claim)| claim));
        (self.free_on(instance).cloned(), account.free().map(|free| (free, outlook)))
    }

    /// An instance of the class, or else one that differs only in how soon its capacity comes free.
    pub fn member_like(&self, class: &Free) -> Option<InstanceId> {
        let alike = |tier| {
            let bare = |free: &Free| Free {
                tallies: free.tallies.clone(),
                is_emptying: free.is_emptying,
                ..Free::floor(free.tier, free.offering, free.soon.clone())
            };
            let floor = Free { tier, ..bare(class) };
            let (free, members) = self.classes.range(&floor..).next()?;
            (bare(free) == floor).then_some(members)
        };
        let members = self.classes.get(class).or_else(|| alike(Tier::Ready)).or_else(|| alike(Tier::Later))?;
        Some(first_of(members).0)
    }

    pub fn size_of_class(&self, class: &Free) -> usize {
        self.classes.get(class).map_or(0, Class::len)
    }

    fn change(&mut self, instance: InstanceId, change: impl FnOnce(&mut Account, &mut Claims)) {
        let Entry { account, claims } = &mut **self.accounts.get_mut(&instance).expect("every instance has an account");
        let (was_warm, was_priced) = (account.is_warm(), account.info.price > 0);
        account.info.category.into_iter().for_each(|category| self.sums[category].used.subtract(&account.used(), 1));
        change(account, claims);
        account.info.category.into_iter().for_each(|category| self.sums[category].used.add(&account.used(), 1));
        self.warm = self.warm + usize::from(account.is_warm()) - usize::from(was_warm);
        if was_priced || account.info.price > 0 {
            self.repriced.insert(instance);
        }

        let after = account.free();
        if account.offered.take_if(|offered| !after.as_ref().is_some_and(|free| free.now.fits(offered))).is_some() {
            self.withdrawn.push(instance);
        }
        self.feed.iter_mut().for_each(|feed| feed.touch(instance));
        if account.filed.as_ref().map(|(free, _)| free) == after.as_ref() {
            return;
        }
        let before = account.filed.take();
        if let Some(free) = &after {
            let had = before.as_ref().map(|(free, _)| free);
            self.gains.any |= !had.is_some_and(|had| had.soon.fits(&free.soon));
            let had_as_much = |had: &Free| had.now.fits(&free.now) && had.leaving == free.leaving;
            self.gains.ready |= free.now.memory > 0 && !had.is_some_and(had_as_much);
        }
        let classes = Rc::make_mut(&mut self.classes);
        if let Some((free, turn)) = before
            && let Some(class) = classes.get_mut(&free)
            && class.remove(&(turn, instance)).is_some()
            && class.is_empty()
        {
            classes.remove(&free);
        }
        if let Some(free) = after {
            // The instance that emptied last is used first, so that the others reach their release.
            let is_idle = account.is_empty() && account.info.has_booted;
            self.times_emptied += u64::from(is_idle);
            let turn = if is_idle { u64::MAX - self.times_emptied } else { 0 };
            classes
                .entry(free.clone())
                .or_default()
                .insert((turn, instance), account.outlook(claims.iter().map(|(_, claim)| claim)));
            account.filed = Some((free, turn));
        }
    }
}
