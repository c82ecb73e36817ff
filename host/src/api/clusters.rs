//! One cluster: creating, reading, resizing and stopping it.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;

use super::extract::{Body, Path, Query};
use super::{Answer, Api, Problem, Shared};
use crate::contract::ClusterStatus;
use crate::spec::ClusterSpec;
use crate::units::Span;
use crate::views::Cluster;

const STATES: [&str; 7] = ["queued", "starting", "running", "resizing", "stopping", "stopped", "failed"];
const DEFAULT_WAIT: Span = Span::seconds(30);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PutOptions {
    #[serde(default)]
    replace: bool,
}

pub async fn put(
    State(api): Shared,
    Path(name): Path<String>,
    Query(PutOptions { replace }): Query<PutOptions>,
    Body(mut spec): Body<ClusterSpec>,
) -> Answer<Cluster> {
    if let Some(mut spark) = spec.spark.take_if(|_| api.runtime.uses_local_programs()) {
        let located = tokio::task::spawn_blocking(move || spark.locate().map(|()| spark));
        spec.spark = Some(located.await.map_err(Problem::internal)?.map_err(Problem::invalid)?);
    }
    if let Some(spark) = &mut spec.spark {
        spark.options = api.runtime.spark_options().into_iter().chain(std::mem::take(&mut spark.options)).collect();
    }
    let spec = spec.into_contract(&name, api.container_memory).map_err(Problem::invalid)?;
    for group in &spec.groups {
        api.runtime
            .check(&group.template)
            .map_err(|cause| Problem::invalid(format!("group {}: {cause}", group.name)))?;
    }
    api.manager.write(move |session| session.guest.apply(session.now, &spec, replace)).await??;
    current(&api, &name).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetOptions {
    wait: Option<String>,
    timeout: Option<Span>,
}

pub async fn get(State(api): Shared, Path(name): Path<String>, Query(options): Query<GetOptions>) -> Answer<Cluster> {
    let Some(state) = options.wait else { return current(&api, &name).await };
    if !STATES.contains(&state.as_str()) {
        return Err(Problem::malformed(format!("wait: {state:?} is not one of {}", STATES.join(", "))));
    }
    found(&name, api.manager.wait_for(&name, &state, options.timeout.unwrap_or(DEFAULT_WAIT).0).await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resize {
    count: u32,
}

pub async fn resize(
    State(api): Shared,
    Path((name, group)): Path<(String, String)>,
    Body(Resize { count }): Body<Resize>,
) -> Answer<Cluster> {
    let cluster = name.clone();
    api.manager.write(move |session| session.guest.resize(session.now, &cluster, &group, count)).await??;
    current(&api, &name).await
}

pub async fn delete(State(api): Shared, Path(name): Path<String>) -> Answer<Cluster> {
    let cluster = name.clone();
    api.manager.write(move |session| session.guest.stop(session.now, &cluster)).await??;
    current(&api, &name).await
}

async fn current(api: &Api, name: &str) -> Answer<Cluster> {
    found(name, api.manager.cluster(name).await?)
}

fn found(name: &str, cluster: Option<ClusterStatus>) -> Answer<Cluster> {
    Ok(Json(cluster.ok_or_else(|| Problem::not_found(format!("there is no cluster named {name:?}")))?.into()))
}
