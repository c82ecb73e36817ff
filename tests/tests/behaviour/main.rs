//! The manager's behaviour, one story a test, against the real component on a virtual clock.

mod admission;
mod commit_gate;
mod component;
mod containers;
mod groups;
mod instances;
mod launches;
mod requests;
