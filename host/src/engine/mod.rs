//! Runs the component and stores what it decides. Nothing else touches wasmtime's instance of it, or the journal.

pub mod component;
pub mod kernel;
pub mod store;
