//! Every decision that Berth makes, as a deterministic state machine.
//!
//! Commands and results record facts and queue [`work`]. `Manager::advance` then does that work, plans
//! for whatever lacks room, issues the calls that are due, and writes the changed records.

mod backoff;
mod census;
mod clusters;
mod component;
mod config;
mod constraints;
mod containers;
mod contract;
mod costs;
mod devices;
mod elasticity;
mod extensions;
mod fleet;
mod history;
mod ids;
mod jobs;
mod journal;
mod ledger;
mod manager;
mod memory;
mod offering;
mod operations;
mod outbox;
mod packing;
mod planning;
mod refusal;
mod resources;
mod restore;
mod retention;
mod runs;
mod schedulers;
mod sharing;
mod sizing;
mod timers;
mod usage;
mod work;

pub use component::Component;
