//! What an operator can do to instances, and to the `static` provider's machines.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::{Body, Path, Query};
use super::paging::PageOptions;
use super::{Answer, Api, Done, Problem, Shared};
use crate::access::Deed;
use crate::contract::Config;
use crate::manager::Manager;
use crate::providers::machines::{Machine, Machines};
use crate::units::Span;
use crate::views::{Page, Resumed};

/// A `static` machine's name stands for its instance.
async fn instance_id(api: &Api, manager: &Manager, id: String) -> Result<String, Problem> {
    let instances = if api.machines.is_some() { manager.instances().await? } else { Vec::new() };
    Ok(instances.into_iter().find(|instance| instance.instance_type == id).map_or(id, |instance| instance.id))
}

pub async fn drain(State(api): Shared, manager: Manager, Path(id): Path<String>) -> Answer<Done> {
    let id = instance_id(&api, &manager, id).await?;
    let deed = Deed::on_server("drain", format!("drained instance {id}"));
    manager.order(deed, move |session| session.guest.drain(session.now, &id)).await?;
    Ok(Json(Done {}))
}

pub async fn undrain(State(api): Shared, manager: Manager, Path(id): Path<String>) -> Answer<Done> {
    let id = instance_id(&api, &manager, id).await?;
    let deed = Deed::on_server("undrain", format!("reopened instance {id}"));
    manager.order(deed, move |session| session.guest.undrain(session.now, &id)).await?;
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
    let (id, notice) = (instance_id(&api, &manager, id).await?, options.notice.unwrap_or(USUAL_NOTICE).millis());
    let deed = Deed::on_server("interrupt", format!("interrupted instance {id}"));
    manager.ending().order(deed, move |session| session.guest.interrupt(session.now, &id, notice)).await?;
    Ok(Json(Done {}))
}

pub async fn resume_launches(manager: Manager) -> Answer<Resumed> {
    let deed = Deed::on_server("resume-launches", "resumed launches".to_owned());
    let resumed = manager.order(deed, |session| session.guest.resume_launches(session.now).map(Ok)).await?;
    Ok(Json(Resumed { resumed }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeOptions {
    /// A cluster or a job. Without it, everything.
    name: Option<String>,
}

pub async fn resume_paused(manager: Manager, Query(ResumeOptions { name }): Query<ResumeOptions>) -> Answer<Resumed> {
    let deed =
        Deed::on_server("resume", format!("resumed {} after a restore", name.as_deref().unwrap_or("everything")));
    let resumed = manager.order(deed, move |session| session.guest.resume_paused(session.now, name.as_deref())).await?;
    Ok(Json(Resumed { resumed }))
}

pub async fn machines(State(api): Shared, Query(options): Query<PageOptions>) -> Answer<Page<Machine>> {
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
    let deed = Deed::on_server("set-machine", format!("added or changed machine {}", machine.name));
    change_machines(api, manager, deed, async move |_, machines| {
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
    let deed = Deed::on_server("remove-machine", format!("removed machine {name}"));
    change_machines(api, manager, deed, async move |manager, machines| {
        if machines.list().iter().all(|machine| machine.name != name) {
            return Err(Problem::not_found(format!("there is no machine named {name:?}")));
        }
        if let Some(instance) = manager.instances().await?.into_iter().find(|instance| instance.instance_type == name) {
            manager.release(&instance.id, drain).await?;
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
    deed: Deed,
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
        let (offerings, release_idle_after) = api.type_defaults.offerings(&machines.instance_types());
        manager.handle.reconfigure(Config { offerings, release_idle_after, ..config.clone() }).await?;
        if machines.list() != before {
            manager.record(deed).await?;
        }
        Ok(())
    });
    task.await.map_err(Problem::internal)?
}
