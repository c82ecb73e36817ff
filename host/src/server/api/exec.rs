//! Runs a further command in a container.

use std::time::Duration;

use axum::http::StatusCode;

use super::extract::{Body, Path};
use super::problem::Problem;
use super::state::Shared;
use super::upgrade::{Protocol, Upgrade, Upgraded, find_container};
use crate::manager::Manager;
use crate::manager::access::AuditEntry;
use crate::model::calls::within;
use crate::model::exec::{ExecSpec, PROTOCOL};

const START_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Frames;

impl Protocol for Frames {
    const NAME: &'static str = PROTOCOL;
    const COMMAND: &'static str = "berth exec";
}

pub async fn exec(
    api: Shared,
    manager: Manager,
    Path(id): Path<String>,
    upgrade: Upgrade<Frames>,
    Body(spec): Body<ExecSpec>,
) -> Result<Upgraded<Frames>, Problem> {
    spec.check().map_err(|cause| Problem::invalid(&cause))?;
    let container = find_container(&manager, &id).await?;
    let tunnel = upgrade.admit(&manager.caller)?;
    let Some(instance) = container.instance_ref().filter(|at| manager.runtime.capabilities_at(&at.id).exec.is_some())
    else {
        let message =
            format!("the {} runtime cannot run a command in a container; process and docker can", api.runtime_kind);
        return Err(Problem::new(StatusCode::NOT_IMPLEMENTED, "unsupported", message));
    };

    // Stored before anything runs. Arguments may be secret, and nothing else would tell of it, even to a sole user.
    let what = format!("ran {:?} in container {id}", String::from_iter(spec.command[0].chars().take(200)));
    manager.record_always(AuditEntry::in_cluster("exec", what, container.cluster, container.tenant), None).await?;

    let inside = within(START_TIMEOUT, manager.runtime.exec(&instance, &id, &spec)).await.map_err(|error| {
        Problem::new(StatusCode::BAD_GATEWAY, "unreachable", format!("cannot run it in {id}: {}", error.message))
    })?;
    Ok(tunnel.lead_to(inside))
}
