//! What placement would do, why it did what it did, and what that has cost.

use axum::Json;

use super::clusters::PutOptions;
use super::extract::{Body, Path, Query};
use super::problem::Problem;
use super::state::Answer;
use crate::manager::Manager;
use crate::manager::clusters::spec::ClusterSpec;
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
    Ok(Json(Page { items: manager.explain(&name).await?, next: None }))
}

pub async fn cost(manager: Manager) -> Answer<Bill> {
    let _permit = manager.caller.lock_planning().await;
    Ok(Json(manager.handle.bill(manager.caller.tenant()).await?.into()))
}
