//! The one owner of all room: who claims what, and an index of what is left.

mod draft;
mod room;

use std::collections::{BTreeMap, BTreeSet};

pub use draft::{Bin, Draft, Market, Obstacle, Origin};
pub use room::{Room, Search};

use crate::ids::{ContainerId, InstanceId};
use crate::resources::Resources;

/// Which containers an instance takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intake {
    Any,
    /// Only those that already have a reservation.
    Reserved,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    pub has_booted: bool,
    pub intake: Intake,
}

impl Standing {
    const CLOSED: Self = Self { has_booted: false, intake: Intake::None };
    #[cfg(test)]
    const COMING: Self = Self { has_booted: false, intake: Intake::Any };
    #[cfg(test)]
    const READY: Self = Self { has_booted: true, intake: Intake::Any };
}

/// How a container has its room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It will use the room, and nothing else may be planned there.
    Reserved,
    /// It may be using the room.
    Taken,
    /// It may be using the room, but is leaving, so the room can be reserved.
    Freeing,
}

struct Claim {
    size: Resources,
    hold: Hold,
}

struct Account {
    capacity: Resources,
    standing: Standing,
    /// The sum of the claims, by [`Hold`].
    totals: [Resources; 3],
}

impl Account {
    fn total(&self, hold: Hold) -> &Resources {
        &self.totals[hold as usize]
    }

    /// `None` when nothing more fits, since every container needs memory.
    fn room(&self) -> Option<Room> {
        let soon = self.capacity.clone().minus(self.total(Hold::Reserved)).minus(self.total(Hold::Taken));
        let now =
            if self.standing.has_booted { soon.clone().minus(self.total(Hold::Freeing)) } else { Resources::default() };
        (soon.memory > 0 && self.standing.intake == Intake::Any).then(|| Room::existing(soon, now))
    }
}

/// Which kinds of room have appeared since they were last taken note of.
#[derive(Default)]
pub struct Gains {
    /// Room to plan on, or a place under `max_instances`.
    pub any: bool,
    /// Room that a waiting container could move to.
    pub ready: bool,
}

#[derive(Default)]
pub struct Ledger {
    accounts: BTreeMap<InstanceId, Account>,
    claims: BTreeMap<(InstanceId, ContainerId), Claim>,
    classes: BTreeMap<Room, BTreeSet<InstanceId>>,
    pub gains: Gains,
}

impl Ledger {
    pub fn open(&mut self, instance: InstanceId, capacity: Resources, standing: Standing) {
        self.accounts.insert(instance, Account { capacity, standing: Standing::CLOSED, totals: Default::default() });
        self.set_standing(instance, standing);
    }

    pub fn set_standing(&mut self, instance: InstanceId, standing: Standing) {
        self.change(instance, |account| account.standing = standing);
    }

    pub fn takes_new_containers(&self, instance: InstanceId) -> bool {
        self.accounts[&instance].standing.intake == Intake::Any
    }

    /// The instance must have no claims left.
    pub fn remove(&mut self, instance: InstanceId) {
        debug_assert!(self.claims_on(instance).next().is_none());
        self.set_standing(instance, Standing::CLOSED);
        self.accounts.remove(&instance);
        self.gains.any = true;
    }

    /// Makes or changes a container's claim.
    pub fn claim(&mut self, instance: InstanceId, container: ContainerId, size: &Resources, hold: Hold) {
        let before = self.claims.insert((instance, container), Claim { size: size.clone(), hold });
        if before.as_ref().is_some_and(|claim| claim.hold == hold) {
            return;
        }
        self.change(instance, |account| {
            if let Some(claim) = before {
                account.totals[claim.hold as usize].subtract(&claim.size, 1);
            }
            account.totals[hold as usize].add(size, 1);
        });
    }

    pub fn release(&mut self, instance: InstanceId, container: ContainerId) {
        if let Some(claim) = self.claims.remove(&(instance, container)) {
            self.change(instance, |account| account.totals[claim.hold as usize].subtract(&claim.size, 1));
        }
    }

    pub fn claims_on(&self, instance: InstanceId) -> impl DoubleEndedIterator<Item = (ContainerId, Hold)> {
        let range = (instance, ContainerId(0))..=(instance, ContainerId(u64::MAX));
        self.claims.range(range).map(|((_, container), claim)| (*container, claim.hold))
    }

    pub fn reservations_on(&self, instance: InstanceId) -> impl DoubleEndedIterator<Item = ContainerId> {
        self.claims_on(instance).filter(|(_, hold)| *hold == Hold::Reserved).map(|(container, _)| container)
    }

    /// What is taken or reserved on an instance, without counting room twice while it changes hands.
    pub fn used(&self, instance: InstanceId) -> Resources {
        let account = &self.accounts[&instance];
        let mut used = account.total(Hold::Reserved).clone();
        used.cover(account.total(Hold::Freeing));
        used.add(account.total(Hold::Taken), 1);
        used
    }

