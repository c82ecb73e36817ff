//! What placement would do, why it did what it did, and what that has cost.

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::clusters::{PutOptions, Resize};
use super::extract::{Body, Path, Query};
use super::paging::page_size;
use super::problem::Problem;
use super::state::{Answer, Shared};
use crate::manager::Manager;
use crate::manager::access::Caller;
use crate::manager::clusters::spec::ClusterSpec;
use crate::manager::spending::{Breakdown, CostHistory};
use crate::model::units::Span;
use crate::model::views::{Bill, Explanation, Page, Plan};
use crate::util::random;

pub async fn plan(manager: Manager, Query(options): Query<PutOptions>, Body(spec): Body<ClusterSpec>) -> Answer<Plan> {
    let name = match spec.name.clone() {
        Some(name) => name,
        None => format!("new-{}", random::hex::<8>().map_err(Problem::internal)?),
    };
    Ok(Json(manager.plan(&name, spec, options.replace).await?))
}

pub async fn explain(manager: Manager, Path(name): Path<String>) -> Answer<Page<Explanation>> {
    Ok(Json(Page { items: manager.explain(&name).await?, next: None, total: None }))
}

pub async fn cost(manager: Manager) -> Answer<Bill> {
    let _permit = manager.caller.lock_planning().await;
    Ok(Json(manager.handle.bill(manager.caller.tenant()).await?.into()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistoryOptions {
    /// How far back, up to `92d`. By default `7d`. It is rounded up to the start of a period.
    since: Option<Span>,
    /// By default `cluster`.
    by: Option<Breakdown>,
    limit: Option<u32>,
}

pub async fn cost_history(
    State(api): Shared,
    caller: Caller,
    Query(options): Query<HistoryOptions>,
) -> Answer<CostHistory> {
    let (since, limit) = (options.since.unwrap_or(Span::seconds(7 * 24 * 3600)), page_size(options.limit)?);
    let _permit = caller.lock_planning().await;
    Ok(Json(api.ledger.report(caller.tenant(), since, options.by.unwrap_or_default(), limit as usize).await?))
}

pub async fn plan_resize(
    manager: Manager,
    Path((name, group)): Path<(String, String)>,
    Body(Resize { count }): Body<Resize>,
) -> Answer<Plan> {
    Ok(Json(manager.plan_resize(name, group, count).await?))
}
