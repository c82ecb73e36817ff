//! One change to a container at a time, and none that starts it once it has been unplaced.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;

use crate::util::sync::lock;

/// A late place can only come from this process, and one that has begun holds a handle, so only recent
/// unplaces need remembering.
const UNPLACES_REMEMBERED: usize = 10_000;

#[derive(Default)]
pub struct ContainerLocks(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// Each with the number of its handles.
    in_use: HashMap<String, (Arc<Entry>, usize)>,
    unplaced: HashSet<String>,
    oldest_first: VecDeque<String>,
}

#[derive(Default)]
struct Entry {
    mutex: Arc<tokio::sync::Mutex<()>>,
    is_unplaced: AtomicBool,
}

/// Keeps one container's entry, for as long as a call or what it left running lasts.
pub struct LockHandle {
    table: Arc<Mutex<Table>>,
    container_id: String,
    entry: Arc<Entry>,
}

impl ContainerLocks {
    pub fn handle(&self, container_id: &str) -> LockHandle {
        let mut table = lock(&self.0);
        let was_unplaced = table.unplaced.contains(container_id);
        let (entry, handles) = table.in_use.entry(container_id.to_owned()).or_default();
        entry.is_unplaced.fetch_or(was_unplaced, Ordering::SeqCst);
        *handles += 1;
        LockHandle { table: self.0.clone(), container_id: container_id.to_owned(), entry: entry.clone() }
    }

    pub fn is_in_use(&self, container_id: &str) -> bool {
        lock(&self.0).in_use.contains_key(container_id)
    }
}

impl LockHandle {
    pub async fn lock(&self) -> OwnedMutexGuard<()> {
        self.entry.mutex.clone().lock_owned().await
    }

    pub fn is_unplaced(&self) -> bool {
        self.entry.is_unplaced.load(Ordering::SeqCst)
    }

    pub fn mark_unplaced(&self) {
        self.entry.is_unplaced.store(true, Ordering::SeqCst);
        let mut table = lock(&self.table);
        if table.unplaced.insert(self.container_id.clone()) {
            table.oldest_first.push_back(self.container_id.clone());
        }
        if table.oldest_first.len() > UNPLACES_REMEMBERED
            && let Some(oldest) = table.oldest_first.pop_front()
        {
            table.unplaced.remove(&oldest);
        }
    }
}

impl Drop for LockHandle {
    fn drop(&mut self) {
        let mut table = lock(&self.table);
        if let Some((_, handles)) = table.in_use.get_mut(&self.container_id) {
            *handles -= 1;
            if *handles == 0 {
                table.in_use.remove(&self.container_id);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_in_flight_learns_of_its_unplace_however_many_follow() {
        let locks = ContainerLocks::default();
        let place = locks.handle("slow");
        locks.handle("slow").mark_unplaced();
        (0..UNPLACES_REMEMBERED).for_each(|number| locks.handle(&number.to_string()).mark_unplaced());
        assert!(place.is_unplaced() && locks.handle("0").is_unplaced() && !locks.handle("other").is_unplaced());

        drop(place);
        let table = lock(&locks.0);
        assert_eq!((table.in_use.len(), table.unplaced.len()), (0, UNPLACES_REMEMBERED));
    }
}
