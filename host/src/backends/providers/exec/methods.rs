//! The plugin protocol's methods, with their parameters and results.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{OnTimeout, Plugin};
use crate::backends::label;
use crate::backends::logs::{LogChunk, LogStart};
use crate::backends::provider::Provider;
use crate::backends::runtime::{Runtime, Usage};
use crate::backends::runtimes::scratch;
use crate::model::calls::within;
use crate::model::contract::{
    CallResult, ContainerRequest, Exit, InstanceRef, LaunchRequest, ListedContainer, ListedInstance, from_ports,
    from_properties,
};
use crate::model::effect::Booted;
use crate::model::units::Resources;

#[derive(Deserialize)]
struct Launched {
    ids: Vec<String>,
}

#[derive(Deserialize)]
struct Identity {
    identity: String,
}

#[derive(Deserialize)]
struct Ready {
    address: String,
    resources: Option<BTreeMap<String, u64>>,
}

#[derive(Deserialize)]
struct Instances {
    instances: Vec<Instance>,
}

#[derive(Deserialize)]
struct Instance {
    id: String,
    /// An instance that somebody tagged by hand has none, and is still worth reporting.
    token: Option<String>,
}

#[derive(Deserialize)]
struct Containers {
    containers: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    id: String,
    state: State,
    /// Windows has exit codes beyond `i32`.
    exit_code: Option<i64>,
    label: Option<String>,
}

/// Measurements are seldom whole numbers.
#[derive(Deserialize)]
struct Used {
    cpus: f64,
    memory: f64,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    Running,
    Exited,
}

fn instance_param(instance: &InstanceRef) -> Value {
    json!({"id": instance.id, "address": instance.address})
}

fn container_params(instance: &InstanceRef, container_id: &str) -> Value {
    json!({"instance": instance_param(instance), "container": {"id": container_id}})
}

impl Plugin {
    async fn command(&self, method: &str, params: Value) -> CallResult<()> {
        self.call(method, params, OnTimeout::Nothing).await.map(|IgnoredAny| ())
    }
}

#[async_trait]
impl Provider for Plugin {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        let mut params = json!({
            "token": request.token,
            "owner": request.owner,
            "type": request.instance_type,
            "count": request.count,
            "parameters": from_properties(request.parameters),
        });
        for (name, value) in [("zone", request.zone), ("market", request.market)] {
            if let Some(value) = value {
                params[name] = value.into();
            }
        }
        self.call("launch", params, OnTimeout::Nothing).await.map(|Launched { ids }| ids)
    }

    async fn await_instance(&self, id: &str) -> CallResult<String> {
        self.await_measured(id).await.map(|booted| booted.address)
    }

    async fn await_measured(&self, id: &str) -> CallResult<Booted> {
        let Ready { address, resources } = self.call("await_instance", json!({"id": id}), OnTimeout::Nothing).await?;
        Ok(Booted { address, measured: Resources(resources.unwrap_or_default()).to_amounts() })
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        self.command("terminate", json!({"id": id})).await
    }

    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        let Instances { instances } = self.call("list_instances", json!({"owner": owner}), OnTimeout::Restart).await?;
        let listed = |Instance { id, token }| ListedInstance {
            id,
            token: token.unwrap_or_default(),
            extensions: Vec::new(),
            unreachable: None,
        };
        Ok(instances.into_iter().map(listed).collect())
    }

    async fn identity(&self) -> CallResult<Option<String>> {
        // Not for long, since the start waits for it, and some plugins ignore a method that they lack.
        let asked = self.call("identity", json!({}), OnTimeout::Nothing);
        Ok(within(Duration::from_secs(2), asked).await.ok().map(|Identity { identity }| identity))
    }
}

#[async_trait]
impl Runtime for Plugin {
    async fn place(&self, instance: &InstanceRef, mut container: ContainerRequest) -> CallResult<()> {
        let (size, label) = (scratch::size(&container), label::of(&container));
        let scratch =
            scratch::mount(&mut container).map(|volume| json!({"id": volume.id, "path": volume.path, "size": size}));
        let devices: BTreeMap<_, _> =
            container.devices.into_iter().map(|devices| (devices.name, devices.numbers)).collect();
        let container = json!({
            "id": container.id,
            "owner": container.owner,
            "cluster": container.cluster,
            "group": container.group,
            "tenant": container.tenant,
            "resources": Resources::from(container.resources).0,
            "limits": Resources::from(container.limits).0,
            "command": container.command,
            "env": from_properties(container.env),
            "ports": from_ports(container.ports),
            "devices": devices,
            "scratch": scratch,
        "label": label,
            "options": from_properties(container.options),
        });
        self.command("place", json!({"instance": instance_param(instance), "container": container})).await
    }

    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        self.command("unplace", container_params(instance, container_id)).await
    }

    async fn list_containers(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>> {
        let params = json!({"instance": instance_param(instance), "owner": owner});
        let Containers { containers } = self.call("list_containers", params, OnTimeout::RestartIfSilent).await?;
        let listed = |Container { id, state, exit_code, label }| ListedContainer {
            id,
            exit: (state == State::Exited).then(|| Exit {
                code: exit_code.map(|code| code as i32),
                log_tail: String::new(),
                extensions: Vec::new(),
            }),
            extensions: label::listed(&label.unwrap_or_default(), None),
        };
        Ok(containers.into_iter().map(listed).collect())
    }

    async fn logs(&self, instance: &InstanceRef, container_id: &str, start: LogStart) -> CallResult<LogChunk> {
        let mut params = container_params(instance, container_id);
        match start {
            LogStart::Offset(offset) => params["offset"] = offset.into(),
            LogStart::TailBytes(bytes) => params["tail_bytes"] = bytes.into(),
        }
        self.call("logs", params, OnTimeout::Nothing).await
    }

    async fn signal(&self, instance: &InstanceRef, container_id: &str, signal: &str) -> CallResult<()> {
        let mut params = container_params(instance, container_id);
        params["signal"] = signal.into();
        self.command("signal", params).await
    }

    fn can_report_usage(&self) -> bool {
        !self.lacks_usage.load(Ordering::Relaxed)
    }

    async fn usage(&self, instance: &InstanceRef, container_id: &str) -> CallResult<Usage> {
        let Used { cpus, memory } =
            self.call("usage", container_params(instance, container_id), OnTimeout::Nothing).await?;
        Ok(Usage { cpus: cpus.round() as u64, memory: memory.round() as u64 })
    }
}
