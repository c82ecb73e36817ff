//! Livy's batch API, for each Spark cluster.

mod batch;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use batch::{Batch, BatchSpec, RUN_PREFIX};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Body, Path, Query};
use super::openapi::{Describe, Operation};
use super::problem::Problem;
use super::state::Answer;
use crate::backends::logs::LogStart;
use crate::manager::gather::gather;
use crate::manager::runs::{Run, RunSpec, Runs};
use crate::model::contract::RunStatus;
use crate::spark::executor_logs::application_id;
use crate::util::random;

/// Livy too keeps only the end, and clients read it a hundred lines at a time.
const LOG_BYTES: u64 = 128 << 10;
const DEFAULT_SIZE: usize = 100;
const MOST_LISTED: u32 = 100_000;

type BatchPath = Path<(String, u32)>;

pub struct Created(Batch);

impl IntoResponse for Created {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl Describe for Created {
    fn describe(operation: &mut Operation) {
        let schema = operation.schemas.of_answer::<Batch>();
        operation.answers(201, "Queued.", Some(("application/json", schema)));
    }
}

pub async fn submit(runs: Runs, Path(cluster): Path<String>, Body(spec): Body<BatchSpec>) -> Result<Created, Problem> {
    runs.manager.caller.own(&cluster, runs.manager.handle.cluster(&cluster).await?)?;
    let name = loop {
        // Livy's ids are Java's positive integers. Drawn at random, none comes again after a restore.
        let id = u32::from_le_bytes(random::bytes().map_err(Problem::internal)?) >> 1;
        let name = format!("{RUN_PREFIX}{id}");
        if runs.manager.handle.run(&name).await?.is_none() {
            break name;
        }
    };
    let run =
        runs.submit(RunSpec { name: Some(name), cluster, spark: Some(spec.into()), ..RunSpec::default() }).await?;
    batch_of(&run).map(Created)
}

pub async fn show(runs: Runs, Path((cluster, id)): BatchPath) -> Answer<Batch> {
    let run = find(&runs, &cluster, id).await?;
    let app_id = application_id(&output(&runs, &run, LogStart::Offset(0)).await).map(str::to_owned);
    let mut batch = batch_of(&run)?;
    batch.app_id = app_id;
    Ok(Json(batch))
}

#[derive(Serialize, JsonSchema)]
pub struct BatchState {
    id: u32,
    state: &'static str,
}

pub async fn state(runs: Runs, Path((cluster, id)): BatchPath) -> Answer<BatchState> {
    Ok(Json(BatchState { id, state: batch_of(&find(&runs, &cluster, id).await?)?.state }))
}

#[derive(Serialize, JsonSchema)]
pub struct BatchCancelled {
    msg: &'static str,
}

pub async fn cancel(runs: Runs, Path((cluster, id)): BatchPath) -> Answer<BatchCancelled> {
    runs.cancel(&find(&runs, &cluster, id).await?.name).await?;
    Ok(Json(BatchCancelled { msg: "deleted" }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// The index of the first item. A log gives its last lines by default.
    from: Option<u32>,
    /// By default, 100. With -1, all.
    size: Option<i32>,
}

impl Window {
    fn size(&self) -> usize {
        self.size.map_or(DEFAULT_SIZE, |size| size.try_into().unwrap_or(usize::MAX))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct BatchLog {
    id: u32,
    from: usize,
    total: usize,
    log: Vec<String>,
}

pub async fn log(runs: Runs, Path((cluster, id)): BatchPath, Query(window): Query<Window>) -> Answer<BatchLog> {
    let run = find(&runs, &cluster, id).await?;
    let text = output(&runs, &run, LogStart::TailBytes(LOG_BYTES)).await;
    let lines: Vec<_> = text.lines().map(str::to_owned).chain(batch_of(&run)?.log).collect();
    let total = lines.len();
    let from = window.from.map_or(total.saturating_sub(window.size()), |from| from as usize);
    Ok(Json(BatchLog { id, from, total, log: lines.into_iter().skip(from).take(window.size()).collect() }))
}

#[derive(Serialize, JsonSchema)]
pub struct Batches {
    from: usize,
    total: usize,
    sessions: Vec<Batch>,
}

pub async fn list(runs: Runs, Path(cluster): Path<String>, Query(window): Query<Window>) -> Answer<Batches> {
    // The list is by name, so the batches are side by side.
    let page_after = |last: Option<&RunStatus>, size| {
        let found =
            runs.list(Some(cluster.clone()), None, Some(last.map_or(RUN_PREFIX, |run| &run.name).to_owned()), size);
        async { Ok(found.await?.into_iter().take_while(|run| run.name.starts_with(RUN_PREFIX)).collect()) }
    };
    let mut found = gather(MOST_LISTED, page_after, |_| true).await?;
    found.sort_by_key(|run| run.created_at);
    let batches: Vec<_> = found.into_iter().filter_map(|run| Batch::of(&run.into())).collect();
    let (from, total) = (window.from.unwrap_or(0) as usize, batches.len());
    Ok(Json(Batches { from, total, sessions: batches.into_iter().skip(from).take(window.size()).collect() }))
}

async fn find(runs: &Runs, cluster: &str, id: u32) -> Result<Run, Problem> {
    let name = format!("{RUN_PREFIX}{id}");
    let run = runs.manager.handle.run(&name).await?;
    run.filter(|run| run.cluster == cluster && runs.manager.caller.sees(&run.tenant))
        .ok_or_else(|| Problem::not_found(format!("cluster {cluster:?} has no batch {id}")))?;
    Ok(runs.get(&name).await?)
}

fn batch_of(run: &Run) -> Result<Batch, Problem> {
    Batch::of(run).ok_or_else(|| Problem::internal(format!("run {} is no batch", run.name)))
}

/// Empty if it cannot be read: a client that fails here would take the batch for failed.
async fn output(runs: &Runs, run: &Run, start: LogStart) -> String {
    let Some(container) = &run.container else { return String::new() };
    let page = runs.archive.read(&runs.manager.caller, container, "", start).await;
    page.ok().flatten().unwrap_or_default().chunk.text
}
