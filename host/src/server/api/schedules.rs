//! Schedules. A change runs in a task of its own, which a client cannot cut short.

use axum::Json;
use axum::extract::State;

use super::extract::{Body, Path, Query};
use super::problem::Problem;
use super::search::SearchOptions;
use super::state::{Answer, Done, Shared};
use crate::manager::access::Caller;
use crate::manager::runs::Runs;
use crate::manager::schedules::{Schedule, ScheduleSpec};
use crate::model::error::Error;
use crate::model::views::{Page, Plan};

pub async fn list(State(api): Shared, caller: Caller, Query(options): Query<SearchOptions>) -> Answer<Page<Schedule>> {
    let read = |after, size| api.schedules.list(&caller, after, size as usize);
    options.select(&caller, read, |schedule| schedule.name.clone()).await
}

pub async fn show(State(api): Shared, caller: Caller, Path(name): Path<String>) -> Answer<Schedule> {
    Ok(Json(api.schedules.get(&caller, &name).await?))
}

pub async fn put(
    State(api): Shared,
    runs: Runs,
    Path(name): Path<String>,
    Body(spec): Body<ScheduleSpec>,
) -> Answer<Schedule> {
    to_the_end(async move { api.schedules.put(&runs, &name, spec).await }).await
}

pub async fn pause(State(api): Shared, caller: Caller, Path(name): Path<String>) -> Answer<Schedule> {
    to_the_end(async move { api.schedules.set_paused(&caller, &name, true).await }).await
}

pub async fn resume(State(api): Shared, caller: Caller, Path(name): Path<String>) -> Answer<Schedule> {
    to_the_end(async move { api.schedules.set_paused(&caller, &name, false).await }).await
}

pub async fn plan(State(api): Shared, caller: Caller, Path(name): Path<String>) -> Answer<Plan> {
    Ok(Json(api.schedules.plan(&caller, &name).await?))
}

pub async fn trigger(State(api): Shared, caller: Caller, Path(name): Path<String>) -> Answer<Schedule> {
    to_the_end(async move { api.schedules.trigger(&caller, &name).await }).await
}

pub async fn remove(State(api): Shared, caller: Caller, Path(name): Path<String>) -> Answer<Done> {
    to_the_end(async move { api.schedules.remove(&caller, &name).await.map(|()| Done {}) }).await
}

async fn to_the_end<T: Send + 'static>(change: impl Future<Output = Result<T, Error>> + Send + 'static) -> Answer<T> {
    Ok(Json(tokio::spawn(change).await.map_err(Problem::internal)??))
}
