//! The engine's calls on containers.

use std::collections::HashMap;

use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, ContainerCreateResponse, MountPoint};
use bollard::query_parameters::{
    CreateContainerOptions, KillContainerOptions, RemoveContainerOptions, StopContainerOptions,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Client;
use super::errors::{allow, any_status, classify, failed_to, status};
use crate::model::contract::{CallError, CallResult};

pub mod label {
    pub const OWNER: &str = "berth.owner";
    pub const INSTANCE: &str = "berth.instance";
    pub const CONTAINER: &str = "berth.container";
    pub const CLUSTER: &str = "berth.cluster";
    pub const GROUP: &str = "berth.group";
    pub const TENANT: &str = "berth.tenant";
    /// The name of its scratch volume, or empty.
    pub const SCRATCH: &str = "berth.scratch";
    /// The most that it may hold, in MiB, or empty.
    pub const SCRATCH_SIZE: &str = "berth.scratch-size";
    /// What it may leave behind, as JSON, or empty if that is not checked.
    pub const LEFTOVERS: &str = "berth.leftovers";
    /// What adopting it takes.
    pub const ADOPTION: &str = "berth.adoption";
    pub const GPUS: &str = "berth.gpus";
    /// The manager's numbers for those.
    pub const ASKED_GPUS: &str = "berth.asked-gpus";
}

const PERMANENT_ERRORS: [&str; 9] = [
    "executable file not found",
    "command that was not found",
    "oci permission denied",
    "exec format error",
    "no command",
    "unable to find user",
    "could not select device driver",
    "unresolvable cdi devices",
    "container-init binary not found",
];

/// A container, as a listing shows it. bollard's model rejects a whole listing for one state that it does not know,
/// such as Podman's `initialized`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Summary {
    /// The engine's, not ours.
    pub id: String,
    state: String,
    #[serde(default)]
    status: String,
    labels: Option<HashMap<String, String>>,
}

/// A container, as an inspection shows it. bollard's model rejects those states here too.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Details {
    config: Value,
    state: Value,
    mounts: Option<Vec<MountPoint>>,
}

impl Details {
    pub fn working_folder(&self) -> &str {
        self.config["WorkingDir"].as_str().filter(|folder| !folder.is_empty()).unwrap_or("/")
    }

    pub fn is_oom_killed(&self) -> bool {
        self.state["OOMKilled"] == true
    }

    pub fn mount_targets(&self) -> impl Iterator<Item = &str> {
        self.mounts.iter().flatten().filter_map(|mount| mount.destination.as_deref())
    }
}

#[derive(Debug, PartialEq)]
pub enum Phase {
    NeverStarted,
    Running,
    Exited(Option<i32>),
}

impl Summary {
    pub fn label(&self, name: &str) -> &str {
        self.labels.as_ref().and_then(|labels| labels.get(name)).map_or("", String::as_str)
    }

    pub fn phase(&self) -> Phase {
        // From "Exited (3) 5 seconds ago", which saves a call for each container.
        let code = || self.status.strip_prefix("Exited (")?.split_once(')')?.0.parse().ok();
        match self.state.as_str() {
            "created" | "configured" | "initialized" => Phase::NeverStarted,
            "exited" | "stopped" | "dead" | "removing" => Phase::Exited(code().filter(|code| *code >= 0)),
            _ => Phase::Running,
        }
    }

    pub fn numbers(&self, label: &str) -> impl Iterator<Item = u32> {
        self.label(label).split(',').filter_map(|number| number.parse().ok())
    }
}

impl Client {
    /// The containers, running or not, that have all these labels.
    pub async fn list(&self, labels: &[(&str, &str)]) -> CallResult<Vec<Summary>> {
        let filters: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let target = format!("/containers/json?all=true&filters={}", escape(&json!({"label": filters}).to_string()));
        let mut found: Vec<Summary> = self.get_json(&target, "list its containers").await?;
        // What is listed may be removed, so the filter is not left to the engine alone.
        found.retain(|container| labels.iter().all(|(name, value)| container.label(name) == *value));
        found.retain(|container| !container.label(label::CONTAINER).is_empty());
        Ok(found)
    }

    pub async fn find(&self, owner: &str, container_id: &str) -> CallResult<Option<Summary>> {
        Ok(self.list(&[(label::OWNER, owner), (label::CONTAINER, container_id)]).await?.pop())
    }

    /// `None` if the engine lacks the image.
    pub async fn create(&self, name: String, body: ContainerCreateBody) -> CallResult<Option<ContainerCreateResponse>> {
        let options = CreateContainerOptions { name: Some(name), ..Default::default() };
        let created = self.api().await?.create_container(Some(options), body).await;
        allow(&[404], created).map_err(|error| launch_error(error, "create the container"))
    }

    pub async fn inspect(&self, engine_id: &str) -> CallResult<Details> {
        self.get_json(&format!("/containers/{}/json", escape(engine_id)), "describe the container").await
    }

    pub async fn start(&self, engine_id: &str) -> CallResult<()> {
        let started = self.api().await?.start_container(engine_id, None).await;
        started.map(drop).map_err(|error| launch_error(error, "start the container"))
    }

    pub async fn kill(&self, engine_id: &str, signal: &str) -> CallResult<()> {
        let options = KillContainerOptions { signal: format!("SIG{signal}") };
        let killed = self.api().await?.kill_container(engine_id, Some(options)).await;
        // It may have ended meanwhile.
        allow(&[404, 409], killed).map(drop).map_err(failed_to("signal the container"))
    }

    /// Whatever the engine answers, a removal follows and settles it.
    pub async fn stop(&self, engine_id: &str, grace_seconds: u64) -> CallResult<()> {
        let options = StopContainerOptions { t: Some(grace_seconds.try_into().unwrap_or(i32::MAX)), signal: None };
        any_status(self.api().await?.stop_container(engine_id, Some(options)).await)
    }

    /// Kills it if it runs, and takes its anonymous volumes along.
    pub async fn remove(&self, engine_id: &str) -> CallResult<()> {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        let removed = self.api().await?.remove_container(engine_id, Some(options)).await;
        allow(&[404], removed).map(drop).map_err(failed_to("remove the container"))
    }
}

fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn launch_error(error: Error, action: &str) -> CallError {
    let Some(status) = status(&error) else { return failed_to(action)(error) };
    classify(failed_to(action)(error), matches!(status, 400 | 403), &PERMANENT_ERRORS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_that_is_not_known_counts_as_running() {
        let phase = |state: &str, status: &str| {
            Summary { id: String::new(), state: state.into(), status: status.into(), labels: None }.phase()
        };
        assert_eq!(phase("exited", "Exited (137) 2 hours ago"), Phase::Exited(Some(137)));
        assert_eq!(phase("exited", "Exited (-1) 2 hours ago"), Phase::Exited(None));
        assert_eq!(phase("dead", "Dead"), Phase::Exited(None));
        assert_eq!(phase("created", "Created"), Phase::NeverStarted);
        assert_eq!([phase("paused", ""), phase("hibernating", "")], [Phase::Running, Phase::Running]);
    }
}
