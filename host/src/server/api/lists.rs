//! Clusters, containers, instances and tenants.

use axum::Json;
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::{Path, Query};
use super::paging::{PageOptions, given, page, page_size};
use super::state::Answer;
use crate::manager::Manager;
use crate::manager::clusters::view::Cluster;
use crate::model::views::{Container, Instance, Page, Tenant};

pub async fn clusters(manager: Manager, Query(options): Query<PageOptions>) -> Answer<Page<Cluster>> {
    let (cursor, limit) = (given(options.cursor), page_size(options.limit)?);
    let found = manager.handle.clusters(manager.caller.tenant(), cursor, limit + 1);
    let found: Vec<Cluster> =
        found.await?.into_iter().map(|cluster| manager.waits.told_of_cluster(cluster.into())).collect();
    Ok(page(found, limit, |cluster: &Cluster| cluster.name.clone()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContainerOptions {
    /// Only this cluster's. A job's go under `job.NAME`.
    cluster: Option<String>,
    cursor: Option<String>,
    limit: Option<u32>,
}

pub async fn containers(manager: Manager, Query(options): Query<ContainerOptions>) -> Answer<Page<Container>> {
    let (cluster, cursor, limit) = (given(options.cluster), given(options.cursor), page_size(options.limit)?);
    let found = manager.handle.containers(manager.caller.tenant(), cluster.as_deref(), cursor, limit + 1);
    Ok(page(found.await?, limit, |container: &Container| container.id.clone()))
}

pub async fn container(manager: Manager, Path(id): Path<String>) -> Answer<Container> {
    let found = manager.handle.container(&id).await?;
    Ok(Json(manager.caller.own(&id, found)?.into()))
}

pub async fn instances(manager: Manager, Query(options): Query<PageOptions>) -> Answer<Page<Instance>> {
    let (cursor, limit) = (given(options.cursor), page_size(options.limit)?);
    let found = manager.handle.instances(cursor, limit + 1);
    Ok(page(found.await?, limit, |instance: &Instance| instance.id.clone()))
}

pub async fn tenants(manager: Manager, Query(options): Query<PageOptions>) -> Answer<Page<Tenant>> {
    let found = manager.handle.tenants(manager.caller.tenant()).await?;
    options.cut(found.into_iter().map(Tenant::from).collect(), |tenant| &tenant.name)
}
