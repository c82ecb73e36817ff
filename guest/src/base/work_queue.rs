//! A set of things to reconcile, now or at a deadline. Adding one twice is harmless.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::ops::Range;

use super::time::Millis;
use super::timers::Timers;

pub struct WorkQueue<T> {
    due: BTreeSet<T>,
    later: Timers<T>,
}

impl<T> Default for WorkQueue<T> {
    fn default() -> Self {
        Self { due: BTreeSet::new(), later: Timers::default() }
    }
}

impl<T: Ord + Hash + Clone> WorkQueue<T> {
    pub fn push(&mut self, item: T) {
        self.due.insert(item);
    }

    /// Replaces the item's deadline.
    pub fn push_at(&mut self, item: T, at: Millis) {
        self.later.set(item, at);
    }

    pub fn has_deadline(&self, item: &T) -> bool {
        self.later.contains(item)
    }

    pub fn cancel_deadline(&mut self, item: &T) {
        self.later.cancel(item);
    }

    /// The lowest of the items that were pushed without a deadline.
    pub fn first(&self) -> Option<&T> {
        self.due.first()
    }

    pub fn pop(&mut self, now: Millis) -> Option<T> {
        self.due.pop_first().or_else(|| self.later.pop_due(now))
    }

    /// Takes the lowest item in the range out of turn.
    pub fn pop_within(&mut self, range: Range<T>) -> Option<T> {
        self.due.extract_if(range, |_| true).next()
    }

    pub fn next_deadline(&self, now: Millis) -> Option<Millis> {
        if self.due.is_empty() { self.later.next() } else { Some(now) }
    }
}
