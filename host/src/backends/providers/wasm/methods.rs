//! The provider's and the runtime's methods, as calls into the plugin.

use std::time::Duration;

use async_trait::async_trait;

use super::bindings::{logs, provider, runtime, types, usage};
use super::calls::call;
use super::plugin::WasmPlugin;
use super::values::{self, extensions, properties};
use crate::backends::inbox::Reporter;
use crate::backends::logs::{LogChunk, LogStart};
use crate::backends::provider::Provider;
use crate::backends::providers::notices::Notices;
use crate::backends::runtime::{Runtime, Usage};
use crate::model::contract::{
    CallError, CallResult, ContainerRequest, Exit, InstanceRef, LaunchRequest, ListedContainer, ListedInstance,
};
use crate::model::effect::Booted;

#[async_trait]
impl Provider for WasmPlugin {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        let request = provider::LaunchRequest {
            token: request.token,
            owner: request.owner,
            instance_type: request.instance_type,
            count: request.count,
            parameters: properties(request.parameters),
            zone: request.zone,
            market: request.market,
            extensions: extensions(request.extensions),
        };
        call!(self.pool, "launch", provider.call_launch(&request)).await
    }

    async fn await_instance(&self, id: &str) -> CallResult<String> {
        self.await_measured(id).await.map(|booted| booted.address)
    }

    async fn await_measured(&self, id: &str) -> CallResult<Booted> {
        self.boots.await_ready(id).await
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        let id = id.to_owned();
        call!(self.pool, "terminate", provider.call_terminate(&id)).await
    }

    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        let owner = owner.to_owned();
        let instances = call!(self.pool, "list-instances", provider.call_list_instances(&owner)).await?;
        let listed = |provider::ListedInstance { id, token, interrupted_in, .. }| {
            if let Some((notices, notice)) = self.notices.get().zip(interrupted_in.map(Duration::from_millis)) {
                notices.pass_on(id.clone(), notice);
            }
            ListedInstance::new(id, token, None)
        };
        Ok(instances.into_iter().map(listed).collect())
    }

    async fn identity(&self) -> CallResult<Option<String>> {
        if self.pool.interfaces().identity.is_none() {
            return Ok(None);
        }
        call!(self.pool, "identify", identity.call_identify()).await.map(Some)
    }

    fn watch(&self, reporter: Reporter) {
        self.notices.get_or_init(|| Notices::new(reporter));
    }
}

#[async_trait]
impl Runtime for WasmPlugin {
    async fn place(&self, instance: &InstanceRef, container: ContainerRequest) -> CallResult<()> {
        let (instance, container) = (instance_ref(instance), values::container(container));
        call!(self.pool, "place", runtime.call_place(&instance, &container)).await
    }

    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        let (instance, id) = (instance_ref(instance), container_id.to_owned());
        call!(self.pool, "unplace", runtime.call_unplace(&instance, &id)).await
    }

    async fn list_containers(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>> {
        let (instance, owner) = (instance_ref(instance), owner.to_owned());
        let containers = call!(self.pool, "list-containers", runtime.call_list_containers(&instance, &owner)).await?;
        let listed = |runtime::ListedContainer { id, state, .. }| {
            let exit = match state {
                runtime::ContainerState::Running => None,
                runtime::ContainerState::Exited(code) => {
                    Some(Exit { code, log_tail: String::new(), extensions: Vec::new() })
                }
            };
            ListedContainer { id, exit, extensions: Vec::new() }
        };
        Ok(containers.into_iter().map(listed).collect())
    }

    async fn logs(&self, instance: &InstanceRef, container_id: &str, start: LogStart) -> CallResult<LogChunk> {
        needs(&self.pool.interfaces().logs, "logs", "keeps no logs")?;
        let (instance, id) = (instance_ref(instance), container_id.to_owned());
        let start = match start {
            LogStart::Offset(offset) => logs::LogStart::Offset(offset),
            LogStart::TailBytes(bytes) => logs::LogStart::TailBytes(bytes),
        };
        let logs::LogChunk { text, next } =
            call!(self.pool, "logs.read", logs.call_read(&instance, &id, start)).await?;
        Ok(LogChunk { text, next })
    }

    async fn signal(&self, instance: &InstanceRef, container_id: &str, signal: &str) -> CallResult<()> {
        needs(&self.pool.interfaces().signals, "signals", "cannot send signals")?;
        let (instance, id, signal) = (instance_ref(instance), container_id.to_owned(), signal.to_owned());
        call!(self.pool, "signals.send", signals.call_send(&instance, &id, &signal)).await
    }

    fn can_report_usage(&self) -> bool {
        self.pool.interfaces().usage.is_some()
    }

    async fn usage(&self, instance: &InstanceRef, container_id: &str) -> CallResult<Usage> {
        needs(&self.pool.interfaces().usage, "usage", "does not measure what containers use")?;
        let (instance, id) = (instance_ref(instance), container_id.to_owned());
        let usage::Reading { cpus, memory, .. } =
            call!(self.pool, "usage.measure", usage.call_measure(&instance, &id)).await?;
        Ok(Usage { cpus, memory })
    }
}

fn needs<T>(interface: &Option<T>, name: &str, otherwise: &str) -> CallResult<()> {
    let lacking =
        || CallError::fatal(format!("this runtime {otherwise}: its plugin does not export berth:plugin/{name}"));
    interface.as_ref().map(drop).ok_or_else(lacking)
}

fn instance_ref(instance: &InstanceRef) -> types::InstanceRef {
    types::InstanceRef { id: instance.id.clone(), address: instance.address.clone() }
}
