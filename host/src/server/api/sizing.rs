//! The history of workloads, and recommendations from it.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Body, Path, Query};
use super::paging::{given, numbered, page, page_size};
use super::state::Answer;
use crate::manager::Manager;
use crate::manager::sizing::{Advice, Entry, Import, Imported, Question};
use crate::model::units::Span;
use crate::model::views::Page;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GoalOptions {
    /// Whose workload it is. By default the token's tenant, or `default`.
    tenant: Option<String>,
    /// The longest that it may take. Without this, the cheapest is chosen.
    within: Option<Span>,
    /// The least chance of keeping to `within`, in percent.
    confidence: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListOptions {
    /// Only this workload's.
    workload: Option<String>,
    cursor: Option<String>,
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Owner {
    /// Whose workload it is. By default the token's tenant, or `default`.
    tenant: Option<String>,
}

pub async fn recommend(
    manager: Manager,
    Path(workload): Path<String>,
    Query(options): Query<GoalOptions>,
) -> Answer<Advice> {
    let GoalOptions { tenant, within, confidence } = options;
    Ok(Json(manager.recommend(given(tenant), &Question { workload, within, confidence }).await?))
}

pub async fn list(manager: Manager, Query(options): Query<ListOptions>) -> Answer<Page<Entry>> {
    let after = numbered(options.cursor, "the number of an entry")?.unwrap_or(0);
    let (workload, limit) = (given(options.workload), page_size(options.limit)?);
    Ok(page(manager.history(workload, after, limit + 1).await?, limit, |entry: &Entry| entry.number.to_string()))
}

pub async fn import(manager: Manager, Body(import): Body<Import>) -> Answer<Imported> {
    Ok(Json(manager.import_history(import).await?))
}

#[derive(Serialize, JsonSchema)]
pub struct Forgotten {
    /// How many runs.
    removed: u32,
}

pub async fn forget(manager: Manager, Path(workload): Path<String>, Query(owner): Query<Owner>) -> Answer<Forgotten> {
    Ok(Json(Forgotten { removed: manager.forget_workload(given(owner.tenant), workload).await? }))
}
