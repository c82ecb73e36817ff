//! Pools, each with a provider of its own.

use super::extensions;
use super::refusal::invalid;
use super::wit::{Extension, Refusal};
use crate::base::Name;

pub const DEFAULT_POOL: &str = "default";

pub struct Pool {
    pub name: Name,
    /// How many lower priorities there are.
    pub rank: usize,
    pub limit: Option<u32>,
}

impl Pool {
    /// Empty for a host that knows no pools.
    pub fn take_all(given: &mut Vec<Extension>) -> Result<Vec<Self>, Refusal> {
        let mut limits = extensions::take_properties(given, "pool-limits");
        let priorities = extensions::take_properties(given, extensions::POOLS);
        let malformed = || invalid("the priorities and the limits of pools must be whole numbers");
        let numbers = priorities.values().map(|text| text.parse::<i32>().map_err(|_| malformed()));
        let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
        let distinct: std::collections::BTreeSet<_> = numbers.iter().collect();
        let pool = |(name, priority): (String, &i32)| {
            super::names::check_name("pool", &name)?;
            let limit = limits.remove(&name).map(|text| text.parse().map_err(|_| malformed())).transpose()?;
            Ok(Self { name: name.into(), rank: distinct.iter().filter(|other| **other < priority).count(), limit })
        };
        priorities.into_keys().zip(&numbers).map(pool).collect()
    }

    /// An owner or a provider's id, as the host routes it.
    pub fn qualify(&self, id: &str) -> String {
        if *self.name == *DEFAULT_POOL { id.to_owned() } else { format!("{}:{id}", self.name) }
    }

    /// The provider's own form of such an id.
    pub fn unqualify<'a>(&self, id: &'a str) -> &'a str {
        id.strip_prefix(&self.qualify("")).unwrap_or(id)
    }
}
