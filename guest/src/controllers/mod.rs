//! Everything that changes the state. Each controller owns one life cycle: a command records what is wanted, a result
//! records what has happened, and `reconcile` works out the next step from the state alone.
//!
//! From the bottom up, each of these uses only the ones before it:
//!
//! | Module | Owns |
//! |---|---|
//! | `history`, `run_costs`, `costs` | What is learnt from runs, and what they cost |
//! | `bad_instances` | Telling a bad instance from a bad command |
//! | `stopping` | The ways in which pods, runs, jobs and clusters end |
//! | `applier` | Carrying out the scheduler's proposals |
//! | `containers` | A container, from its bind to its unplace |
//! | `consolidation` | Moving containers, so that instances can be given up |
//! | `instances` | Launches, instances, listings and disruptions |
//! | `workloads` | Clusters, runs, jobs and autoscaling |
//! | `outside` | Outside schedulers' transactions and offers |
//! | `provisioning` | Running the scheduler for whatever lacks capacity |
//! | `restore`, `calls` | Starting from a backup; making calls and routing their results |
//! | `control_loop` | The order in which all of them work |

mod applier;
pub mod availability;
mod bad_instances;
pub mod calls;
pub mod consolidation;
pub mod containers;
mod control_loop;
pub mod costs;
pub mod history;
pub mod instances;
pub mod outside;
mod provisioning;
pub mod restore;
mod run_costs;
mod stopping;
pub mod workloads;

pub use control_loop::Controllers;
pub use costs::Billing;
pub use outside::{Offers, OpenOffer};
