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
            shares: (self.share(&after, policy), self.share(used, policy)),
            arrival: next.arrival,
        }
    }

    pub fn enqueue(&mut self, key: K, standing: Option<Standing>) {
        self.order.insert((standing, key));
    }

    /// For a member that does not say what it wants next.
    pub fn enqueue_by_share(&mut self, key: K) {
        self.order.insert(self.place_by_share(key));
    }

    pub fn first(&self) -> Option<&(Option<Standing>, K)> {
        self.order.first()
    }

    pub fn pop(&mut self) -> Option<(Option<Standing>, K)> {
        self.order.pop_first()
    }

    pub fn in_order(&self) -> impl Iterator<Item = &K> {
        self.order.iter().map(|(_, key)| key)
    }

    /// Adds to what a member uses. If it was enqueued by its share, it moves back accordingly.
    pub fn charge(&mut self, key: &K, size: &Resources, times: u32) {
        let was_enqueued = self.order.remove(&self.place_by_share(key.clone()));
        self.members.entry(key.clone()).and_modify(|member| member.used.add(size, times));
        if was_enqueued {
            self.enqueue_by_share(key.clone());
        }
    }

    fn place_by_share(&self, key: K) -> (Option<Standing>, K) {
        let Member { policy, used } = self.member(&key);
        (Some(Standing { shares: (self.share(used, policy), 0), ..Standing::default() }), key)
    }

    /// The dominant share over the weight. It is rounded, so that shares which are equal on paper tie.
    fn share(&self, used: &Resources, policy: &Policy) -> u64 {
        let share = used.dominant(&self.pool).map_or(0.0, |(_, share)| share);
        (share * 1e9 / policy.weight as f64).round() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::amounts;

    fn size(memory: u64, cpus: u64) -> Resources {
        Resources::request(&amounts(&[("memory", memory), ("cpus", cpus)])).unwrap()
    }

    fn serve(weights: [u64; 2], sizes: [Resources; 2], times: usize) -> [u32; 2] {
        let (mut queue, mut served) = (FairQueue::new(size(18, 9)), [0; 2]);
        for (key, weight) in weights.into_iter().enumerate() {
            let policy = Policy { weight, ..Policy::default() }.into();
            queue.member_or_insert(&key, || Member { policy, used: Resources::default() });
            queue.enqueue_by_share(key);
        }
        for _ in 0..times {
            let key = queue.first().unwrap().1;
            queue.charge(&key, &sizes[key], 1);
            served[key] += 1;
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
