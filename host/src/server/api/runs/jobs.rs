//! Jobs and their tasks.

use axum::Json;
use schemars::JsonSchema;
use serde::Deserialize;

use super::with_ended;
use crate::manager::Manager;
use crate::manager::jobs::{Job, JobSpec, Task};
use crate::model::views::Page;
use crate::server::api::extract::{Body, Path, Query};
use crate::server::api::paging::{WaitOptions, given, numbered, one_of, page, page_size};
use crate::server::api::state::Answer;

pub async fn submit(manager: Manager, Body(spec): Body<JobSpec>) -> Answer<Job> {
    Ok(Json(manager.submit_job(spec).await?))
}

pub async fn show(manager: Manager, Path(name): Path<String>, Query(options): Query<WaitOptions>) -> Answer<Job> {
    Ok(Json(match options.awaited(&with_ended(&Job::STATES))? {
        None => manager.job(&name).await?,
        Some((state, timeout)) => manager.wait_for_job(&name, state, timeout).await?,
    }))
}

pub async fn cancel(manager: Manager, Path(name): Path<String>) -> Answer<Job> {
    Ok(Json(manager.cancel_job(&name).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListOptions {
    /// With `false`, only those that are under way. With `true`, only the others.
    ended: Option<bool>,
    cursor: Option<String>,
    limit: Option<u32>,
}

pub async fn list(manager: Manager, Query(options): Query<ListOptions>) -> Answer<Page<Job>> {
    let limit = page_size(options.limit)?;
    let found = manager.jobs(options.ended, given(options.cursor), limit + 1).await?;
    Ok(page(found, limit, |job: &Job| job.name.clone()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskOptions {
    /// Only those in this state.
    state: Option<String>,
    /// The index of the first task to consider.
    cursor: Option<String>,
    limit: Option<u32>,
}

pub async fn tasks(
    manager: Manager,
    Path(name): Path<String>,
    Query(options): Query<TaskOptions>,
) -> Answer<Page<Task>> {
    let (limit, state) = (page_size(options.limit)?, given(options.state));
    let state = state.map(|state| one_of("state", &state, &Task::STATES)).transpose()?;
    let first = numbered(options.cursor, "the index of a task")?.unwrap_or(0);
    let found = manager.tasks(&name, state, first, limit + 1).await?;
    Ok(page(found, limit, |task: &Task| (task.index + 1).to_string()))
}
