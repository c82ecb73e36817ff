//! What the host notes on clusters, runs and jobs. The component stores it unread.

use crate::model::contract::{RunStatus, property};

/// Annotations: what tells one request from another, and what a list shows of it.
pub(crate) const REQUEST: &str = "request";
pub(crate) const APPLICATION: &str = "application";

/// An annotation of a run that an outside scheduler has placed.
pub const INSTANCE: &str = "instance";

/// Annotations: what the component records the run under, and what size was chosen for it.
pub(crate) const WORKLOAD: &str = "workload";
pub const SIZING: &str = "sizing";

/// An annotation of a cluster that exists only to hold one run.
pub(crate) const RUN_ALONE: &str = "run-alone";

/// An annotation of a history server's cluster: the application that it shows.
pub(crate) const HISTORY_OF: &str = "history-of";

pub fn annotation<'a>(run: &'a RunStatus, name: &str) -> Option<&'a String> {
    property(&run.annotations, name)
}
