//! The manager's values as the plugin's.

use super::bindings::{runtime, types};
use crate::backends::runtimes::scratch::{self, Mounted};
use crate::model::contract::{Amount, ContainerRequest, Devices, Extension, ExtensionValue, Port, Property};

pub fn container(mut container: ContainerRequest) -> runtime::ContainerRequest {
    let scratch = scratch::mount(&mut container).map(|Mounted { id, path }| runtime::ScratchVolume { id, path });
    let devices = container.devices.into_iter().map(|Devices { name, numbers }| runtime::Devices { name, numbers });
    runtime::ContainerRequest {
        id: container.id,
        owner: container.owner,
        tenant: container.tenant,
        cluster: container.cluster,
        group: container.group,
        resources: amounts(container.resources),
        limits: amounts(container.limits),
        command: container.command,
        env: properties(container.env),
        ports: container.ports.into_iter().map(|Port { name, number }| runtime::Port { name, number }).collect(),
        devices: devices.collect(),
        scratch,
        options: properties(container.options),
        // The manager's are not the plugin's, which would refuse them. It has a scratch volume's size as `disk`.
        extensions: Vec::new(),
    }
}

pub fn properties(list: Vec<Property>) -> Vec<types::Property> {
    list.into_iter().map(|Property { name, value }| types::Property { name, value }).collect()
}

fn amounts(list: Vec<Amount>) -> Vec<types::Amount> {
    list.into_iter().map(|Amount { name, value }| types::Amount { name, value }).collect()
}

pub fn extensions(list: Vec<Extension>) -> Vec<types::Extension> {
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
