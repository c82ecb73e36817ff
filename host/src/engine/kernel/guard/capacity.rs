//! What each instance holds.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use crate::model::contract::{Amount, amount_of};

pub type Size = Arc<[Amount]>;

/// Things of one size come in runs, so remembering the last saves nearly every copy.
#[derive(Default)]
pub struct Sizes {
    last: Size,
}

impl Sizes {
    pub fn share(&mut self, amounts: &[Amount]) -> Size {
        if *self.last != *amounts {
            self.last = amounts.into();
        }
        self.last.clone()
    }
}

pub struct Instance {
    capacity: Size,
    /// In the order of `capacity`.
    used: Vec<u64>,
    /// Sorted by the hashes of their ids, which take a fraction of the memory. A collision would only count less.
    containers: Vec<(u64, Size)>,
}

impl Instance {
    pub fn new(capacity: Size) -> Self {
        Self { used: vec![0; capacity.len()], capacity, containers: Vec::new() }
    }

    /// A resource of which too little is left for the container, unless that is here already.
    pub fn lacks<'a>(&self, container: &str, size: &'a [Amount]) -> Option<&'a str> {
        let is_short = |Amount { name, value }: &&Amount| match self
            .capacity
            .iter()
            .zip(&self.used)
            .find(|(capacity, _)| capacity.name == *name)
        {
            Some((capacity, used)) => used.saturating_add(*value) > capacity.value,
            None => name != "cpus" && *value > 0,
        };
        size.iter().find(is_short).filter(|_| self.find(container).1.is_err()).map(|amount| &*amount.name)
    }

    pub fn book(&mut self, container: &str, size: Size) {
        if let (hash, Err(at)) = self.find(container) {
            self.count(&size, u64::saturating_add);
            self.containers.insert(at, (hash, size));
        }
    }

    pub fn release(&mut self, container: &str) {
        if let (_, Ok(at)) = self.find(container) {
            let (_, size) = self.containers.remove(at);
            self.count(&size, u64::saturating_sub);
        }
    }

    fn find(&self, container: &str) -> (u64, Result<usize, usize>) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(container);
        (hash, self.containers.binary_search_by_key(&hash, |(known, _)| *known))
    }

    fn count(&mut self, size: &[Amount], change: fn(u64, u64) -> u64) {
        for (capacity, used) in self.capacity.iter().zip(&mut self.used) {
            *used = change(*used, amount_of(size, &capacity.name).unwrap_or(0));
        }
    }
}
