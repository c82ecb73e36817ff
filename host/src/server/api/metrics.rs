//! `/metrics`, and the counting of requests for it.

use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::openapi::{Describe, Operation};
use super::problem::Problem;
use super::state::Shared;
use crate::manager::Manager;
use crate::manager::service::counters::COUNTED;
use crate::server::metrics;

pub struct Exposition(String);

pub async fn scrape(State(api): Shared, manager: Manager) -> Result<Exposition, Problem> {
    let build = [env!("CARGO_PKG_VERSION"), &api.provider_kind, &api.runtime_kind];
    metrics::scrape(&manager, build, &api.servers()).await.map(Exposition).map_err(Problem::internal)
}

impl IntoResponse for Exposition {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], self.0).into_response()
    }
}

impl Describe for Exposition {
    fn describe(operation: &mut Operation) {
        operation.answers(200, "Prometheus' text format.", Some(("text/plain", json!({"type": "string"}))));
    }
}

/// By the route's id, since a path holds names.
pub async fn observe(State(operation): State<&'static str>, request: Request, next: Next) -> Response {
    let (began, uri) = (Instant::now(), request.uri().clone());
    let response = next.run(request).await;
    let (status, took) = (response.status(), began.elapsed());
    COUNTED.request(operation, status.as_str(), took);
    tracing::debug!(operation, path = uri.path(), status = status.as_u16(), seconds = took.as_secs_f64(), "answered");
    response
}
