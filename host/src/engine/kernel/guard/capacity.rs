//! What each instance holds.

use std::collections::HashMap;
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
    containers: HashMap<String, Size>,
}

impl Instance {
    pub fn new(capacity: Size) -> Self {
        Self { used: vec![0; capacity.len()], capacity, containers: HashMap::new() }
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
        size.iter().find(is_short).filter(|_| !self.containers.contains_key(container)).map(|amount| &*amount.name)
    }

    pub fn book(&mut self, container: String, size: Size) {
        if self.containers.insert(container, size.clone()).is_none() {
            self.count(&size, u64::saturating_add);
        }
    }

    pub fn release(&mut self, container: &str) {
        if let Some(size) = self.containers.remove(container) {
            self.count(&size, u64::saturating_sub);
        }
    }

    fn count(&mut self, size: &[Amount], change: fn(u64, u64) -> u64) {
        for (capacity, used) in self.capacity.iter().zip(&mut self.used) {
            *used = change(*used, amount_of(size, &capacity.name).unwrap_or(0));
        }
    }
}
