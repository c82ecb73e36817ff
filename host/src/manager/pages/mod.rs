//! Finds the containers that serve Spark's pages for a cluster or a run.

mod entry;
mod history;
mod subject;

pub use entry::Entry;
pub(crate) use history::Histories;
pub use subject::{Source, Subject};
