//! Runs and jobs that repeat an earlier one's request.

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::manager::Manager;
use crate::manager::jobs::{Job, JobSpec};
use crate::manager::runs::again::KeptRun;
use crate::manager::runs::{Run, Runs};
use crate::model::views::Plan;
use crate::server::api::extract::{Body, Path};
use crate::server::api::state::{Answer, Shared};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    /// The new one's, and its idempotency key. Without one, a name is made up. An ephemeral cluster gets it too.
    name: Option<String>,
}

pub async fn plan_run(State(api): Shared, runs: Runs, Path(name): Path<String>) -> Answer<Plan> {
    let KeptRun { spec, uploader } = runs.manager.request_of_run(&api.events, &name, None).await?;
    Ok(Json(Runs { uploader, ..runs }.plan(spec).await?))
}

pub async fn run(State(api): Shared, runs: Runs, Path(name): Path<String>, Body(new): Body<Repeat>) -> Answer<Run> {
    let KeptRun { spec, uploader } = runs.manager.request_of_run(&api.events, &name, new.name).await?;
    Ok(Json(Runs { uploader, ..runs }.submit(spec).await?))
}

pub async fn plan_job(State(api): Shared, manager: Manager, Path(name): Path<String>) -> Answer<Plan> {
    Ok(Json(manager.plan_job(manager.request_of_job(&api.events, &name).await?).await?))
}

pub async fn job(
    State(api): Shared,
    manager: Manager,
    Path(name): Path<String>,
    Body(new): Body<Repeat>,
) -> Answer<Job> {
    let spec = manager.request_of_job(&api.events, &name).await?;
    Ok(Json(manager.submit_job(JobSpec { name: new.name, ..spec }).await?))
}
