//! What a runtime keeps with a container and lists again, so that the manager can adopt it after a restore.

use std::collections::BTreeMap;

use crate::model::contract::{ContainerRequest, Extension, ExtensionValue, to_properties};

/// It holds no secret.
pub fn of(request: &ContainerRequest) -> String {
    let ContainerRequest { cluster, group, tenant, resources, ports, devices, env, .. } = request;
    let names = [("cluster", cluster), ("group", group), ("tenant", tenant)];
    let mut label = BTreeMap::from(names.map(|(key, name)| (key.to_owned(), name.clone())));
    label.extend(resources.iter().map(|amount| (format!("resource.{}", amount.name), amount.value.to_string())));
    label.extend(ports.iter().map(|port| (format!("port.{}", port.name), port.number.to_string())));
    let list = |numbers: &[u32]| Vec::from_iter(numbers.iter().map(u32::to_string)).join(",");
    label.extend(devices.iter().map(|own| (format!("devices.{}", own.name), list(&own.numbers))));
    let leader = env.iter().filter(|variable| variable.name.starts_with("BERTH_AFTER_"));
    label.extend(leader.map(|variable| (variable.name.clone(), variable.value.clone())));
    serde_json::json!(label).to_string()
}

/// The extensions of a listed container. `address` is its own, if it has one.
pub fn listed(label: &str, address: Option<&String>) -> Vec<Extension> {
    let Ok(mut label) = serde_json::from_str::<BTreeMap<String, String>>(label) else { return Vec::new() };
    label.extend(address.map(|address| ("address".to_owned(), address.clone())));
    vec![Extension { name: "label".to_owned(), value: ExtensionValue::Properties(to_properties(&label)) }]
}
