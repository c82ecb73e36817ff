//! Free capacity, in the order in which it is searched.

use std::collections::BTreeMap;

use super::tenure::Tenure;
use crate::base::InstanceId;
use crate::model::{Ask, Resources, Tallies};

/// How near at hand an instance's capacity is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Some of it can be used at once.
    Ready,
    /// All of it is still booting or being freed.
    Later,
    /// The instance exists only in a simulation.
    Simulated,
}

/// What an instance has left. Instances with equal capacity form one class, and are interchangeable.
///
/// Within a tier and an offering it sorts by memory, so a search can start at the tightest that may fit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Free {
    pub tier: Tier,
    pub offering: usize,
    /// Free once the instance has booted and its unplaces are confirmed.
    pub soon: Resources,
    pub tallies: Tallies,
    /// See [`InstanceInfo`](super::InstanceInfo).
    pub is_emptying: bool,
    /// The part of `soon` which is free now.
    pub now: Resources,
    /// Those that are still there, but not in `tallies`.
    pub leaving: Tallies,
}

impl Free {
    /// No capacity of the tier and offering that has this much sorts before it.
    pub fn floor(tier: Tier, offering: usize, soon: Resources) -> Self {
        let (tallies, leaving) = (Tallies::new(), Tallies::new());
        Self { tier, offering, soon, tallies, is_emptying: false, now: Resources::default(), leaving }
    }

    pub fn without(&self, ask: &Ask, count: u32) -> Self {
        let mut free = self.clone();
        free.soon.subtract(&ask.size, count);
        free.now.subtract(&ask.size, count);
        if free.tier == Tier::Ready && free.now.memory == 0 {
            free.tier = Tier::Later;
        }
        if let Some(tag) = &ask.constraints.tag {
            *free.tallies.entry(tag.clone()).or_default() += count;
        }
        free
    }
}

/// What ranking knows of an instance beyond its capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outlook {
    pub tenure: Tenure,
    pub is_empty: bool,
}

/// Instances with equal capacity, each after its turn.
pub type Class = BTreeMap<(u64, InstanceId), Outlook>;

/// The member whose turn it is.
pub fn first_of(class: &Class) -> (InstanceId, Outlook) {
    let ((_, instance), outlook) = class.first_key_value().expect("empty classes are removed");
    (*instance, *outlook)
}

/// The classes, in the order of their free capacity.
pub type Classes = BTreeMap<Free, Class>;
