//! Weighted Dominant Resource Fairness: the one order in which tenants get scarce capacity, whether for their own
//! containers, for best-effort work or as offers.
//!
//! The next to be served is whoever has the lowest share *after* that, as in Parkes, Procaccia and Shah's "Beyond
//! Dominant Resource Fairness". Going by the share before would let one huge container take others' shares.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::model::{Policy, Resources};

pub struct Member {
    pub policy: Rc<Policy>,
    pub used: Resources,
}

/// What a member would be served next.
pub struct Next<'a> {
    pub size: &'a Resources,
    pub priority: i32,
    pub arrival: u64,
    /// Whether its size counts towards the share that it is judged by.
    pub counts_size: bool,
}

/// A place in the order. Lower goes first.
///
/// Guarantees and priorities come before shares, or they would only preempt what had just been given to others.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Standing {
    is_unguaranteed: bool,
    priority: Reverse<i32>,
    /// Weighted: after being served, and before.
    shares: (u64, u64),
    arrival: u64,
}

pub struct FairQueue<K> {
    /// What shares are parts of.
    pub pool: Resources,
    members: BTreeMap<K, Member>,
    /// `None` comes before every standing.
    order: BTreeSet<(Option<Standing>, K)>,
}

impl<K: Ord + Clone> FairQueue<K> {
    pub fn new(pool: Resources) -> Self {
        Self { pool, members: BTreeMap::new(), order: BTreeSet::new() }
    }

    pub fn member(&self, key: &K) -> &Member {
        &self.members[key]
    }

    /// Changing what a member uses does not move it in the order.
    pub fn member_or_insert(&mut self, key: &K, new: impl FnOnce() -> Member) -> &mut Member {
        self.members.entry(key.clone()).or_insert_with(new)
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = (&K, &Member)> {
        self.members.iter()
    }

    pub fn standing(&self, key: &K, next: &Next) -> Standing {
        let Member { policy, used } = self.member(key);
        let after = used.clone().plus(next.size, next.counts_size.into());
        Standing {
            is_unguaranteed: !policy.guarantee.promises(used, next.size),
            priority: Reverse(next.priority),
            shares: (share(&after, policy, &self.pool), share(used, policy, &self.pool)),
            arrival: next.arrival,
        }
    }

    pub fn enqueue(&mut self, key: K, standing: Option<Standing>) {
        self.order.insert((standing, key));
    }

    pub fn first(&self) -> Option<&(Option<Standing>, K)> {
        self.order.first()
    }

    pub fn pop(&mut self) -> Option<(Option<Standing>, K)> {
        self.order.pop_first()
    }

    /// Adds to what a member uses.
    pub fn charge(&mut self, key: &K, size: &Resources, times: u32) {
        self.members.entry(key.clone()).and_modify(|member| member.used.add(size, times));
    }
}

/// The same order, for members that do not say what they want next. Each has a `T`, and goes by its number.
pub struct ShareOrder<T> {
    pool: Resources,
    /// Each with its share.
    members: Vec<(Member, u64, T)>,
    order: BTreeSet<(u64, usize)>,
}

impl<T> ShareOrder<T> {
    /// Members with equal shares keep the order in which they are given.
    pub fn new(pool: Resources, members: impl IntoIterator<Item = (Member, T)>) -> Self {
        let with_share = |(member, own): (Member, T)| {
            let share = share(&member.used, &member.policy, &pool);
            (member, share, own)
        };
        let members: Vec<_> = members.into_iter().map(with_share).collect();
        let order = members.iter().enumerate().map(|(number, (_, share, _))| (*share, number)).collect();
        Self { pool, members, order }
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Member, &T)> {
        self.order.iter().map(|(_, number)| (*number, &self.members[*number].0, &self.members[*number].2))
    }

    pub fn pop(&mut self) {
        self.order.pop_first();
    }

    /// Adds to what a member uses, which moves it back.
    pub fn charge(&mut self, number: usize, size: &Resources) -> &mut T {
        let (member, known, own) = &mut self.members[number];
        self.order.remove(&(*known, number));
        member.used.add(size, 1);
        *known = share(&member.used, &member.policy, &self.pool);
        self.order.insert((*known, number));
        own
    }
}

/// The dominant share over the weight. It is rounded, so that shares which are equal on paper tie.
fn share(used: &Resources, policy: &Policy, pool: &Resources) -> u64 {
    let share = used.dominant(pool).map_or(0.0, |(_, share)| share);
    (share * 1e9 / policy.weight as f64).round() as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::amounts;

    fn size(memory: u64, cpus: u64) -> Resources {
        Resources::request(&amounts(&[("memory", memory), ("cpus", cpus)])).unwrap()
    }

    fn serve(weights: [u64; 2], sizes: [Resources; 2], times: usize) -> [u32; 2] {
        let member =
            |weight| Member { policy: Policy { weight, ..Policy::default() }.into(), used: Resources::default() };
        let (mut order, mut served) =
            (ShareOrder::new(size(18, 9), weights.map(|weight| (member(weight), ()))), [0; 2]);
        for _ in 0..times {
            let (first, ..) = order.iter().next().unwrap();
            order.charge(first, &sizes[first]);
            served[first] += 1;
        }
        served
    }

    #[test]
    fn each_is_judged_by_the_resource_that_it_needs_most() {
        assert_eq!(serve([1, 1], [size(4, 1), size(1, 3)], 5), [3, 2]);
    }

    #[test]
    fn twice_the_weight_gets_twice_as_much() {
        assert_eq!(serve([2, 1], [size(1, 1), size(1, 1)], 9), [6, 3]);
    }
}
