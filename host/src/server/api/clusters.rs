//! One cluster: creating, reading, resizing and stopping it.

use std::collections::BTreeSet;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Body, Path, Query};
use super::paging::WaitOptions;
use super::problem::Problem;
use super::state::Answer;
use crate::manager::clusters::spec::ClusterSpec;
use crate::manager::clusters::view::Cluster;
use crate::manager::{Manager, sampler};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PutOptions {
    /// Allows a changed template, whose containers are then replaced.
    #[serde(default)]
    pub replace: bool,
}

pub async fn put(
    manager: Manager,
    Path(name): Path<String>,
    Query(PutOptions { replace }): Query<PutOptions>,
    Body(spec): Body<ClusterSpec>,
) -> Answer<Cluster> {
    Ok(Json(manager.apply(&name, spec, replace).await?))
}

pub async fn get(manager: Manager, Path(name): Path<String>, Query(options): Query<WaitOptions>) -> Answer<Cluster> {
    Ok(Json(match options.awaited(&Cluster::STATES)? {
        None => manager.cluster(&name).await?,
        Some((state, timeout)) => manager.wait(&name, state, timeout).await?,
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resize {
    pub count: u32,
}

pub async fn resize(
    manager: Manager,
    Path((name, group)): Path<(String, String)>,
    Body(Resize { count }): Body<Resize>,
) -> Answer<Cluster> {
    Ok(Json(manager.resize(&name, &group, count).await?))
}

pub async fn delete(manager: Manager, Path(name): Path<String>) -> Answer<Cluster> {
    Ok(Json(manager.down(&name).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    /// The total, such as a queue's length.
    #[schemars(range(min = 0))]
    value: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Reported {
    /// Those that autoscale by the metric.
    groups: BTreeSet<String>,
}

pub async fn report(
    manager: Manager,
    Path((cluster, metric)): Path<(String, String)>,
    Body(Reading { value }): Body<Reading>,
) -> Answer<Reported> {
    if value < 0.0 {
        return Err(Problem::invalid(format!("value: {value} is negative")));
    }
    // Only a true zero means that the cluster is idle.
    let thousandths = ((value * 1000.0).round() as u64).max((value > 0.0).into());
    Ok(Json(Reported { groups: sampler::push(&manager, &cluster, &metric, thousandths).await? }))
}