    /// Whether a reservation of this size can be taken up now without overcommitting the instance.
    pub fn can_start(&self, instance: InstanceId, size: &Resources) -> bool {
        let account = &self.accounts[&instance];
        let free = account.capacity.clone().minus(account.total(Hold::Taken)).minus(account.total(Hold::Freeing));
        account.standing.has_booted && account.standing.intake != Intake::None && free.fits(size)
    }

    /// The newest reservation, if the instance has closed or room that was counted on is not coming free.
    pub fn broken_reservation(&self, instance: InstanceId) -> Option<ContainerId> {
        let account = &self.accounts[&instance];
        let unpromised = account.capacity.clone().minus(account.total(Hold::Taken));
        if account.standing.intake != Intake::None && unpromised.fits(account.total(Hold::Reserved)) {
            return None;
        }
        self.reservations_on(instance).next_back()
    }

    /// The classes that can hold `size`, tightest first, each with its instances.
    fn classes_for(&self, search: Search, size: &Resources) -> impl Iterator<Item = (&Room, &BTreeSet<InstanceId>)> {
        let in_tier = self.classes.range(search.floor(size)..).take_while(move |(room, _)| search.covers(room));
        in_tier.filter(move |(room, _)| search.count_in(room, size) > 0)
    }

    pub fn find(&self, search: Search, size: &Resources) -> Option<InstanceId> {
        self.classes_for(search, size).find_map(|(_, instances)| instances.first().copied())
    }

    pub fn find_any(&self, size: &Resources) -> Option<InstanceId> {
        Search::IN_ORDER.into_iter().find_map(|search| self.find(search, size))
    }

    pub fn member_of(&self, class: &Room) -> Option<InstanceId> {
        self.classes.get(class)?.first().copied()
    }

    fn change(&mut self, instance: InstanceId, change: impl FnOnce(&mut Account)) {
        let account = self.accounts.get_mut(&instance).expect("every instance has an account");
        let before = account.room();
        change(account);
        let after = account.room();
        if before == after {
            return;
        }
        if let Some(room) = &after {
            self.gains.any |= !before.as_ref().is_some_and(|before| before.soon.fits(&room.soon));
            self.gains.ready |=
                room.now.memory > 0 && !before.as_ref().is_some_and(|before| before.now.fits(&room.now));
        }
        if let Some(room) = before
            && let Some(class) = self.classes.get_mut(&room)
            && class.remove(&instance)
            && class.is_empty()
        {
            self.classes.remove(&room);
        }
        if let Some(room) = after {
            self.classes.entry(room).or_default().insert(instance);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: InstanceId = InstanceId(1);
    const B: InstanceId = InstanceId(2);

    fn memory(amount: u64) -> Resources {
        Resources::of_memory(amount)
    }

    #[test]
    fn ready_room_beats_a_tighter_fit_that_is_still_booting() {
        let mut ledger = Ledger::default();
        ledger.open(A, memory(30), Standing::COMING);
        ledger.open(B, memory(60), Standing::READY);
        assert_eq!(ledger.find_any(&memory(30)), Some(B));

        ledger.set_standing(A, Standing::READY);
        assert_eq!(ledger.find_any(&memory(30)), Some(A));
    }

    #[test]
    fn room_being_freed_can_be_reserved_but_not_used() {
        let mut ledger = Ledger::default();
        ledger.open(A, memory(60), Standing::READY);
        ledger.claim(A, ContainerId(1), &memory(60), Hold::Freeing);
        assert_eq!((ledger.find(Search::READY, &memory(60)), ledger.find_any(&memory(60))), (None, Some(A)));

        ledger.claim(A, ContainerId(2), &memory(60), Hold::Reserved);
        assert!(!ledger.can_start(A, &memory(60)));
        assert_eq!(ledger.used(A), memory(60));

        ledger.release(A, ContainerId(1));
        assert!(ledger.can_start(A, &memory(60)));
        assert_eq!(ledger.find_any(&memory(1)), None);
    }

    #[test]
    fn a_stuck_unplace_breaks_only_the_reservations_that_counted_on_it() {
        let mut ledger = Ledger::default();
        ledger.open(A, memory(60), Standing::READY);
        ledger.claim(A, ContainerId(1), &memory(30), Hold::Freeing);
        ledger.claim(A, ContainerId(2), &memory(30), Hold::Reserved);
        ledger.claim(A, ContainerId(3), &memory(30), Hold::Reserved);
        assert_eq!(ledger.broken_reservation(A), None);

        ledger.claim(A, ContainerId(1), &memory(30), Hold::Taken);
        assert_eq!(ledger.broken_reservation(A), Some(ContainerId(3)));
        ledger.release(A, ContainerId(3));
        assert_eq!(ledger.broken_reservation(A), None);
    }
}
