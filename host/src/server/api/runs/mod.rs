//! Runs and jobs, runs' files, and logs.

pub mod again;
pub mod jobs;
pub mod logs;
pub mod uploads;

use axum::Json;
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::{Body, Path, Query};
use super::paging::{WaitOptions, given};
use super::search::SearchOptions;
use super::state::Answer;
use crate::manager::gather::gather;
use crate::manager::runs::{Run, RunSpec, Runs};
use crate::model::contract::RunStatus;
use crate::model::names::PLACEMENT_PREFIX;
use crate::model::views::Page;

pub async fn submit(runs: Runs, Body(spec): Body<RunSpec>) -> Answer<Run> {
    Ok(Json(runs.submit(spec).await?))
}

/// Every wait also ends with the run or job, so waiting for a state that it is never in waits for that.
fn with_ended(states: &[&'static str]) -> Vec<&'static str> {
    [states, &["ended"]].concat()
}

pub async fn show(runs: Runs, Path(name): Path<String>, Query(options): Query<WaitOptions>) -> Answer<Run> {
    Ok(Json(match options.awaited(&with_ended(&Run::STATES))? {
        None => runs.get(&name).await?,
        Some((state, timeout)) => runs.wait(&name, state, timeout).await?,
    }))
}

pub async fn cancel(runs: Runs, Path(name): Path<String>) -> Answer<Run> {
    Ok(Json(runs.cancel(&name).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListOptions {
    /// Only this cluster's.
    cluster: Option<String>,
    /// Only this outside scheduler's placements.
    scheduler: Option<String>,
    /// With `false`, only those that are under way. With `true`, only the others.
    ended: Option<bool>,
    search: Option<String>,
    sort: Option<String>,
    cursor: Option<String>,
    limit: Option<u32>,
}

/// Each takes a look at a log.
const MOST_CAUSES: usize = 100;

pub async fn list(runs: Runs, Query(options): Query<ListOptions>) -> Answer<Page<Run>> {
    let ListOptions { cluster, scheduler, ended, search, sort, cursor, limit } = options;
    // The list is by name, so a scheduler's placements are side by side.
    let (runs, cluster, prefix) = (&runs, &given(cluster), &given(scheduler).map(|scheduler| format!("{scheduler}.")));
    let read = |cursor: Option<String>, limit| async move {
        let cursor = cursor.max(prefix.clone());
        let page_after = |last: Option<&RunStatus>, size| {
            let found = runs.list(cluster.clone(), ended, last.map(|run| run.name.clone()).or(cursor.clone()), size);
            let is_within = |run: &RunStatus| prefix.as_ref().is_none_or(|prefix| run.name.starts_with(prefix));
            async move { found.await.map(|found| found.into_iter().take_while(is_within).collect()) }
        };
        let is_wanted = |run: &RunStatus| prefix.is_none() || run.cluster.starts_with(PLACEMENT_PREFIX);
        let found = gather(limit, page_after, is_wanted).await?;
        Ok(found.into_iter().map(|run| runs.manager.waits.told_of_run(run.into())).collect())
    };
    let mut page = SearchOptions { search, sort, cursor, limit }
        .select(&runs.manager.caller, read, |run: &Run| run.name.clone())
        .await?;
    if page.total.is_some() {
        for run in page.items.iter_mut().filter(|run| run.state == "failed").take(MOST_CAUSES) {
            run.cause = runs.cause_of(run).await;
        }
    }
    Ok(page)
}
