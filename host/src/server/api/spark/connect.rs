//! Relays Spark Connect's gRPC calls. A client sends the parameters of its URL as headers, and they name the cluster.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http_body_util::{BodyStream, StreamBody};
use hyper_util::rt::{TokioExecutor, TokioIo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manager::Manager;
use crate::manager::access::Role;
use crate::model::contract::ClusterStatus;
use crate::server::api::extract::Path;
use crate::server::api::guard::{Gate, bearer, host_of, refuse_token};
use crate::server::api::problem::Problem;
use crate::server::api::state::{Answer, Shared};
use crate::spark::{CONNECT, SparkState};
use crate::util::http::connect_to;

pub const PATH: &str = "/spark.connect.SparkConnectService/{method}";

const PING_EVERY: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ConnectLink {
    /// For `SparkSession.builder.remote`. It opens only this cluster, until the token that asked for it is revoked.
    pub url: String,
}

/// With the tenant, since another may take the name later.
fn scope(cluster: &str, tenant: &str) -> String {
    format!("connect {cluster} {tenant}")
}

pub async fn link(
    State(api): Shared,
    manager: Manager,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Answer<ConnectLink> {
    let tenant = find(&manager, &name).await?.0.tenant;
    let (host, has_tls) = (host_of(&headers)?, api.scheme == "https");
    // With no port, the client has come through a proxy that takes TLS.
    let tls = if has_tls || host.port().is_none() { "use_ssl=true;" } else { "" };
    let (port, pass) = (host.port_u16().unwrap_or(443), api.tokens.pass(bearer(&headers)?, &scope(&name, &tenant)));
    Ok(Json(ConnectLink {
        url: format!("sc://{}:{port}/;{tls}cluster={name};tenant={tenant};pass={pass}", host.host()),
    }))
}

async fn find(manager: &Manager, name: &str) -> Result<(ClusterStatus, SparkState), Problem> {
    let cluster = manager.caller.own(name, manager.handle.cluster(name).await?)?;
    manager.caller.check_runtime(&manager.runtime)?;
    let has_server = !cluster.has_ended() && cluster.groups.iter().any(|group| group.name == CONNECT);
    let state = SparkState::of(&cluster.annotations).filter(|_| has_server);
    let lacks = || format!("cluster {name} runs no Spark Connect server; start one with `berth up --spark --connect`");
    Ok((cluster, state.ok_or_else(|| Problem::not_found(lacks()))?))
}

pub async fn relay(gate: Arc<Gate>, request: Request) -> Response {
    call(&gate, request).await.unwrap_or_else(|problem| {
        let (status, detail) = problem.into_parts();
        let code = match status {
            StatusCode::BAD_REQUEST => "3",
            StatusCode::NOT_FOUND => "5",
            StatusCode::FORBIDDEN => "7",
            StatusCode::UNAUTHORIZED => "16",
            // UNAVAILABLE, which clients retry.
            _ => "14",
        };
        let message: String = form_urlencoded::byte_serialize(detail.as_bytes()).collect();
        let message = message.replace('+', "%20");
        [("content-type", "application/grpc"), ("grpc-status", code), ("grpc-message", &message)].into_response()
    })
}

async fn call(gate: &Gate, mut request: Request) -> Result<Response, Problem> {
    let mut take = |name| Some(request.headers_mut().remove(name)?.to_str().ok()?.to_owned());
    let (name, tenant, pass) = (take("cluster"), take("tenant"), take("pass"));
    let name =
        name.ok_or_else(|| Problem::malformed("the URL names no cluster; `berth status CLUSTER` prints a whole one"))?;
    let caller = match pass {
        Some(pass) => gate.tokens.identify_pass(&pass, &scope(&name, tenant.as_deref().unwrap_or_default())),
        None => gate.tokens.identify(bearer(request.headers())?),
    };
    let caller = caller.map_err(refuse_token)?;
    if caller.role() == Role::ReadOnly {
        return Err(Problem::forbidden(format!("{} is a read-only token, which can run nothing", caller.name())));
    }
    let place = caller.admit_tunnel()?;
    let (cluster, state) = find(&gate.runs.on_behalf_of(caller.clone()).manager, &name).await?;
    if tenant.is_some_and(|tenant| tenant != cluster.tenant) {
        return Err(Problem::not_found(format!("cluster {name} is now another tenant's")));
    }
    let unavailable = |cause: &dyn std::fmt::Display| {
        Problem::new(StatusCode::BAD_GATEWAY, "unreachable", format!("the Spark Connect server of {name} {cause}"))
    };
    let endpoint = cluster.groups.into_iter().find(|group| group.name == CONNECT).and_then(|group| group.endpoint);
    let socket = endpoint.as_ref().and_then(|at| at.socket(CONNECT)).ok_or_else(|| unavailable(&"is starting"))?;
    let stream = connect_to(socket).await.map_err(|error| unavailable(&format!("cannot be reached: {error}")))?;

    let failed = |error: hyper::Error| unavailable(&format!("has failed: {error}"));
    let mut builder = hyper::client::conn::http2::Builder::new(TokioExecutor::new());
    // Or a query on an instance that is lost would hang for ever. gRPC servers hang up on more frequent pings.
    builder.timer(hyper_util::rt::TokioTimer::new()).keep_alive_interval(PING_EVERY);
    let (mut sender, connection) = builder.handshake(TokioIo::new(stream)).await.map_err(failed)?;
    tokio::spawn(connection);
    // The caller's token must not reach code that other users of the cluster control.
    request.headers_mut().remove(header::AUTHORIZATION);
    let secret = state.secret.and_then(|secret| HeaderValue::try_from(format!("Bearer {secret}")).ok());
    request.headers_mut().extend(secret.map(|secret| (header::AUTHORIZATION, secret)));
    let answer = sender.send_request(request).await.map_err(failed)?;
    // gRPC tells a refusal by its headers' ending the stream.
    if hyper::body::Body::is_end_stream(answer.body()) {
        return Ok(answer.map(|_| Body::empty()));
    }
    let until_revoked = async move {
        caller.revoked().await;
        drop(place);
    };
    Ok(answer.map(|body| Body::new(StreamBody::new(BodyStream::new(body).take_until(until_revoked)))))
}
