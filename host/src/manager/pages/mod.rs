//! Finds the containers that serve Spark's pages for a cluster or a run.

mod history;
mod subject;

pub(crate) use history::Histories;
pub use subject::{Entry, Source, Subject};
