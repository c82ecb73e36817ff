//! The work queue.

use std::collections::BTreeSet;
use std::hash::Hash;

use crate::base::{ContainerId, IdSet, InstanceId, Millis, Name, Timers};

/// A thing to reconcile, in the order in which that is done.
///
/// It names a thing, not an action: its controller works out the action from the state. So a restart needs only to
/// queue everything.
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
    Reservations,
    BestEffort,
    Offer(InstanceId),
    OfferAll,
    OldRunsAndJobs,
    OldAccounts,
    /// Looking for instances to consolidate.
    Review,
    /// The same, ahead of its time, since the disruption budget allows more.
    EarlyReview,
    /// What was given back has had its time to go.
    GivenBack,
}

/// The things to reconcile, now or at a deadline. Adding one twice is harmless.
#[derive(Default)]
pub struct WorkQueue {
    /// These two come by the thousand.
    instances: IdSet<InstanceId>,
    containers: IdSet<ContainerId>,
    others: BTreeSet<Work>,
    later: Timers<Work>,
}

impl WorkQueue {
    pub fn push(&mut self, work: Work) {
        match work {
            Work::Instance(id) => self.instances.insert(id),
            Work::Container(id) => self.containers.insert(id),
            other => _ = self.others.insert(other),
        }
    }

    /// Replaces the item's deadline.
    pub fn push_at(&mut self, work: Work, at: Millis) {
        self.later.set(work, at);
    }

    pub fn has_deadline(&self, work: &Work) -> bool {
        self.later.contains(work)
    }

    pub fn cancel_deadline(&mut self, work: &Work) {
        self.later.cancel(work);
    }

    /// Whether anything is due that comes before the containers.
    pub fn has_more_than_containers(&self) -> bool {
        !self.instances.is_empty() || self.others_precede(Work::Container(ContainerId(0)))
    }

    pub fn pop(&mut self, now: Millis) -> Option<Work> {
        if !self.instances.is_empty() && !self.others_precede(Work::Instance(InstanceId(0))) {
            self.instances.pop_first().map(Work::Instance)
        } else if !self.containers.is_empty() && !self.has_more_than_containers() {
            self.containers.pop_first().map(Work::Container)
        } else {
            self.others.pop_first().or_else(|| self.later.pop_due(now))
        }
    }

    /// Out of turn.
    pub fn pop_cluster(&mut self) -> Option<Work> {
        self.others.extract_if(Work::Cluster(Name::default())..Work::Container(ContainerId(0)), |_| true).next()
    }

    pub fn next_deadline(&self, now: Millis) -> Option<Millis> {
        let is_idle = self.instances.is_empty() && self.containers.is_empty() && self.others.is_empty();
        if is_idle { self.later.next() } else { Some(now) }
    }

    fn others_precede(&self, work: Work) -> bool {
        self.others.first().is_some_and(|first| *first < work)
    }
}
