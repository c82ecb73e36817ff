//! Plain data: resources, offerings, specs and settings, each with the checks that a request must pass.

mod autoscale;
mod calls;
mod checks;
mod classes;
mod cluster_spec;
mod config;
mod consolidation;
mod constraints;
mod devices;
pub mod extensions;
mod group;
pub mod group_spec;
mod names;
mod obstacle;
mod offering;
mod outcome;
mod policies;
mod pool;
mod prices;
mod properties;
mod ranking;
pub mod refusal;
mod resources;
mod template;
pub mod template_spec;
mod tenant;
pub mod variables;
pub mod wit;
mod workload;
mod zone;

pub use autoscale::Autoscale;
pub use calls::{Answer, Outbox, Output, Request};
pub use checks::{Liveness, Probe};
pub use classes::{MEASURED, class_of};
pub use cluster_spec::{CheckedSpec, Settings};
pub use config::{Config, Objective};
pub use consolidation::Mobility;
pub use constraints::{Ask, Constraints, MOST_SELECTORS, Placement, Scope, Selector, Tallies, tag};
pub use devices::{DeviceGrant, DeviceLoads, DeviceNeed, most_pods};
pub use group::{Group, Groups, align_sidecars, align_with_runs, bytes_of_groups, has_followers};
pub use names::{WORKLOAD, check_name, check_scheduler_name, check_workload};
pub use obstacle::Obstacle;
pub use offering::{Offering, OfferingKey};
pub use outcome::{Outcome, Verdict, announcement};
pub use pool::DEFAULT_POOL;
pub use prices::{UnitPrices, describe_price};
pub use properties::{Properties, from_properties, to_properties};
pub use ranking::Ranking;
pub use refusal::invalid;
#[cfg(test)]
pub use resources::tests::amounts;
pub use resources::{Resources, UNLIMITED, describe_amount};
pub use template::{MAX_PORTS, Template};
pub use tenant::{Policy, Tenant};
pub use workload::{
    Role, TASK_GROUP, WorkloadKind, cluster_of_job, cluster_of_placement, group_of_run, refuse_reserved_cluster_name,
};
pub use zone::Zone;
