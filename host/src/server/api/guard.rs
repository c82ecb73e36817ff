//! What every request passes on the way to its handler: the token, the tenant's limits, and the route's rule.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::problem::Problem;
use crate::manager::Manager;
use crate::manager::access::{Caller, Role};
use crate::manager::runs::Runs;
use crate::server::tokens::{TokenError, Tokens};

/// Who may call a route.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// With no token.
    Anyone,
    /// Every token. The handler shows only what the caller sees.
    Read,
    /// Admins and tenants. The handler acts only on what the caller sees.
    Use,
    /// Tokens that are tied to no tenant.
    ReadFleet,
    Admin,
}

impl Rule {
    pub fn needs(self) -> &'static str {
        match self {
            Self::Anyone => "no token",
            Self::Read => "any token",
            Self::Use => "an admin or tenant token",
            Self::ReadFleet => "an admin token, or a read-only one for all tenants",
            Self::Admin => "an admin token",
        }
    }

    fn admits(self, caller: &Caller) -> bool {
        match self {
            Self::Anyone | Self::Read => true,
            Self::Use => caller.role() != Role::ReadOnly,
            Self::ReadFleet => caller.tenant().is_none(),
            Self::Admin => caller.role() == Role::Admin,
        }
    }
}

/// The manager is here and not in the handlers' state, so that they get it only on behalf of a caller.
pub struct Gate {
    pub tokens: Arc<Tokens>,
    pub runs: Runs,
}

pub async fn guard(
    State((gate, rule)): State<(Arc<Gate>, Rule)>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let caller = if rule == Rule::Anyone { Caller::nobody() } else { identify(&gate.tokens, &request)? };
    let _in_flight = caller.admit()?;
    if !rule.admits(&caller) {
        let of_tenant = caller.tenant().map(|tenant| format!(" of {tenant}")).unwrap_or_default();
        let (needed, name, role) = (rule.needs(), caller.name(), caller.role().name());
        return Err(Problem::forbidden(format!("this takes {needed}, and {name} is a {role} token{of_tenant}")));
    }
    request.extensions_mut().insert(gate.runs.on_behalf_of(caller.clone()));
    // None of these is long, and a token that revokes itself should hear that it has.
    if request.method() == Method::DELETE {
        return Ok(next.run(request).await);
    }
    tokio::select! {
        biased;
        response = next.run(request) => Ok(response),
        () = caller.revoked() => Err(unauthorized("the token has been revoked")),
    }
}

/// The token that a request carries.
pub fn bearer(headers: &HeaderMap) -> Result<&str, Problem> {
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, token) = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| unauthorized("send the token in the header `Authorization: Bearer TOKEN`"))?;
    Ok(token.trim())
}

/// The name and the port by which the client has reached this server.
pub fn host_of(headers: &HeaderMap) -> Result<Authority, Problem> {
    let host = headers.get(header::HOST).and_then(|host| host.as_bytes().try_into().ok());
    host.ok_or_else(|| Problem::malformed("send the header `Host`, since the link is made from it"))
}

/// The password of basic authentication, which is all that most of Livy's clients can send.
fn livy_password(request: &Request) -> Option<String> {
    let (scheme, encoded) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    (request.uri().path().starts_with("/livy/") && scheme.eq_ignore_ascii_case("basic")).then_some(())?;
    let credentials = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    Some(credentials.split_once(':')?.1.to_owned())
}

fn identify(tokens: &Tokens, request: &Request) -> Result<Caller, Problem> {
    let password = livy_password(request);
    tokens.identify(password.as_deref().map_or_else(|| bearer(request.headers()), Ok)?).map_err(refuse_token)
}

pub fn refuse_token(error: TokenError) -> Problem {
    match error {
        TokenError::Unknown => unauthorized(
            "the token is wrong, or has been revoked; use one from `berth tokens create`, the server's BERTH_TOKEN, \
             or the file `token` in its data directory",
        ),
        TokenError::WithoutTenant(tenant) => {
            Problem::forbidden(format!("the token is for tenant {tenant}, which the server's configuration lacks"))
        }
    }
}

fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
}

macro_rules! on_behalf_of_the_caller {
    ($($part:ty: |$runs:ident| $of_runs:expr),*) => {$(
        impl<S: Sync> FromRequestParts<S> for $part {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
                let $runs: &Runs = parts.extensions.get().ok_or_else(|| Problem::internal("the route has no rule"))?;
                Ok($of_runs.clone())
            }
        }
    )*};
}

on_behalf_of_the_caller!(Runs: |runs| runs, Manager: |runs| runs.manager, Caller: |runs| runs.manager.caller);
