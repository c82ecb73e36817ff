//! The server itself.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::openapi::{Describe, Operation};
use super::state::{Answer, Done, Shared, VIA};
use crate::manager::Manager;
use crate::manager::access::AuditEntry;
use crate::model::error::Unanswered;
use crate::model::views::{Status, money};

const RECORD_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, JsonSchema)]
pub struct Health {
    /// Always `ok`. The name tells Berth from whatever else may have the port.
    berth: &'static str,
}

pub async fn health(State(api): Shared, manager: Manager) -> Answer<Health> {
    if manager.handle.trouble().is_some() || api.is_cut_off() {
        // The cause may name paths, and this route takes no token.
        return Err(Unanswered::Unavailable("changes are refused for now; `berth status` says why".to_owned()).into());
    }
    Ok(Json(Health { berth: "ok" }))
}

pub async fn status(State(api): Shared, manager: Manager, headers: HeaderMap) -> Answer<Status> {
    let mut fleet = manager.handle.fleet().await?;
    let mut warnings = manager.runtime.warnings();
    let mut pools: Vec<_> = api.pools.iter().map(|pool| pool.in_fleet(&fleet)).collect();
    warnings.extend(manager.handle.trouble().map(|cause| format!("changes are refused for now, because {cause}")));
    warnings.extend(api.clock.warning());
    warnings.extend(
        api.is_cut_off().then(|| "changes are refused for now, because the database does not answer".to_owned()),
    );
    let mut servers = api.servers();
    warnings.extend(fleet.listing_error.map(|cause| format!("instances cannot be listed: {cause}")));
    warnings.append(&mut fleet.warnings);
    let tenant = manager.caller.tenant().map(str::to_owned);
    if tenant.is_some() {
        let own = manager.handle.tenants(tenant.as_deref()).await?;
        fleet.price = own.iter().map(|own| own.spend.per_hour).sum();
        // They are the operator's business, and name paths and the cloud's ids.
        (fleet.orphans, warnings, pools, servers) = Default::default();
    }
    Ok(Json(Status {
        actor: manager.caller.name().to_owned(),
        role: manager.caller.role().name().to_owned(),
        tenant,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        owner: api.owner.clone(),
        provider: api.provider_kind.to_owned(),
        runtime: api.runtime_kind.to_owned(),
        instances: fleet.instances,
        ready_instances: fleet.ready_instances,
        max_instances: fleet.max_instances,
        containers: fleet.containers,
        price_per_hour: money(fleet.price),
        orphans: fleet.orphans,
        warnings,
        pools,
        leader: !headers.contains_key(VIA),
        servers,
    }))
}

pub async fn stop(State(api): Shared, manager: Manager, headers: HeaderMap) -> Accepted {
    // A standby stops itself when it sees the answer.
    let is_standby = headers.contains_key(VIA);
    // A server that can store nothing must still be stoppable.
    let recorded = manager.record(AuditEntry::on_server(
        "stop-server",
        format!("stopped {}", if is_standby { "a standby" } else { "the server" }),
    ));
    let _ = tokio::time::timeout(RECORD_TIMEOUT, recorded).await;
    if !is_standby {
        api.stop.notify_one();
    }
    Accepted
}

pub struct Accepted;

impl IntoResponse for Accepted {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(Done {})).into_response()
    }
}

impl Describe for Accepted {
    fn describe(operation: &mut Operation) {
        let schema = operation.schemas.of_answer::<Done>();
        operation.answers(202, "It follows this answer.", Some(("application/json", schema)));
    }
}
