//! A map by id, in pages. Neighbouring ids are neighbours in memory, and growing never moves a million entries at once.

use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ops::Index;

use rustc_hash::FxHashMap;

use super::ids::{PAGE_SIZE, SerialId};

/// A page may hold a single value, so `V` should be as small as a pointer.
pub struct IdMap<K, V> {
    pages: FxHashMap<u64, Box<Page<V>>>,
    ids: PhantomData<K>,
}

struct Page<V> {
    slots: [Option<V>; PAGE_SIZE],
    len: usize,
}

impl<K, V> Default for IdMap<K, V> {
    fn default() -> Self {
        Self { pages: FxHashMap::default(), ids: PhantomData }
    }
}

impl<K: SerialId, V> IdMap<K, V> {
    pub fn get(&self, id: &K) -> Option<&V> {
        self.pages.get(&id.page())?.slots[id.slot()].as_ref()
    }

    pub fn get_mut(&mut self, id: &K) -> Option<&mut V> {
        self.pages.get_mut(&id.page())?.slots[id.slot()].as_mut()
    }

    pub fn insert(&mut self, id: K, value: V) {
        let new = || Box::new(Page { slots: [const { None }; PAGE_SIZE], len: 0 });
        let page = self.pages.entry(id.page()).or_insert_with(new);
        page.len += usize::from(page.slots[id.slot()].replace(value).is_none());
    }

    pub fn remove(&mut self, id: &K) -> Option<V> {
        let Entry::Occupied(mut page) = self.pages.entry(id.page()) else { return None };
        let value = page.get_mut().slots[id.slot()].take()?;
        page.get_mut().len -= 1;
        if page.get().len == 0 {
            page.remove();
        }
        Some(value)
    }
}

impl<K: SerialId, V> Index<&K> for IdMap<K, V> {
    type Output = V;

    fn index(&self, id: &K) -> &V {
        self.get(id).expect("references between records are kept whole")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::InstanceId;

    #[test]
    fn a_page_goes_with_its_last_value() {
        let (mut map, ids) = (IdMap::default(), [1, 63, 64, 1].map(InstanceId));
        ids.into_iter().zip(0..).for_each(|(id, value)| map.insert(id, value));
        assert_eq!(ids.map(|id| map.remove(&id)), [Some(3), Some(1), Some(2), None]);
        assert!(map.pages.is_empty());
    }
}
