//! A schedule as the HTTP API takes and answers it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manager::jobs::JobSpec;
use crate::manager::runs::RunSpec;
use crate::model::timetable::Timetable;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("examples" = [{"cron": "0 2 * * *", "job": {"command": ["report"]}}]))]
pub struct ScheduleSpec {
    /// A minute, hour, day, month and weekday.
    pub cron: String,
    /// Such as `Europe/Berlin`. By default, UTC.
    pub time_zone: Option<String>,
    /// What each slot submits: either this or `job`. Its `name` is ignored.
    pub run: Option<RunSpec>,
    pub job: Option<JobSpec>,
}

impl ScheduleSpec {
    pub(super) fn timetable(&self) -> Result<Timetable, String> {
        Timetable::new(&self.cron, self.time_zone.as_deref())
    }

    pub(super) fn kind(&self) -> &'static str {
        if self.run.is_some() { "run" } else { "job" }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    pub name: String,
    pub tenant: String,
    pub cron: String,
    pub time_zone: String,
    #[schemars(extend("enum" = ["run", "job"]))]
    pub kind: String,
    /// The file's or the program's own name.
    pub application: String,
    pub paused: bool,
    /// Its next slot, unless it is paused. One in the past is waiting for `last` to end.
    pub next_at: Option<String>,
    /// The latest run or job that it has submitted, and its state for as long as that is kept.
    pub last: Option<String>,
    pub last_state: Option<String>,
    /// Why its latest slot could not be submitted.
    pub error: Option<String>,
}
