//! What an operator can do to instances, and to the `static` provider's machines.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::{Body, Path, Query};
use super::problem::Problem;
use super::search::SearchOptions;
use super::state::{Answer, Api, Done, Shared};
use crate::backends::providers::machines::{Machine, Machines};
use crate::manager::Manager;
use crate::manager::access::AuditEntry;
use crate::model::contract::Config;
use crate::model::error::Unanswered;
use crate::model::units::Span;
use crate::model::views::{Consolidation, Page, Resumed};

/// A `static` machine's name stands for its instance.
async fn instance_id(api: &Api, manager: &Manager, id: String) -> Result<String, Problem> {
    Ok(instance_of_machine(api, manager, &id).await?.unwrap_or(id))
}

async fn instance_of_machine(api: &Api, manager: &Manager, name: &str) -> Result<Option<String>, Problem> {
    let Some(pool) = &api.machine_types.pool else { return Ok(None) };
    let mut instances = manager.instances().await?.into_iter();
    Ok(instances.find(|instance| instance.pool == *pool && instance.instance_type == name).map(|instance| instance.id))
}

pub async fn drain(State(api): Shared, manager: Manager, Path(id): Path<String>) -> Answer<Done> {
    manager.drain(instance_id(&api, &manager, id).await?).await?;
    Ok(Json(Done {}))
}

pub async fn undrain(State(api): Shared, manager: Manager, Path(id): Path<String>) -> Answer<Done> {
    manager.undrain(instance_id(&api, &manager, id).await?).await?;
    Ok(Json(Done {}))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseOptions {
    /// Moves its containers elsewhere first. Without this, one that has any is refused.
    #[serde(default)]
    drain: bool,
}

pub async fn release(
    State(api): Shared,
    manager: Manager,
    Path(id): Path<String>,
    Query(ReleaseOptions { drain }): Query<ReleaseOptions>,
) -> Answer<Done> {
    manager.release(&instance_id(&api, &manager, id).await?, drain).await?;
    Ok(Json(Done {}))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InterruptOptions {
    /// How soon. By default, 2m.
    notice: Option<Span>,
}

pub async fn interrupt(
    State(api): Shared,
    manager: Manager,
    Path(id): Path<String>,
    Query(options): Query<InterruptOptions>,
) -> Answer<Done> {
    /// As on EC2.
    const USUAL_NOTICE: Span = Span::seconds(120);
    manager.interrupt(instance_id(&api, &manager, id).await?, options.notice.unwrap_or(USUAL_NOTICE)).await?;
    Ok(Json(Done {}))
}

pub async fn consolidation(manager: Manager) -> Answer<Consolidation> {
    Ok(Json(manager.handle.survey().await?.into()))
}

pub async fn consolidate(manager: Manager) -> Answer<Consolidation> {
    Ok(Json(manager.consolidate().await?))
}

pub async fn resume_launches(manager: Manager) -> Answer<Resumed> {
    Ok(Json(Resumed { resumed: manager.resume_launches().await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeOptions {
    /// A cluster or a job. Without it, everything.
    name: Option<String>,
}

pub async fn resume_paused(manager: Manager, Query(ResumeOptions { name }): Query<ResumeOptions>) -> Answer<Resumed> {
    Ok(Json(Resumed { resumed: manager.resume_paused(name).await? }))
}

pub async fn machines(State(api): Shared, Query(options): Query<SearchOptions>) -> Answer<Page<Machine>> {
    options.cut(api.machines.as_ref().map(|machines| machines.list()).unwrap_or_default(), |machine| &machine.name)
}

pub async fn add_machine(
    State(api): Shared,
    manager: Manager,
    Path(name): Path<String>,
    Body(mut machine): Body<Machine>,
) -> Answer<Machine> {
    if !machine.name.is_empty() && machine.name != name {
        return Err(Problem::invalid(format!(
            "name: the body is for machine {:?}, but the request is for {name:?}",
            machine.name
        )));
    }
    machine.name = name;
    let added = machine.clone();
    let entry = AuditEntry::on_server("set-machine", format!("added or changed machine {}", machine.name));
    change_machines(api, manager, entry, async move |_, machines| {
        machines.check_addition(&added).map_err(Problem::invalid)?;
        machines.add(added).map_err(Problem::internal)
    })
    .await?;
    Ok(Json(machine))
}

pub async fn remove_machine(
    State(api): Shared,
    manager: Manager,
    Path(name): Path<String>,
    Query(ReleaseOptions { drain }): Query<ReleaseOptions>,
) -> Answer<Done> {
    let entry = AuditEntry::on_server("remove-machine", format!("removed machine {name}"));
    change_machines(api.clone(), manager, entry, async move |manager, machines| {
        if machines.list().iter().all(|machine| machine.name != name) {
            return Err(Problem::not_found(format!("there is no machine named {name:?}")));
        }
        if let Some(instance) = instance_of_machine(&api, &manager, &name).await? {
            manager.release(&instance, drain).await?;
        }
        machines.remove(&name).map_err(Problem::internal)
    })
    .await?;
    Ok(Json(Done {}))
}

/// Changes the list, and then tells the component. In a task of its own, so that a client which goes away
/// cannot leave the two apart.
async fn change_machines<F>(
    api: Arc<Api>,
    manager: Manager,
    entry: AuditEntry,
    change: impl FnOnce(Manager, Arc<Machines>) -> F + Send + 'static,
) -> Result<(), Problem>
where
    F: Future<Output = Result<(), Problem>> + Send,
{
    let machines = api.machines.clone().ok_or_else(|| {
        let detail =
            format!("only the static provider has a list of machines, and this server's is {}", api.provider_kind);
        Problem::new(StatusCode::CONFLICT, "not-static", detail)
    })?;
    let task = tokio::spawn(async move {
        let config = api.config.lock().await;
        let before = machines.list();
        change(manager.clone(), machines.clone()).await?;
        let shared = api.term.iter().try_for_each(|term| term.share_files());
        shared.map_err(|error| Unanswered::paused(&format!("{error:#}")))?;
        let (offerings, release_idle_after) = api.type_defaults.offerings(&api.machine_types.with(&machines));
        manager.handle.reconfigure(Config { offerings, release_idle_after, ..config.clone() }).await?;
        if machines.list() != before {
            manager.record(entry).await?;
        }
        Ok(())
    });
    task.await.map_err(Problem::internal)?
}
