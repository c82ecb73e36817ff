//! The manager's behaviour, one story a test, against the real component on a virtual clock.

mod admission;
mod autoscaling;
mod bad_instances;
mod classes;
mod commit_gate;
mod component;
mod constraints;
mod containers;
mod costs;
mod draining;
mod fairness;
#[allow(dead_code)]
#[path = "../../../host/src/fuzz.rs"]
mod fuzz;
mod fuzzing;
mod groups;
mod history;
mod holds;
mod instances;
mod jobs;
mod launches;
mod library;
mod liveness;
mod memory;
mod offers;
mod packing;
mod plans;
mod pods;
mod preemption;
mod quotas;
mod release;
mod requests;
mod restore;
mod room;
mod runs;
mod transactions;
mod upgrades;
mod warm_pool;
mod zones;
