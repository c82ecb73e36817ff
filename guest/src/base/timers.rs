//! Deadlines, at most one per key.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::time::Millis;

/// The keys of one instant, in the order in which they were set. Thousands share an instant, which keeps the tree small.
struct Instant<K> {
    /// Some may since have been cancelled or moved.
    keys: VecDeque<K>,
    live: usize,
}

pub struct Timers<K> {
    by_time: BTreeMap<Millis, Instant<K>>,
    by_key: FxHashMap<K, Millis>,
}

impl<K> Default for Timers<K> {
    fn default() -> Self {
        Self { by_time: BTreeMap::new(), by_key: FxHashMap::default() }
    }
}

impl<K: Eq + Hash + Clone> Timers<K> {
    /// Replaces the key's deadline.
    pub fn set(&mut self, key: K, at: Millis) {
        match self.by_key.insert(key.clone(), at) {
            Some(earlier) if earlier == at => return,
            Some(earlier) => self.leave(earlier),
            None => {}
        }
        let instant = self.by_time.entry(at).or_insert_with(|| Instant { keys: VecDeque::new(), live: 0 });
        instant.keys.push_back(key);
        instant.live += 1;
    }

    pub fn cancel(&mut self, key: &K) {
        if let Some(at) = self.by_key.remove(key) {
            self.leave(at);
        }
    }

    pub fn contains(&self, key: &K) -> bool {
        self.by_key.contains_key(key)
    }

    pub fn next(&self) -> Option<Millis> {
        self.by_time.first_key_value().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, now: Millis) -> Option<K> {
        let (at, instant) = self.by_time.range_mut(..=now).next()?;
        let key = std::iter::from_fn(|| instant.keys.pop_front()).find(|key| self.by_key.get(key) == Some(at))?;
        self.cancel(&key);
        Some(key)
    }

    fn leave(&mut self, at: Millis) {
        if let Entry::Occupied(mut instant) = self.by_time.entry(at) {
            instant.get_mut().live -= 1;
            if instant.get().live == 0 {
                instant.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_fires_once_at_its_latest_setting() {
        let mut timers = Timers::default();
        timers.set("moved", 10);
        timers.set("moved", 30);
        timers.set("kept", 20);
        timers.set("cancelled", 5);
        timers.cancel(&"cancelled");

        assert_eq!(timers.pop_due(19), None);
        assert_eq!([timers.pop_due(30), timers.pop_due(30), timers.pop_due(30)], [Some("kept"), Some("moved"), None]);
    }
}
