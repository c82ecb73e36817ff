//! Signing a browser in.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::Body;
use super::guard::bearer;
use super::problem::Problem;
use super::state::{Answer, Shared};
use crate::manager::access::Caller;
use crate::model::units::Span;
use crate::server::tickets::TICKET_LIFE;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Ticket {
    /// Stands for the token that asked for it: once, and for two minutes.
    pub ticket: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Redeemed {
    /// The token that asked for the ticket.
    token: String,
}

pub async fn issue(State(api): Shared, caller: Caller, headers: HeaderMap) -> Answer<Ticket> {
    let ticket = api.tickets.issue(caller.name(), bearer(&headers)?, Instant::now()).map_err(Problem::internal)?;
    Ok(Json(Ticket { ticket }))
}

pub async fn redeem(State(api): Shared, Body(Ticket { ticket }): Body<Ticket>) -> Answer<Redeemed> {
    let token = api.tickets.redeem(&ticket, Instant::now()).ok_or_else(|| {
        let life = Span(TICKET_LIFE);
        Problem::not_found(format!("this link has been used, or is older than {life}; `berth ui` makes a new one"))
    })?;
    Ok(Json(Redeemed { token }))
}
