//! `berth schedules`, and the flags that make a schedule of a run or a job.

use anyhow::{Result, bail};
use reqwest::Method;
use serde_json::Value;

use super::client::{Client, ClientError};
use super::global::{Format, Global};
use super::{discover, print};
use crate::manager::jobs::JobSpec;
use crate::manager::runs::RunSpec;
use crate::manager::schedules::{Schedule, ScheduleSpec};
use crate::model::timetable::Timetable;

#[derive(Clone, clap::Args)]
pub struct ScheduleFlags {
    /// Store it, to be submitted at each time of this cron line, such as "0 2 * * *"; --key names the schedule
    #[arg(long, value_name = "CRON", value_parser = cron_line)]
    schedule: Option<String>,
    /// The zone of those times, such as Europe/Berlin [default: UTC]
    #[arg(long, requires = "schedule", value_name = "NAME")]
    time_zone: Option<String>,
}

fn cron_line(line: &str) -> Result<String, String> {
    Timetable::new(line, None).map(|_| line.to_owned())
}

impl ScheduleFlags {
    pub fn are_given(&self) -> bool {
        self.schedule.is_some()
    }

    pub async fn store(
        &self,
        client: &Client,
        name: &str,
        run: Option<RunSpec>,
        job: Option<JobSpec>,
    ) -> Result<Schedule, ClientError> {
        let spec = ScheduleSpec {
            cron: self.schedule.clone().unwrap_or_default(),
            time_zone: self.time_zone.clone(),
            run,
            job,
        };
        client.call(Method::PUT, &["schedules", name], |request| request.json(&spec)).await
    }
}

/// Only the name goes to stdout, as for a run.
pub fn stored(schedule: &Schedule, global: &Global) -> Result<()> {
    if global.output == Format::Json {
        return print::json(schedule);
    }
    let trigger = global.command(&format!("schedules trigger {}", schedule.name));
    print::note(&format!("{} Try it now with `{trigger}`.", outlook(schedule)));
    print::line(&schedule.name)
}

fn outlook(Schedule { name, next_at, .. }: &Schedule) -> String {
    next_at
        .as_ref()
        .map_or_else(|| format!("Schedule {name} is paused."), |at| format!("Schedule {name} runs next at {at}."))
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let its slots pass, until it is resumed
    Pause {
        /// The schedule's name
        name: String,
    },
    /// Go on from its next slot
    Resume {
        /// The schedule's name
        name: String,
    },
    /// Submit its work now, and print the name of that
    Trigger {
        /// The schedule's name
        name: String,
    },
    /// Remove it; what it has submitted goes on
    Remove {
        /// The schedule's name
        name: String,
    },
}

pub async fn run(command: Option<Command>, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let (method, name, action) = match &command {
        None => return list(&client, global).await,
        Some(Command::Remove { name }) => return remove(&client, name, global).await,
        Some(Command::Pause { name }) => (Method::PUT, name, "pause"),
        Some(Command::Resume { name }) => (Method::DELETE, name, "pause"),
        Some(Command::Trigger { name }) => (Method::POST, name, "trigger"),
    };
    let schedule: Schedule = client.call(method, &["schedules", name, action], |request| request).await?;
    match (action, &schedule.error, &schedule.last) {
        ("trigger", Some(cause), _) => bail!("{cause}"),
        _ if global.output == Format::Json => print::json(&schedule),
        ("trigger", None, Some(work)) => {
            print::note(&format!("Follow it with `{}`.", global.command(&format!("wait --logs {work}"))));
            print::line(work)
        }
        _ => print::line(&outlook(&schedule)),
    }
}

async fn remove(client: &Client, name: &str, global: &Global) -> Result<()> {
    let answer: Value = client.call(Method::DELETE, &["schedules", name], |request| request).await?;
    match global.output {
        Format::Json => print::json(&answer),
        Format::Text => print::line(&format!("Schedule {name} is removed. What it has submitted goes on.")),
    }
}

async fn list(client: &Client, global: &Global) -> Result<()> {
    let schedules: Vec<Schedule> = client.list("schedules", &[]).await?;
    if global.output == Format::Json {
        return print::json_list(schedules);
    }
    if schedules.is_empty() {
        return print::line("No schedules. Store one with `berth submit --schedule` or `berth run --schedule`.");
    }
    let row = |Schedule { name, tenant, cron, time_zone, application, next_at, last, last_state, error, .. }| {
        let (next, state) = (next_at.unwrap_or_else(|| "paused".to_owned()), error.or(last_state).unwrap_or_default());
        [name, tenant, application, cron, time_zone, next, last.unwrap_or_default(), state]
    };
    let header = ["SCHEDULE", "TENANT", "RUNS", "CRON", "ZONE", "NEXT", "LAST", "STATE"];
    print::terse_table(header, &print::UNSHARED, schedules.into_iter().map(row))
}
