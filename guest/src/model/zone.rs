//! The part of the fleet that a cluster is held to.

use std::fmt;

use super::offering::Offering;
use crate::base::Name;

/// A zone, a pool, or a zone of a pool.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Zone {
    /// `None` if there is only one.
    pub pool: Option<Name>,
    pub name: Option<Name>,
}

impl Zone {
    /// An offering whose zone is not known suits any zone of its pool.
    pub fn has(&self, offering: &Offering) -> bool {
        self.pool.as_deref().is_none_or(|pool| pool == offering.key.pool_name())
            && self.name.as_ref().zip(offering.key.zone.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.pool == other.pool && (self.name.is_none() || self.name == other.name)
    }

    /// `zone` or `pool`.
    pub fn kind(&self) -> &'static str {
        if self.name.is_some() { "zone" } else { "pool" }
    }
}

/// What follows its kind in a sentence.
impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.name, &self.pool) {
            (Some(name), Some(pool)) => write!(out, "{name} of pool {pool}"),
            (name, pool) => out.write_str(name.as_deref().or(pool.as_deref()).unwrap_or_default()),
        }
    }
}
