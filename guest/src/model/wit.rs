//! The data types that `wit-bindgen` generates, under short names. Only `api` uses the generated functions.

#[doc(hidden)]
#[allow(unsafe_code)]
pub mod generated {
    wit_bindgen::generate!({ world: "manager", additional_derives: [PartialEq], pub_export_macro: true });
}

pub use generated::berth::manager::cloud_provider::LaunchRequest;
pub use generated::berth::manager::instance_container::{ContainerRequest, Devices, InstanceRef, Probe, ScratchVolume};
pub use generated::berth::manager::journal::Event;
pub use generated::berth::manager::types::{
    Amount, Call, CallError, ErrorKind, Exit, Extension, ExtensionValue, Port, Property, Reason, Refusal,
};
pub use generated::exports::berth::manager::clusters::{
    Autoscale, ClusterSpec, ClusterStatus, ContainerStatus, Death, DrainStep, Endpoint, GroupSpec, GroupStatus,
    Liveness, Placement, Scratch, Selector, Template,
};
pub use generated::exports::berth::manager::consolidation::{Blocker, Move, Step, Survey};
pub use generated::exports::berth::manager::control::{Config, Objective, Offering, StoredRecord, Tenant};
pub use generated::exports::berth::manager::costs::{Bill, ClusterSpend, Spend};
pub use generated::exports::berth::manager::elasticity::{Consumer, Sample, WatchedGroup};
pub use generated::exports::berth::manager::fleet::{Census, FleetStatus, InstanceCount, InstanceStatus, StateCount};
pub use generated::exports::berth::manager::history::{Entry as HistoryEntry, Evidence as SizingEvidence};
pub use generated::exports::berth::manager::jobs::{JobSpec, JobStatus, TaskStatus};
pub use generated::exports::berth::manager::offers::{FrameworkSpec, FrameworkStatus, Offer};
pub use generated::exports::berth::manager::planning::{Explanation, Plan, PlannedLaunch, Share, Tally};
pub use generated::exports::berth::manager::results::{CheckResult, ListedContainer, ListedInstance};
pub use generated::exports::berth::manager::runs::{Home, RunSpec, RunStatus};
pub use generated::exports::berth::manager::shared_state::{Assignment, Changes, InstanceRoom, Transaction, Verdict};
pub use generated::exports::berth::manager::sharing::TenantStatus;
pub use generated::exports::berth::manager::sizing::{Candidate, Configuration, Goal, Recommendation, Trial};
pub use generated::exports::berth::manager::usage::{DueInstance, Measurement};

impl Reason {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }
}
