//! A standalone Spark cluster, as ordinary groups. The component knows nothing of Spark.

pub mod agent;
pub mod application;
pub mod backlog;
pub mod class_archive;
mod conf;
mod daemons;
pub mod driver;
pub mod event_log;
pub mod executor_logs;
mod explain;
pub mod failure;
#[cfg(test)]
mod fuzzing;
mod keys;
mod libraries;
mod locate;
pub mod pages;
pub mod pins;
mod platform;
mod preset;
mod private;
mod profile;
mod properties;
pub mod rest;
pub mod shares;
mod sizing;
mod spec;
mod state;
mod tables;
#[cfg(test)]
mod tests;
mod version;
mod view;

pub use conf::Conf;
pub use driver::CONNECT;
pub(crate) use driver::driver_size;
pub(crate) use locate::find_java;
pub use platform::Platform;
pub(crate) use private::looks_secret;
pub use profile::Profile;
pub(crate) use properties::read_properties;
pub use spec::{BACKLOG, MASTER, SparkSpec, WORKER};
pub use state::{SECRET_VARIABLE, SparkState};
pub use view::SparkView;
