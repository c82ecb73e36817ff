//! What needs another look, now or at a deadline.
//!
//! An item names a thing, not an action: whoever tends it works out the action from its state. So queueing
//! one twice is harmless, and a restart needs only to queue everything.

use std::collections::BTreeSet;

use crate::contract::Millis;
use crate::ids::{ContainerId, InstanceId, Name};
use crate::timers::Timers;

/// In the order in which it is done.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Work {
    ListInstances,
    InspectNext,
    Offering(usize),
    Instance(InstanceId),
    Cluster(Name),
    Container(ContainerId),
    Pressure(InstanceId),
    Run(Name),
    Job(Name),
    Trial(Name),
    Holds,
    BestEffort,
    Offer(InstanceId),
    OfferAll,
    OldRunsAndJobs,
    OldAccounts,
}

#[derive(Default)]
pub struct Agenda {
    queued: BTreeSet<Work>,
    later: Timers<Work>,
}

impl Agenda {
    pub fn push(&mut self, work: Work) {
        self.queued.insert(work);
    }

    pub fn push_at(&mut self, work: Work, at: Millis) {
        self.later.set(work, at);
    }

    pub fn has_deadline(&self, work: &Work) -> bool {
        self.later.contains(work)
    }

    pub fn cancel_deadline(&mut self, work: &Work) {
        self.later.cancel(work);
    }

    pub fn pop(&mut self, now: Millis) -> Option<Work> {
        self.queued.pop_first().or_else(|| self.later.pop_due(now))
    }

    /// Whether an instance or a cluster is still to be tended.
    pub fn may_free_room(&self) -> bool {
        self.queued.first().is_some_and(|work| *work < Work::Container(ContainerId(0)))
    }

    /// Out of turn.
    pub fn pop_cluster(&mut self) -> Option<Name> {
        let Work::Cluster(name) = self.queued.range(Work::Cluster(Name::default())..).next()?.clone() else {
            return None;
        };
        self.queued.remove(&Work::Cluster(name.clone()));
        Some(name)
    }

    pub fn next(&self, now: Millis) -> Option<Millis> {
        if self.queued.is_empty() { self.later.next() } else { Some(now) }
    }
}

/// Bounds the work of one call. It counts steps, never time, so that decisions are reproducible.
pub struct Budget(usize);

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self(steps)
    }

    pub fn spend(&mut self, steps: usize) {
        self.0 = self.0.saturating_sub(steps);
    }

    pub fn left(&self) -> usize {
        self.0
    }

    pub fn remains(&self) -> bool {
        self.0 > 0
    }
}
