//! Clusters, containers, instances, tenants and the queue.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Path, Query};
use super::paging::given;
use super::search::SearchOptions;
use super::state::Answer;
use crate::manager::Manager;
use crate::manager::clusters::view::Cluster;
use crate::manager::queue::Waiting;
use crate::manager::runs::Runs;
use crate::model::views::{Container, Instance, Page, Tenant};

pub async fn clusters(manager: Manager, Query(options): Query<SearchOptions>) -> Answer<Page<Cluster>> {
    let Manager { handle, caller, waits, .. } = &manager;
    let read = |after, size| async move {
        let found = handle.clusters(caller.tenant(), after, size).await?;
        Ok(found.into_iter().map(|cluster| waits.told_of_cluster(cluster.into())).collect())
    };
    options.select(caller, read, |cluster: &Cluster| cluster.name.clone()).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContainerOptions {
    /// Only this cluster's. A job's go under `job.NAME`.
    cluster: Option<String>,
    search: Option<String>,
    sort: Option<String>,
    cursor: Option<String>,
    limit: Option<u32>,
}

pub async fn containers(manager: Manager, Query(options): Query<ContainerOptions>) -> Answer<Page<Container>> {
    let (ContainerOptions { cluster, search, sort, cursor, limit }, Manager { handle, caller, .. }) =
        (options, &manager);
    let cluster = &given(cluster);
    let read = |after, size| async move {
        Ok(handle
            .containers(caller.tenant(), cluster.as_deref(), after, size)
            .await?
            .into_iter()
            .map(Into::into)
            .collect())
    };
    SearchOptions { search, sort, cursor, limit }
        .select(caller, read, |container: &Container| container.id.clone())
        .await
}

pub async fn container(manager: Manager, Path(id): Path<String>) -> Answer<Container> {
    let found = manager.handle.container(&id).await?;
    Ok(Json(manager.caller.own(&id, found)?.into()))
}

pub async fn instances(manager: Manager, Query(options): Query<SearchOptions>) -> Answer<Page<Instance>> {
    let Manager { handle, caller, .. } = &manager;
    let read =
        |after, size| async move { Ok(handle.instances(after, size).await?.into_iter().map(Into::into).collect()) };
    options.select(caller, read, |instance: &Instance| instance.id.clone()).await
}

#[derive(Serialize, JsonSchema)]
pub struct InstanceWithContainers {
    instance: Instance,
    containers: Vec<Container>,
}

pub async fn instance(manager: Manager, Path(id): Path<String>) -> Answer<InstanceWithContainers> {
    let (instance, containers) = manager.handle.instance(id).await?;
    Ok(Json(InstanceWithContainers {
        instance: instance.into(),
        containers: containers.into_iter().map(Into::into).collect(),
    }))
}

pub async fn tenants(manager: Manager, Query(options): Query<SearchOptions>) -> Answer<Page<Tenant>> {
    let found = manager.handle.tenants(manager.caller.tenant()).await?;
    options.cut(found.into_iter().map(Tenant::from).collect(), |tenant| &tenant.name)
}

pub async fn queue(runs: Runs, Query(options): Query<SearchOptions>) -> Answer<Page<Waiting>> {
    options.select_from(runs.queue().await?)
}
