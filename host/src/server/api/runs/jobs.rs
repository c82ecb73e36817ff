//! Jobs and their tasks.

use axum::Json;
use schemars::JsonSchema;
use serde::Deserialize;

use super::with_ended;
use crate::manager::Manager;
use crate::manager::jobs::{Job, JobSpec, Task};
use crate::model::views::Page;
use crate::server::api::extract::{Body, Path, Query};
use crate::server::api::paging::{WaitOptions, given, numbered, one_of};
use crate::server::api::search::SearchOptions;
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
    search: Option<String>,
    sort: Option<String>,
    cursor: Option<String>,
    limit: Option<u32>,
}

pub async fn list(manager: Manager, Query(options): Query<ListOptions>) -> Answer<Page<Job>> {
    let ListOptions { ended, search, sort, cursor, limit } = options;
    let read = |after, size| manager.jobs(ended, after, size);
    SearchOptions { search, sort, cursor, limit }.select(&manager.caller, read, |job| job.name.clone()).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskOptions {
    /// Only those in this state.
    state: Option<String>,
    search: Option<String>,
    sort: Option<String>,
    /// The index of the first task to consider.
    cursor: Option<String>,
    limit: Option<u32>,
}

pub async fn tasks(
    manager: Manager,
    Path(name): Path<String>,
    Query(options): Query<TaskOptions>,
) -> Answer<Page<Task>> {
    let TaskOptions { state, search, sort, cursor, limit } = options;
    let state = given(state).map(|state| one_of("state", &state, &Task::STATES)).transpose()?;
    numbered::<u32>(cursor.clone(), "the index of a task")?;
    let read = |first: Option<String>, size| {
        manager.tasks(&name, state, first.and_then(|index| index.parse().ok()).unwrap_or(0), size)
    };
    SearchOptions { search, sort, cursor, limit }
        .select(&manager.caller, read, |task| (task.index + 1).to_string())
        .await
}
