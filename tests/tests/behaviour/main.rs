//! The manager's behaviour, one story a test, against the real component on a virtual clock.

mod commit_gate;
mod component;
#[allow(dead_code)]
#[path = "../../../host/src/util/fuzz.rs"]
mod fuzz;
mod fuzzing;
mod host_side;
mod library;
mod memory;
mod pools;
mod scale;
mod upgrades;
