//! Prints jobs and their tasks.

use anyhow::Result;
use serde_json::json;

use crate::cli::global::{Format, Global};
use crate::cli::runs::show::{facts, running_time, state};
use crate::cli::wording::resources;
use crate::cli::work::Work;
use crate::cli::{discover, print};
use crate::manager::jobs::{Job, Task};
use crate::model::contract::DEFAULT_TENANT;
use crate::model::views::Page;

/// A job's page shows this many tasks; JSON has all of them.
const TASKS_SHOWN: &str = "50";

pub async fn all(global: &Global) -> Result<()> {
    let mut jobs: Vec<Job> = discover::connect(global).await?.list("jobs", &[]).await?;
    jobs.sort_by(|a, b| a.created_at.cmp(&b.created_at));
    match global.output {
        Format::Json => print::json_list(jobs),
        Format::Text if jobs.is_empty() => print::line("No jobs. Start one with `berth run`."),
        Format::Text => table(&jobs),
    }
}

pub fn table(jobs: &[Job]) -> Result<()> {
    let row = |job: &Job| {
        let took = running_time(&job.started_at, &job.ended_at).unwrap_or_default();
        let Job { name, tenant, priority, state, created_at, reason, .. } = job.clone();
        let succeeded = format!("{}/{}", job.succeeded, job.tasks);
        let [running, failed] = [job.running, job.failed].map(|count| count.to_string());
        let reason = reason.unwrap_or_default();
        [name, tenant, priority.to_string(), state, succeeded, running, failed, created_at, took, reason]
    };
    let header =
        ["JOB", "TENANT", "PRIORITY", "STATE", "SUCCEEDED", "RUNNING", "FAILED", "SUBMITTED", "RAN FOR", "REASON"];
    print::terse_table(header, &[&print::UNSHARED[..], &[("RAN FOR", "")]].concat(), jobs.iter().map(row))
}

pub async fn one(name: &str, task_state: Option<&str>, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let (job, route): (Job, _) = (client.get(&["jobs", name], &[]).await?, ["jobs", name, "tasks"]);
    let page: Page<Task> = match (task_state, global.output) {
        (None, Format::Text) => client.get(&route, &[("limit", TASKS_SHOWN)]).await?,
        _ => Page {
            items: client.list_at(&route, &[("state", task_state.unwrap_or_default())]).await?,
            next: None,
            total: None,
        },
    };
    if global.output == Format::Json {
        let mut job = json!(job);
        job["task_list"] = json!(page.items);
        return print::json(&job);
    }

    summary(&job, global)?;
    print::line("")?;
    if page.items.is_empty() {
        return print::line(&format!("No task is in the state {}.", task_state.unwrap_or_default()));
    }
    let row = |task: Task| {
        let took = running_time(&task.started_at, &task.ended_at).unwrap_or_default();
        let reason = task.reason.filter(|_| task.exit_code.is_none()).unwrap_or_default();
        let code = task.exit_code.map(|code| code.to_string()).unwrap_or_default();
        let container = task.container.unwrap_or_default();
        [task.index.to_string(), task.state, code, task.attempts.to_string(), took, container, reason]
    };
    let header = ["TASK", "STATE", "EXIT", "ATTEMPTS", "RAN FOR", "CONTAINER", "REASON"];
    print::terse_table(header, &[("REASON", "")], page.items.into_iter().map(row))?;
    if page.next.is_some() {
        print::line("… and more; `--state failed` lists those that have failed, and -o json all.")?;
    }
    let logs = global.command(&format!("logs job.{name}"));
    job.started_at
        .map_or(Ok(()), |_| print::line(&format!("\n`{logs}` prints their output, and with --task N, one's.")))
}

fn summary(job: &Job, global: &Global) -> Result<()> {
    state(&Work::Job(job.clone()), global)?;
    let rest = job.tasks.saturating_sub(job.succeeded + job.failed + job.running);
    let rest = (rest, if job.ended_at.is_some() { "cancelled" } else { "waiting" });
    let counts = [(job.succeeded, "succeeded"), (job.failed, "failed"), (job.running, "running"), rest];
    let counts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, state)| format!("{count} {state}")).collect();
    facts([
        ("Program", Some(job.application.clone()).filter(|name| !name.is_empty())),
        ("Tasks", Some(counts.join(", "))),
        ("Each", Some(resources(&job.resources))),
        ("Tenant", Some(job.tenant.clone()).filter(|tenant| tenant != DEFAULT_TENANT)),
        ("Priority", (job.priority != 0).then(|| job.priority.to_string())),
        ("Workload", job.workload.clone()),
        ("Submitted", Some(job.created_at.clone())),
        ("Started", job.started_at.clone()),
        ("Ended", job.ended_at.clone()),
    ])
}
