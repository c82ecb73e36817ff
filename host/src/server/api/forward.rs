//! The ways into a cluster from outside: tunnels to its containers' ports, and its Spark secret and settings.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::Path;
use super::problem::Problem;
use super::spark::relay;
use super::state::Answer;
use super::upgrade::{Protocol, Upgrade, Upgraded, find_container};
use crate::manager::Manager;
use crate::manager::pages::Source;
use crate::spark::{SparkState, pages};
use crate::util::http::connect_to;

pub struct Tcp;

impl Protocol for Tcp {
    const NAME: &'static str = "tcp";
    const COMMAND: &'static str = "berth forward";
}

/// The client names a container and a port, never an address, so a tunnel can lead nowhere else.
pub async fn tunnel(
    manager: Manager,
    Path((id, port)): Path<(String, String)>,
    upgrade: Upgrade<Tcp>,
) -> Result<Upgraded<Tcp>, Problem> {
    let container = find_container(&manager, &id).await?;
    let socket = container.endpoint.as_ref().and_then(|endpoint| endpoint.socket(&port));
    let socket = socket.ok_or_else(|| Problem::not_found(format!("container {id} has no port named {port:?}")))?;
    let tunnel = upgrade.admit(&manager.caller)?;

    let inside = connect_to(socket).await.map_err(|error| {
        Problem::new(StatusCode::BAD_GATEWAY, "unreachable", format!("cannot reach port {port} of {id}: {error}"))
    })?;
    let cluster = if port == pages::PORT { manager.handle.cluster(&container.cluster).await? } else { None };
    let token = cluster.and_then(|cluster| SparkState::of(&cluster.annotations)?.pages_token());
    Ok(match container.endpoint.filter(|_| token.is_some()) {
        Some(endpoint) => tunnel.lead_to(relay::with_token(Source { endpoint, token })),
        None => tunnel.lead_to(inside),
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Secret {
    secret: String,
}

pub async fn secret(manager: Manager, Path(name): Path<String>) -> Answer<Secret> {
    let secret = spark(&manager, &name).await?.secret;
    let secret =
        secret.ok_or_else(|| Problem::not_found(format!("cluster {name} does not use Spark's authentication")))?;
    Ok(Json(Secret { secret }))
}

#[derive(Serialize, JsonSchema)]
pub struct SparkSettings {
    settings: BTreeMap<String, String>,
}

pub async fn settings(manager: Manager, Path(name): Path<String>) -> Answer<SparkSettings> {
    Ok(Json(SparkSettings { settings: spark(&manager, &name).await?.conf.0 }))
}

async fn spark(manager: &Manager, name: &str) -> Result<SparkState, Problem> {
    let cluster = manager.caller.own(name, manager.handle.cluster(name).await?)?;
    manager.caller.check_runtime(&manager.runtime)?;
    let spark = SparkState::of(&cluster.annotations);
    spark.ok_or_else(|| Problem::not_found(format!("cluster {name} is not a Spark cluster")))
}
