//! The engine's calls on containers.

use std::collections::HashMap;

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, Request, escape};
use super::reply::Reply;
use crate::contract::{CallError, CallResult};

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
    pub const GPUS: &str = "berth.gpus";
    /// The manager's numbers for those.
    pub const ASKED_GPUS: &str = "berth.asked-gpus";
}

/// Engines answer 500 both for these mistakes of the user's and for passing trouble of their own.
const LASTING_CAUSES: [&str; 9] = [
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

/// A container, as a listing shows it.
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

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Created {
    pub id: String,
    pub warnings: Option<Vec<String>>,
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

pub fn path(engine_id: &str, action: &str) -> String {
    format!("/containers/{}{action}", escape(engine_id))
}

impl Client {
    /// The containers, running or not, that have all these labels.
    pub async fn list(&self, labels: &[(&str, &str)]) -> CallResult<Vec<Summary>> {
        let filters: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let request = Request::new(Method::GET, "/containers/json").query("all", true);
        let reply = self.send(request.query("filters", json!({"label": filters}))).await?;
        let mut found: Vec<Summary> = reply.successful("list its containers").await?.json().await?;
        // What is listed may be removed, so the filter is not left to the engine alone.
        found.retain(|container| labels.iter().all(|(name, value)| container.label(name) == *value));
        found.retain(|container| !container.label(label::CONTAINER).is_empty());
        Ok(found)
    }

    pub async fn find(&self, owner: &str, container_id: &str) -> CallResult<Option<Summary>> {
        Ok(self.list(&[(label::OWNER, owner), (label::CONTAINER, container_id)]).await?.pop())
    }

    /// `None` if the engine lacks the image.
    pub async fn create(&self, name: &str, body: &Value) -> CallResult<Option<Created>> {
        let reply = self.send(Request::new(Method::POST, "/containers/create").query("name", name).json(body)).await?;
        match reply.status() {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() => reply.json().await.map(Some),
            _ => Err(refusal(reply, "create the container").await),
        }
    }

    pub async fn details(&self, engine_id: &str) -> CallResult<Value> {
        let reply = self.send(Request::new(Method::GET, &path(engine_id, "/json"))).await?;
        reply.successful("describe the container").await?.json().await
    }

    pub async fn start(&self, engine_id: &str) -> CallResult<()> {
        let reply = self.send(Request::new(Method::POST, &path(engine_id, "/start"))).await?;
        match reply.status() {
            status if status.is_success() || status == StatusCode::NOT_MODIFIED => Ok(()),
            _ => Err(refusal(reply, "start the container").await),
        }
    }

    pub async fn kill(&self, engine_id: &str, signal: &str) -> CallResult<()> {
        let request = Request::new(Method::POST, &path(engine_id, "/kill")).query("signal", format!("SIG{signal}"));
        match self.send(request).await? {
            // It has ended meanwhile.
            reply if matches!(reply.status(), StatusCode::NOT_FOUND | StatusCode::CONFLICT) => Ok(()),
            reply => reply.successful("signal the container").await.map(drop),
        }
    }

    /// Whatever the engine answers, a removal follows and settles it.
    pub async fn stop(&self, engine_id: &str, grace_seconds: u64) -> CallResult<()> {
        self.send(Request::new(Method::POST, &path(engine_id, "/stop")).query("t", grace_seconds)).await.map(drop)
    }

    /// Kills it if it runs, and takes its anonymous volumes along.
    pub async fn remove(&self, engine_id: &str) -> CallResult<()> {
        let request = Request::new(Method::DELETE, &path(engine_id, "")).query("force", true).query("v", true);
        match self.send(request).await? {
            reply if reply.status() == StatusCode::NOT_FOUND => Ok(()),
            reply => reply.successful("remove the container").await.map(drop),
        }
    }
}

async fn refusal(reply: Reply, action: &str) -> CallError {
    let is_refused = matches!(reply.status(), StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN);
    let error = reply.failure(action).await;
    let message = error.message.to_lowercase();
    if is_refused || LASTING_CAUSES.iter().any(|cause| message.contains(cause)) {
        CallError::fatal(error.message)
    } else {
        error
    }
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
