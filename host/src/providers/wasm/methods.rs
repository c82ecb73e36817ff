//! The provider's and the runtime's methods, as calls into the plugin.

use async_trait::async_trait;

use super::WasmPlugin;
use super::bindings::{logs, provider, require, runtime, types};
use super::instance::Instance;
use super::pool::Pool;
use crate::contract::{
    Amount, CallError, CallResult, ContainerRequest, Exit, Extension, ExtensionValue, InstanceRef, LaunchRequest,
    ListedContainer, ListedInstance, Property,
};
use crate::providers::Provider;
use crate::runtimes::{LogChunk, LogStart, Runtime};

/// Calls a function of one of the plugin's interfaces. What the arguments name moves into the call.
macro_rules! call {
    ($pool:expr, $name:literal, $interface:ident.$function:ident($($argument:expr),*)) => {
        $pool.call($name, move |Instance { store, exports }| {
            Box::pin(async move {
                require(&exports.$interface, stringify!($interface))?.$function(store, $($argument),*).await
            })
        })
    };
}

pub async fn describe(pool: &Pool, ids: Vec<String>) -> CallResult<Vec<provider::Description>> {
    call!(pool, "describe", provider.call_describe(&ids)).await
}

#[async_trait]
impl Provider for WasmPlugin {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        let request = provider::LaunchRequest {
            token: request.token,
            owner: request.owner,
            instance_type: request.instance_type,
            count: request.count,
            parameters: properties(request.parameters),
            extensions: extensions(request.extensions),
        };
        call!(self.pool, "launch", provider.call_launch(&request)).await
    }

    async fn await_instance(&self, id: &str) -> CallResult<String> {
        self.boots.await_address(id).await
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        let id = id.to_owned();
        call!(self.pool, "terminate", provider.call_terminate(&id)).await
    }

    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        let owner = owner.to_owned();
        let instances = call!(self.pool, "list-instances", provider.call_list_instances(&owner)).await?;
        let listed = |provider::ListedInstance { id, token, .. }| ListedInstance { id, token, extensions: Vec::new() };
        Ok(instances.into_iter().map(listed).collect())
    }

    async fn identity(&self) -> CallResult<Option<String>> {
        if self.pool.interfaces().identity.is_none() {
            return Ok(None);
        }
        call!(self.pool, "identify", identity.call_identify()).await.map(Some)
    }
}

#[async_trait]
impl Runtime for WasmPlugin {
    async fn place(&self, instance: &InstanceRef, container: ContainerRequest) -> CallResult<()> {
        let instance = instance_ref(instance);
        let ports = container.ports.into_iter().map(|port| runtime::Port { name: port.name, number: port.number });
        let container = runtime::ContainerRequest {
            id: container.id,
            owner: container.owner,
            cluster: container.cluster,
            group: container.group,
            resources: amounts(container.resources),
            command: container.command,
            env: properties(container.env),
            ports: ports.collect(),
            options: properties(container.options),
            extensions: extensions(container.extensions),
        };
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
                runtime::ContainerState::Exited(code) => Some(Exit { code, log_tail: String::new() }),
            };
            ListedContainer { id, exit, extensions: Vec::new() }
        };
        Ok(containers.into_iter().map(listed).collect())
    }

    async fn logs(&self, instance: &InstanceRef, container_id: &str, start: LogStart) -> CallResult<LogChunk> {
        if self.pool.interfaces().logs.is_none() {
            return Err(CallError::fatal("this runtime keeps no logs: its plugin does not export berth:plugin/logs"));
        }
        let (instance, id) = (instance_ref(instance), container_id.to_owned());
        let start = match start {
            LogStart::Offset(offset) => logs::LogStart::Offset(offset),
            LogStart::TailBytes(bytes) => logs::LogStart::TailBytes(bytes),
        };
        let logs::LogChunk { text, next } =
            call!(self.pool, "logs.read", logs.call_read(&instance, &id, start)).await?;
        Ok(LogChunk { text, next })
    }
}

fn instance_ref(instance: &InstanceRef) -> types::InstanceRef {
    types::InstanceRef { id: instance.id.clone(), address: instance.address.clone() }
}

fn properties(list: Vec<Property>) -> Vec<types::Property> {
    list.into_iter().map(|Property { name, value }| types::Property { name, value }).collect()
}

fn amounts(list: Vec<Amount>) -> Vec<types::Amount> {
    list.into_iter().map(|Amount { name, value }| types::Amount { name, value }).collect()
}

fn extensions(list: Vec<Extension>) -> Vec<types::Extension> {
    let convert = |value| match value {
        ExtensionValue::Flag(flag) => types::ExtensionValue::Flag(flag),
        ExtensionValue::Integer(integer) => types::ExtensionValue::Integer(integer),
        ExtensionValue::Text(text) => types::ExtensionValue::Text(text),
        ExtensionValue::Texts(texts) => types::ExtensionValue::Texts(texts),
        ExtensionValue::Amounts(list) => types::ExtensionValue::Amounts(amounts(list)),
        ExtensionValue::Properties(list) => types::ExtensionValue::Properties(properties(list)),
    };
    list.into_iter().map(|Extension { name, value }| types::Extension { name, value: convert(value) }).collect()
}
