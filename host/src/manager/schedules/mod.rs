//! Runs and jobs that are submitted at the slots of a cron line. A schedule is a client of the manager, as a user is,
//! since each submission needs the host's uploads, secrets and grants.

mod commands;
mod record;
mod registry;
mod slots;
mod spec;

pub(crate) use record::{forget_all, uploads_of_all};
pub(crate) use registry::Schedules;
pub use spec::{Schedule, ScheduleSpec};
