//! The output of containers and runs, live or saved.

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::backends::logs::LogStart;
use crate::manager::logs::{LogFilter, LogPage, SavedLog};
use crate::manager::runs::Runs;
use crate::model::contract::ErrorKind;
use crate::model::units::Span;
use crate::model::views::Page;
use crate::server::api::extract::{Path, Query};
use crate::server::api::paging::{given, numbered, page, page_size};
use crate::server::api::problem::Problem;
use crate::server::api::state::Answer;

const LOG_TIMEOUT: Span = Span::seconds(30);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogOptions {
    /// Where to start: the last answer's `next`.
    offset: Option<u64>,
    /// Start this far before the end instead.
    tail_bytes: Option<u64>,
    /// One of the container's saved files, in place of its output.
    #[serde(default)]
    file: String,
}

pub async fn of_container(runs: Runs, Path(id): Path<String>, Query(options): Query<LogOptions>) -> Answer<LogPage> {
    read(&runs, &id, &options).await?.map(Json).ok_or_else(|| match &*options.file {
        "" => Problem::not_found(format!("there is no container {id:?}, and no saved log of one")),
        file => Problem::not_found(format!("no file {file:?} has been saved of container {id:?}")),
    })
}

pub async fn of_run(runs: Runs, Path(name): Path<String>, Query(options): Query<LogOptions>) -> Answer<LogPage> {
    let run = runs.get(&name).await?;
    let page = match &run.container {
        Some(container) => read(&runs, container, &options).await?,
        None => None,
    };
    Ok(Json(LogPage { is_final: run.has_ended(), ..page.unwrap_or_default() }))
}

/// Of its latest attempt.
pub async fn of_task(
    runs: Runs,
    Path((job, index)): Path<(String, u32)>,
    Query(options): Query<LogOptions>,
) -> Answer<LogPage> {
    let task = runs.manager.tasks(&job, None, index, 1).await?.pop();
    let task = task.ok_or_else(|| Problem::not_found(format!("job {job} has no task {index}; they count from 0")))?;
    let Some(container) = &task.container else {
        return Ok(Json(LogPage { is_final: task.has_ended(), ..LogPage::default() }));
    };
    let lost = format!("the output of task {index} of job {job} is no longer kept, or could not be saved");
    read(&runs, container, &options).await?.map(Json).ok_or_else(|| Problem::not_found(lost))
}

async fn read(runs: &Runs, id: &str, options: &LogOptions) -> Result<Option<LogPage>, Problem> {
    let start = match (options.offset, options.tail_bytes) {
        (offset, None) => LogStart::Offset(offset.unwrap_or(0)),
        (None, Some(bytes)) => LogStart::TailBytes(bytes),
        (Some(_), Some(_)) => return Err(Problem::malformed("give either `offset` or `tail_bytes`, not both")),
    };
    let (status, code, cause) =
        match tokio::time::timeout(LOG_TIMEOUT.0, runs.archive.read(&runs.manager.caller, id, &options.file, start))
            .await
        {
            Ok(Ok(chunk)) => return Ok(chunk),
            Ok(Err(error)) if error.kind == ErrorKind::Fatal => {
                (StatusCode::NOT_IMPLEMENTED, "unsupported", error.message)
            }
            Ok(Err(error)) => (StatusCode::BAD_GATEWAY, "unreachable", error.message),
            Err(_) => (StatusCode::GATEWAY_TIMEOUT, "unreachable", format!("no reply within {LOG_TIMEOUT}")),
        };
    Err(Problem::new(status, code, format!("cannot read the log of {id}: {cause}")))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedOptions {
    /// Only this cluster's. A job's go under `job.NAME`.
    cluster: Option<String>,
    /// Only this container's.
    container: Option<String>,
    cursor: Option<String>,
    limit: Option<u32>,
}

pub async fn saved(runs: Runs, Query(options): Query<SavedOptions>) -> Answer<Page<SavedLog>> {
    let limit = page_size(options.limit)?;
    let after = numbered(options.cursor, "the number of a saved log")?.unwrap_or(0);
    let (cluster, container) = (given(options.cluster), given(options.container));
    let tenant = runs.manager.caller.tenant().map(str::to_owned);
    let found = runs.archive.list(LogFilter { tenant, cluster, container, run: None, after, limit: limit + 1 }).await;
    Ok(page(found.map_err(Problem::internal)?, limit, |log: &SavedLog| log.number.to_string()))
}
