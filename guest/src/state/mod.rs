//! Everything that the manager knows: the records, and the ledger and indexes that are derived from them.
//!
//! Other layers read it freely, and change it only through the typed changes in `changes`. Each of those keeps the
//! indexes in step, marks the record to be stored, and wakes whatever has to react.
//!
//! The exception is what is called transient: observations such as failure counts and measurements. They are not
//! stored and nothing is derived from them, so their controller edits them in place.

mod changes;
mod indexes;
mod ledger;
mod queries;
mod queues;
mod records;
mod start;
mod store;
mod transient;

pub use changes::{Adoptee, ClusterChange, ContainerChange, InstanceChange, JobChange, LaunchChange, RunChange};
pub use indexes::{Members, Retained};
#[cfg(test)]
pub use ledger::InstanceInfo;
pub use ledger::{
    Claim, ClaimState, Class, Classes, Eligibility, Free, Ledger, Outlook, SERVICE_HEAD_START, Tenure, Tier, first_of,
};
pub use queues::{Attempt, Operation, QueuePosition, Reservation, ReservationBackoff, Work};
pub use records::{
    BootFailures, Cause, Choice, Cluster, Consolidation, Container, ContainerState, CostAccount, Death, Disruption,
    Entry, Failure, Framework, Inheritance, InstanceState, Job, Launch, Leader, Observation, Observed, Phase,
    PortNumbers, Records, Relocation, Restore, Retries, Run, Saving, Stage, Task, TaskAttempt, Undersize, task_key,
};
pub use store::State;
pub use transient::{
    FailedCheck, FailureTracker, Health, PartialListing, Peak, PoolListings, Review, STRIKES, Samples, Subject, Trial,
};
