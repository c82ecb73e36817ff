//! What the host does for runs: their files, and what they leave behind. The component decides the rest.

pub mod again;
mod commands;
mod queries;
mod sizing;
mod spec;
mod view;

pub(crate) use queries::Runs;
pub use spec::{InheritedFiles, RunSpec};
pub use view::Run;
