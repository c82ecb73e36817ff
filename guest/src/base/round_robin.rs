//! Goes round a set, a few at a time.

use std::collections::BTreeSet;
use std::ops::Bound;

/// Up to `most` items that follow `last`, starting again from the first. None comes twice.
pub fn round_robin<T: Ord + Copy>(all: &BTreeSet<T>, last: Option<T>, most: usize) -> Vec<T> {
    let after = last.map_or(Bound::Unbounded, Bound::Excluded);
    all.range((after, Bound::Unbounded)).chain(all).take(most.min(all.len())).copied().collect()
}
