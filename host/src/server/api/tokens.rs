//! Creating, listing and revoking tokens. A change runs in a task of its own, which a client cannot cut short.

use axum::Json;
use axum::extract::State;

use super::extract::{Body, Path, Query};
use super::problem::Problem;
use super::search::SearchOptions;
use super::state::{Answer, Done, Shared};
use crate::manager::Manager;
use crate::model::views::Page;
use crate::server::tokens::{NewToken, Token, TokenSpec};

pub async fn list(State(api): Shared, Query(options): Query<SearchOptions>) -> Answer<Page<Token>> {
    options.cut(api.tokens.list(), |token| &token.name)
}

pub async fn create(State(api): Shared, manager: Manager, Body(spec): Body<TokenSpec>) -> Answer<NewToken> {
    let task = tokio::spawn(async move { api.tokens.create(&manager, spec).await });
    Ok(Json(task.await.map_err(Problem::internal)??))
}

pub async fn revoke(State(api): Shared, manager: Manager, Path(name): Path<String>) -> Answer<Done> {
    let task = tokio::spawn(async move { api.tokens.revoke(&manager, &name).await });
    task.await.map_err(Problem::internal)??;
    Ok(Json(Done {}))
}
