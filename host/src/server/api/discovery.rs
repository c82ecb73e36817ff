//! Where groups' ready containers can be reached: as a list, and in the forms that Prometheus and Traefik poll.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Path, Query};
use super::paging::{given, page, page_size};
use super::problem::Problem;
use super::state::Answer;
use crate::manager::Manager;
use crate::manager::gather::gather;
use crate::model::contract::{ClusterStatus, ContainerStatus, GroupStatus, Refusal};
use crate::model::error::Error;
use crate::model::views::{Endpoint, Page};
use crate::util::http::bracketed;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PageOptions {
    cursor: Option<String>,
    limit: Option<u32>,
}

/// Those forms have no pages, and a list that was cut short would silently drop targets.
const MOST_CONTAINERS: u32 = 100_000;

/// A container that runs, has passed its probe, and is not draining.
#[derive(Serialize, JsonSchema)]
pub struct ReadyEndpoint {
    container: String,
    instance: String,
    #[serde(flatten)]
    endpoint: Endpoint,
}

pub async fn of_group(
    manager: Manager,
    Path((cluster, group)): Path<(String, String)>,
    Query(options): Query<PageOptions>,
) -> Answer<Page<ReadyEndpoint>> {
    let limit = page_size(options.limit)?;
    if manager.cluster(&cluster).await?.groups.iter().all(|known| known.name != group) {
        return Err(Problem::not_found(format!("cluster {cluster} has no group named {group:?}")));
    }
    let found = ready(&manager, &cluster, &[&*group].into(), given(options.cursor), limit + 1).await?;
    let found = found.into_iter().filter_map(|ContainerStatus { id, instance, endpoint, .. }| {
        Some(ReadyEndpoint { container: id, instance, endpoint: endpoint?.into() })
    });
    Ok(page(found.collect(), limit, |ready: &ReadyEndpoint| ready.container.clone()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Only this cluster's. One that does not exist has none.
    cluster: Option<String>,
    /// Only those of groups with this name.
    group: Option<String>,
    /// Only ports with this name.
    port: Option<String>,
}

/// One port of one ready container.
#[derive(Serialize, JsonSchema)]
pub struct PrometheusTarget {
    targets: [String; 1],
    /// `__meta_berth_` and each of `tenant`, `cluster`, `group`, `port`, `container` and `instance`.
    labels: BTreeMap<String, String>,
}

pub async fn prometheus(manager: Manager, Query(filter): Query<Filter>) -> Answer<Vec<PrometheusTarget>> {
    let mut targets = Vec::new();
    for_each_port(&manager, filter, |ContainerStatus { tenant, cluster, group, id, instance, .. }, port, address| {
        let labels = [
            ("tenant", &**tenant),
            ("cluster", cluster),
            ("group", group),
            ("port", port),
            ("container", id),
            ("instance", instance),
        ];
        let labels = labels.map(|(name, value)| (format!("__meta_berth_{name}"), value.to_owned()));
        targets.push(PrometheusTarget { targets: [address], labels: labels.into() });
    })
    .await?;
    Ok(Json(targets))
}

/// Services named `CLUSTER:GROUP:PORT`, for HTTP and for TCP. It has no routers, so it exposes nothing by itself.
#[derive(Default, Serialize, JsonSchema)]
pub struct TraefikConfiguration {
    #[serde(skip_serializing_if = "Option::is_none")]
    http: Option<Services>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tcp: Option<Services>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "TraefikServices")]
struct Services {
    services: BTreeMap<String, Service>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct Service {
    load_balancer: Balancer,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(inline)]
struct Balancer {
    servers: Vec<Server>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
enum Server {
    Url(String),
    Address(String),
}

pub async fn traefik(manager: Manager, Query(filter): Query<Filter>) -> Answer<TraefikConfiguration> {
    let mut all = TraefikConfiguration::default();
    for_each_port(&manager, filter, |container, port, address| {
        // No name can hold a colon, so no tenant can make one of its services stand for another's.
        let name = format!("{}:{}:{port}", container.cluster, container.group);
        let url = Server::Url(format!("http://{address}"));
        for (protocol, server) in [(&mut all.http, url), (&mut all.tcp, Server::Address(address))] {
            protocol
                .get_or_insert_default()
                .services
                .entry(name.clone())
                .or_default()
                .load_balancer
                .servers
                .push(server);
        }
    })
    .await?;
    Ok(Json(all))
}

/// `take` gets a container, a port's name, and its `HOST:PORT`.
async fn for_each_port(
    manager: &Manager,
    filter: Filter,
    mut take: impl FnMut(&ContainerStatus, &str, String),
) -> Result<(), Error> {
    let [cluster, group, port] = [filter.cluster, filter.group, filter.port].map(given);
    let matches = |wanted: &Option<String>, name: &String| wanted.as_ref().is_none_or(|wanted| wanted == name);
    // A group's status has one of its ready containers, so the containers of all others need not be read.
    let serves = |status: &GroupStatus| {
        let mut ports = status.endpoint.iter().flat_map(|endpoint| &endpoint.ports);
        matches(&group, &status.name) && ports.any(|known| matches(&port, &known.name))
    };
    let clusters = match cluster {
        Some(name) => {
            Vec::from_iter(manager.handle.cluster(&name).await?.filter(|own| manager.caller.sees(&own.tenant)))
        }
        None => clusters_with(manager, serves).await?,
    };
    let mut left = MOST_CONTAINERS;
    for cluster in clusters.iter().filter(|cluster| cluster.groups.iter().any(serves)) {
        let groups = cluster.groups.iter().filter(|group| serves(group)).map(|group| &*group.name).collect();
        let containers = ready(manager, &cluster.name, &groups, None, left + 1).await?;
        left = left.checked_sub(containers.len() as u32).ok_or_else(|| {
            Refusal::new("limit", format!("over {MOST_CONTAINERS} containers match; name a cluster, group or port"))
        })?;
        for (container, endpoint) in containers.iter().filter_map(|one| Some((one, one.endpoint.as_ref()?))) {
            for known in endpoint.ports.iter().filter(|known| matches(&port, &known.name)) {
                take(container, &known.name, authority(&endpoint.address, known.number));
            }
        }
    }
    Ok(())
}

async fn clusters_with(
    manager: &Manager,
    is_wanted: impl Fn(&GroupStatus) -> bool,
) -> Result<Vec<ClusterStatus>, Error> {
    let page_after = |last: Option<&ClusterStatus>, size| {
        let page = manager.handle.clusters(manager.caller.tenant(), last.map(|cluster| cluster.name.clone()), size);
        async { Ok(page.await?) }
    };
    gather(u32::MAX, page_after, |cluster| cluster.groups.iter().any(&is_wanted)).await
}

async fn ready(
    manager: &Manager,
    cluster: &str,
    groups: &BTreeSet<&str>,
    after: Option<String>,
    limit: u32,
) -> Result<Vec<ContainerStatus>, Error> {
    let page_after = |last: Option<&ContainerStatus>, size| {
        let after = last.map(|container| container.id.clone()).or(after.clone());
        manager.handle.containers(manager.caller.tenant(), Some(cluster), after, size)
    };
    gather(limit, page_after, |container| container.state == "running" && groups.contains(&*container.group)).await
}

fn authority(host: &str, port: u16) -> String {
    format!("{}:{port}", bracketed(host))
}
