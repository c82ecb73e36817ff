//! A sorted set of ids, as bits. Things that are made together have ids in a row, so a million take little.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::marker::PhantomData;

use super::ids::SerialId;

#[derive(Clone)]
pub struct IdSet<K> {
    /// A bit for each slot, by page. Holds no zeros.
    pages: BTreeMap<u64, u64>,
    len: usize,
    ids: PhantomData<K>,
}

impl<K> IdSet<K> {
    pub const fn new() -> Self {
        Self { pages: BTreeMap::new(), len: 0, ids: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<K> Default for IdSet<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: SerialId> IdSet<K> {
    pub fn contains(&self, id: &K) -> bool {
        self.bits(id.page()) & id.bit() != 0
    }

    pub fn insert(&mut self, id: K) {
        let bits = self.pages.entry(id.page()).or_default();
        self.len += usize::from(*bits & id.bit() == 0);
        *bits |= id.bit();
    }

    pub fn remove(&mut self, id: &K) {
        if let Entry::Occupied(mut bits) = self.pages.entry(id.page()) {
            self.len -= usize::from(*bits.get() & id.bit() != 0);
            *bits.get_mut() &= !id.bit();
            if *bits.get() == 0 {
                bits.remove();
            }
        }
    }

    pub fn first(&self) -> Option<K> {
        self.pages.first_key_value().and_then(|(page, bits)| K::all_in(*page, *bits).next())
    }

    pub fn last(&self) -> Option<K> {
        self.iter().next_back()
    }

    pub fn pop_first(&mut self) -> Option<K> {
        self.first().inspect(|first| self.remove(first))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = K> {
        self.pages().flat_map(|(page, bits)| K::all_in(page, bits))
    }

    pub fn after(&self, last: Option<K>) -> impl Iterator<Item = K> {
        let pages = self.pages.range(last.map_or(0, K::page)..);
        pages.flat_map(|(page, bits)| K::all_in(*page, *bits)).skip_while(move |id| Some(*id) <= last)
    }

    /// Up to `most` that follow `last`, starting again from the first. None comes twice.
    pub fn round_robin(&self, last: Option<K>, most: usize) -> Vec<K> {
        self.after(last).chain(self.iter()).take(most.min(self.len)).collect()
    }

    pub fn difference(&self, other: &Self) -> impl Iterator<Item = K> {
        self.pages().flat_map(|(page, bits)| K::all_in(page, bits & !other.bits(page)))
    }

    /// The pages that have any, each with its bits.
    pub fn pages(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> {
        self.pages.iter().map(|(page, bits)| (*page, *bits))
    }

    pub fn bits(&self, page: u64) -> u64 {
        self.pages.get(&page).copied().unwrap_or(0)
    }
}

impl<K: SerialId> Extend<K> for IdSet<K> {
    fn extend<I: IntoIterator<Item = K>>(&mut self, ids: I) {
        ids.into_iter().for_each(|id| self.insert(id));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::base::ContainerId;

    #[test]
    fn it_behaves_like_a_tree() {
        let (mut random, mut set, mut tree) = (fastrand::Rng::with_seed(1), IdSet::new(), BTreeSet::new());
        for _ in 0..3000 {
            let (id, earlier) = (ContainerId(random.u64(..200) + random.u64(..2) * (u64::MAX - 199)), set.clone());
            match random.u8(..5) {
                0 => assert_eq!(set.pop_first(), tree.pop_first()),
                1 => _ = (set.remove(&id), tree.remove(&id)),
                _ => _ = (set.insert(id), tree.insert(id)),
            }
            assert_eq!((set.len(), set.contains(&id)), (tree.len(), tree.contains(&id)));
            assert!(set.iter().rev().eq(tree.iter().rev().copied()));
            assert!(set.after(Some(id)).eq(tree.iter().copied().filter(|other| *other > id)));
            assert!(set.difference(&earlier).eq(tree.iter().copied().filter(|id| !earlier.contains(id))));
        }
    }

    #[test]
    fn a_round_starts_again_from_the_first_and_repeats_none() {
        let mut set = IdSet::new();
        set.extend([1, 70, 200].map(ContainerId));
        assert_eq!(set.round_robin(Some(ContainerId(70)), 5), [200, 1, 70].map(ContainerId));
    }
}
