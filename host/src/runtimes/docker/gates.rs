//! One change to a container at a time, and none that starts it once it has been unplaced.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;

use crate::lock;

/// A late place can only come from this process, and one that has begun holds its gate open, so only recent
/// unplaces need remembering.
const UNPLACES_REMEMBERED: usize = 10_000;

#[derive(Default)]
pub struct Gates(Arc<Mutex<Books>>);

#[derive(Default)]
struct Books {
    /// Each with the number of its visitors.
    in_use: HashMap<String, (Arc<Gate>, usize)>,
    unplaced: HashSet<String>,
    oldest_first: VecDeque<String>,
}

#[derive(Default)]
struct Gate {
    turn: Arc<tokio::sync::Mutex<()>>,
    is_unplaced: AtomicBool,
}

/// An interest in one container, for as long as a call or what it left running lasts.
pub struct Visit {
    books: Arc<Mutex<Books>>,
    container_id: String,
    gate: Arc<Gate>,
}

impl Gates {
    pub fn visit(&self, container_id: &str) -> Visit {
        let mut books = lock(&self.0);
        let was_unplaced = books.unplaced.contains(container_id);
        let (gate, visitors) = books.in_use.entry(container_id.to_owned()).or_default();
        gate.is_unplaced.fetch_or(was_unplaced, Ordering::SeqCst);
        *visitors += 1;
        Visit { books: self.0.clone(), container_id: container_id.to_owned(), gate: gate.clone() }
    }

    pub fn is_in_use(&self, container_id: &str) -> bool {
        lock(&self.0).in_use.contains_key(container_id)
    }
}

impl Visit {
    pub async fn turn(&self) -> OwnedMutexGuard<()> {
        self.gate.turn.clone().lock_owned().await
    }

    pub fn is_unplaced(&self) -> bool {
        self.gate.is_unplaced.load(Ordering::SeqCst)
    }

    pub fn mark_unplaced(&self) {
        self.gate.is_unplaced.store(true, Ordering::SeqCst);
        let mut books = lock(&self.books);
        if books.unplaced.insert(self.container_id.clone()) {
            books.oldest_first.push_back(self.container_id.clone());
        }
        if books.oldest_first.len() > UNPLACES_REMEMBERED
            && let Some(oldest) = books.oldest_first.pop_front()
        {
            books.unplaced.remove(&oldest);
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let mut books = lock(&self.books);
        if let Some((_, visitors)) = books.in_use.get_mut(&self.container_id) {
            *visitors -= 1;
            if *visitors == 0 {
                books.in_use.remove(&self.container_id);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_in_flight_learns_of_its_unplace_however_many_follow() {
        let gates = Gates::default();
        let place = gates.visit("slow");
        gates.visit("slow").mark_unplaced();
        (0..UNPLACES_REMEMBERED).for_each(|number| gates.visit(&number.to_string()).mark_unplaced());
        assert!(place.is_unplaced() && gates.visit("0").is_unplaced() && !gates.visit("other").is_unplaced());

        drop(place);
        let books = lock(&gates.0);
        assert_eq!((books.in_use.len(), books.unplaced.len()), (0, UNPLACES_REMEMBERED));
    }
}
