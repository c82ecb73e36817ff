//! Shared state and offers, for outside schedulers.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::extract::{Body, Path, Query};
use super::paging::{given, page, page_size};
use super::problem::Problem;
use super::search::SearchOptions;
use super::state::{Answer, Done};
use crate::manager::Manager;
use crate::manager::schedulers::{Framework, FrameworkSpec, Offer, Receipt, Snapshot, TransactionSpec};
use crate::model::units::Span;
use crate::model::views::Page;

/// A client that has vanished without closing its connection counts as waiting for no longer than this.
const LONGEST_WAIT: Span = Span::seconds(600);

/// With none, a declined offer would come straight back.
const DEFAULT_FILTER: Span = Span::seconds(5);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SnapshotOptions {
    /// Whom `open` is about. By default the token's tenant, or `default`.
    tenant: Option<String>,
    /// An earlier answer's `version`, to get only what has changed.
    since: Option<String>,
    limit: Option<u32>,
    /// How long to wait for a change, up to 10m. By default, not at all.
    timeout: Option<Span>,
}

pub async fn snapshot(manager: Manager, Query(options): Query<SnapshotOptions>) -> Answer<Snapshot> {
    let (limit, time_limit) = (page_size(options.limit)?, time_limit(options.timeout)?);
    Ok(Json(manager.snapshot(given(options.tenant), given(options.since), limit, time_limit).await?))
}

pub async fn commit(manager: Manager, Body(spec): Body<TransactionSpec>) -> Answer<Receipt> {
    let receipt = manager.commit(spec).await?;
    match receipt.abortion() {
        Some(cause) => Err(Problem::new(StatusCode::CONFLICT, "conflict", cause).with(json!(receipt))),
        None => Ok(Json(receipt)),
    }
}

pub async fn frameworks(manager: Manager, Query(options): Query<SearchOptions>) -> Answer<Page<Framework>> {
    options.cut(manager.frameworks().await?, |framework| &framework.name)
}

pub async fn framework(manager: Manager, Path(name): Path<String>) -> Answer<Framework> {
    Ok(Json(manager.framework(name).await?))
}

pub async fn register(
    manager: Manager,
    Path(name): Path<String>,
    Body(spec): Body<FrameworkSpec>,
) -> Answer<Framework> {
    Ok(Json(manager.register(name, spec).await?))
}

pub async fn unregister(manager: Manager, Path(name): Path<String>) -> Answer<Framework> {
    Ok(Json(manager.unregister(name).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfferOptions {
    /// An offer's `id`, to get only newer ones.
    cursor: Option<String>,
    limit: Option<u32>,
    /// How long to wait for an offer, up to 10m. By default, not at all.
    timeout: Option<Span>,
}

pub async fn offers(
    manager: Manager,
    Path(name): Path<String>,
    Query(options): Query<OfferOptions>,
) -> Answer<Page<Offer>> {
    let (limit, time_limit) = (page_size(options.limit)?, time_limit(options.timeout)?);
    let found = manager.offers(name, given(options.cursor), limit + 1, time_limit).await?;
    Ok(page(found, limit, |offer: &Offer| offer.id.clone()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decline {
    offers: Vec<String>,
    /// How long those instances are not offered again, unless they have more capacity. By default, 5s.
    filter: Option<Span>,
}

pub async fn decline(manager: Manager, Path(name): Path<String>, Body(body): Body<Decline>) -> Answer<Done> {
    manager.decline(name, body.offers, body.filter.unwrap_or(DEFAULT_FILTER)).await?;
    Ok(Json(Done {}))
}

fn time_limit(timeout: Option<Span>) -> Result<Duration, Problem> {
    let time_limit =
        Some(timeout.map_or(Duration::ZERO, |span| span.0)).filter(|time_limit| *time_limit <= LONGEST_WAIT.0);
    time_limit.ok_or_else(|| Problem::malformed(format!("timeout can be up to {LONGEST_WAIT}")))
}
