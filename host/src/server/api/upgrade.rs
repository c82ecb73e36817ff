//! Turns a request's connection into a stream that leads into a container.

use std::convert::Infallible;
use std::marker::PhantomData;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::openapi::{Describe, Operation};
use super::problem::Problem;
use crate::manager::Manager;
use crate::manager::access::Caller;
use crate::model::contract::ContainerStatus;
use crate::model::exec::Stream;
use crate::model::views::is_up;

/// Each takes two file descriptors, which the server's own work must not run short of.
const MOST_TUNNELS: usize = 256;
static TUNNELS: Semaphore = Semaphore::const_new(MOST_TUNNELS);

pub trait Protocol {
    /// The value of the header `Upgrade`.
    const NAME: &'static str;
    /// The command that speaks it.
    const COMMAND: &'static str;
}

/// The container, if it is up and the caller may reach into it.
pub async fn find_container(manager: &Manager, id: &str) -> Result<ContainerStatus, Problem> {
    let container = manager.handle.container(id).await?;
    let container = container.filter(|container| manager.caller.sees(&container.tenant) && is_up(&container.state));
    let container = container.ok_or_else(|| Problem::not_found(format!("no container {id:?} is running")))?;
    // Even a port lets one run code there: whoever can reach a Master can on its Workers.
    manager.caller.check_runtime(&manager.runtime)?;
    Ok(container)
}

/// The request's wish for the protocol, if it has one.
pub struct Upgrade<P>(Option<OnUpgrade>, PhantomData<P>);

impl<P: Protocol, S: Sync> FromRequestParts<S> for Upgrade<P> {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let is_asked = parts.headers.get(header::UPGRADE).is_some_and(|protocol| protocol == P::NAME);
        Ok(Self(parts.extensions.remove().filter(|_| is_asked), PhantomData))
    }
}

impl<P: Protocol> Upgrade<P> {
    pub fn admit(self, caller: &Caller) -> Result<Tunnel<P>, Problem> {
        let outside = self.0.ok_or_else(|| {
            let (name, command) = (P::NAME, P::COMMAND);
            Problem::malformed(format!(
                "send the headers `Connection: upgrade` and `Upgrade: {name}`, or use `{command}`"
            ))
        })?;
        let tenants_place = caller.admit_tunnel()?;
        let place = TUNNELS.try_acquire().map_err(|_| {
            Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "unavailable",
                format!("{MOST_TUNNELS} tunnels are open already"),
            )
        })?;
        Ok(Tunnel { outside, caller: caller.clone(), places: (place, tenants_place), answer: Upgraded(PhantomData) })
    }
}

pub struct Tunnel<P> {
    outside: OnUpgrade,
    caller: Caller,
    places: (SemaphorePermit<'static>, Option<OwnedSemaphorePermit>),
    answer: Upgraded<P>,
}

impl<P> Tunnel<P> {
    /// Goes on until both ends have hung up, or the caller's token is revoked.
    pub fn lead_to(self, mut inside: impl Stream + 'static) -> Upgraded<P> {
        let Self { outside, caller, places, answer } = self;
        tokio::spawn(async move {
            if let Ok(mut outside) = outside.await.map(TokioIo::new) {
                tokio::select! {
                    biased;
                    () = caller.revoked() => {}
                    _ = tokio::io::copy_bidirectional(&mut outside, &mut inside) => {}
                }
            }
            drop(places);
        });
        answer
    }
}

pub struct Upgraded<P>(PhantomData<P>);

impl<P: Protocol> IntoResponse for Upgraded<P> {
    fn into_response(self) -> Response {
        (StatusCode::SWITCHING_PROTOCOLS, [(header::CONNECTION, "upgrade"), (header::UPGRADE, P::NAME)]).into_response()
    }
}

impl<P: Protocol> Describe for Upgrade<P> {
    fn describe(operation: &mut Operation) {
        for (name, value) in [("Connection", "upgrade"), ("Upgrade", P::NAME)] {
            operation.takes("header", name, true, json!({"type": "string", "const": value}));
        }
    }
}

impl<P> Describe for Upgraded<P> {
    fn describe(operation: &mut Operation) {
        operation.answers(101, "From here on, the connection is the stream.", None);
    }
}
