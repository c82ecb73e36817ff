//! What users ask for: clusters, runs and jobs. A command checks everything before it changes anything.

pub mod autoscaler;
pub mod clusters;
pub mod expiry;
pub mod jobs;
pub mod runs;
pub mod validation;
