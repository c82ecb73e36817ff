//! Logs that outlast their containers: all of a run's output, and the ends of any other's and of Spark's executors'.
//!
//! A failure to save is logged, and holds up nothing.

mod archive;
mod database;
mod events;
mod executors;
mod lazy;
mod output;
mod tasks;

pub(crate) use archive::LogArchive;
pub use archive::{LogPage, RUN_OUTPUT_BYTES};
pub use database::{EventLog, LogFilter, SavedLog, check_logs, prepare_logs};
