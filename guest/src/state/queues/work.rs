//! The items of the work queue.

use std::hash::Hash;

use crate::base::{ContainerId, InstanceId, Name};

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
}
