//! What can be launched.

use crate::constraints::Want;
use crate::contract::Millis;
use crate::offering::Offering;

#[derive(Clone, Copy)]
pub struct Market<'a> {
    pub offerings: &'a [Offering],
    pub stock: &'a dyn Stock,
    /// How many instances may be added.
    pub headroom: usize,
    pub now: Millis,
}

pub trait Stock {
    /// How many of an offering may be launched.
    fn available(&self, offering: usize) -> u32;
}

/// The same number of every offering.
impl Stock for u32 {
    fn available(&self, _offering: usize) -> u32 {
        *self
    }
}

impl Market<'_> {
    /// How many of an offering could be added, if nothing else were.
    pub fn launchable(&self, offering: usize) -> u32 {
        self.stock.available(offering).min(self.headroom.try_into().unwrap_or(u32::MAX))
    }

    /// The offerings that will do, each with how many pods it holds.
    pub fn holding(&self, want: &Want) -> impl Iterator<Item = (usize, u32)> {
        self.offerings.iter().map(|offering| want.count_on(offering)).enumerate().filter(|(_, each)| *each > 0)
    }

    /// The best that a launch can do for the pod's preferences.
    pub fn best_preference(&self, want: &Want) -> usize {
        if want.rule.placement.prefer.is_empty() {
            return 0;
        }
        let available = self.holding(want).filter(|(offering, _)| self.stock.available(*offering) > 0);
        available.map(|(offering, _)| want.rule.preference(&self.offerings[offering])).max().unwrap_or(0)
    }
}

/// Why some containers found no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    MaxInstances,
    /// No more can be had of any offering that would do.
    Unavailable,
    /// No offering would do.
    Unsuitable,
    Quota,
    /// A job has had as many instances launched as it allows.
    JobLimit,
    /// What there is, is held for a cluster that has waited long.
    Held,
    /// The manager's own.
    Memory,
}

impl Obstacle {
    pub fn allows_preemption(self) -> bool {
        matches!(self, Self::MaxInstances | Self::Unavailable | Self::Quota)
    }
}
