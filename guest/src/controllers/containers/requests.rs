//! The arguments of the runtime's calls. Each is `None` if the call is no longer needed.

use crate::base::ContainerId;
use crate::model::extensions::{OUTPUT, SECRET_ENV, UPLOADS, of_properties};
use crate::model::wit::{ContainerRequest, Devices, Extension, ExtensionValue, InstanceRef, Property, ScratchVolume};
use crate::model::{Probe, Properties, Request, to_properties, variables, wit};
use crate::state::{Container, ContainerState, PortNumbers, State, TaskAttempt};

pub fn place_request(state: &State, id: ContainerId) -> Option<Request> {
    let container = &state.containers()[&id];
    if container.state != ContainerState::Placing {
        return None;
    }
    let instance = state.instance_ref(container.instance)?;
    let template = state.template_of(container);
    let own = variables_of(state, container, &instance.address);
    let fill = |text: &String| variables::fill(text, &own);
    let devices = container.devices.clone().into_iter().map(|(name, numbers)| Devices { name, numbers });
    let command = template.command.iter().map(fill).collect();
    let users = template.env.iter().filter(|(name, _)| !own.contains_key(*name));
    let mut env: Vec<_> = users.map(|(name, value)| Property { name: name.clone(), value: fill(value) }).collect();
    let secret_env = template.secret_env.iter().map(|(name, value)| (name.clone(), fill(value))).collect();
    let attached = [(SECRET_ENV, secret_env), (UPLOADS, template.uploads.clone()), (OUTPUT, template.output.clone())];
    let attached = attached.into_iter().filter_map(|(name, properties)| of_properties(name, properties));
    env.extend(to_properties(own));
    let main = state.main_of(container);
    let request = ContainerRequest {
        scratch: template.scratch.clone().map(|scratch| ScratchVolume { id: main.name.clone(), path: scratch.path }),
        devices: devices.collect(),
        id: container.name.clone(),
        owner: state.config().owner.clone(),
        cluster: container.cluster.to_string(),
        group: container.group.to_string(),
        tenant: state.tenant_of(&container.cluster).to_string(),
        resources: container.request_amounts(),
        limits: container.limits().to_amounts(),
        command,
        env,
        ports: container.port_list(),
        options: to_properties(template.options.clone()),
        extensions: template
            .scratch
            .as_ref()
            .and_then(|_| scratch_size(state, main))
            .into_iter()
            .chain(attached)
            .collect(),
    };
    Some(Request::Place(instance, request.into()))
}

/// The `disk` of all that share the pod's volume, if they have requested any.
fn scratch_size(state: &State, main: &Container) -> Option<Extension> {
    let groups = &state.clusters()[&main.cluster].groups;
    let users = groups.get(&main.group)?.pod(groups).filter(|group| group.template.scratch.is_some());
    let size: u64 = users.map(|group| group.template.resources.get("disk")).sum();
    (size > 0).then(|| Extension { name: "scratch-size".to_owned(), value: ExtensionValue::Integer(size as i64) })
}

pub fn probe_request(state: &State, id: ContainerId) -> Option<Request> {
    let container = &state.containers()[&id];
    if container.state != ContainerState::Starting {
        return None;
    }
    await_probe(state, container, state.template_of(container).ready.as_ref()?)
}

pub fn liveness_request(state: &State, id: ContainerId) -> Option<Request> {
    let (liveness, container) = (state.liveness_of(id)?, &state.containers()[&id]);
    let (instance, probe) = aim_probe(state, container, &liveness.probe)?;
    Some(Request::CheckLiveness(instance, container.name.clone(), probe, liveness.timeout))
}

/// The call for the step that the drain has come to.
pub fn drain_request(state: &State, id: ContainerId) -> Option<Request> {
    let container = Some(&state.containers()[&id]).filter(|container| container.state == ContainerState::Draining)?;
    let drain = state.template_of(container).drain.as_ref()?;
    if container.transient.is_signalled {
        return await_probe(state, container, &drain.until);
    }
    Some(Request::Signal(state.instance_ref(container.instance)?, container.name.clone(), drain.signal.clone()))
}

fn await_probe(state: &State, container: &Container, probe: &Probe) -> Option<Request> {
    let (instance, probe) = aim_probe(state, container, probe)?;
    Some(Request::AwaitReady(instance, container.name.clone(), probe))
}

fn aim_probe(state: &State, container: &Container, probe: &Probe) -> Option<(InstanceRef, wit::Probe)> {
    let instance = state.instance_ref(container.instance)?;
    let own = variables_of(state, container, container.address.as_deref().unwrap_or(&instance.address));
    let fill = |text: &String| variables::fill(text, &own);
    let probe =
        wit::Probe { url: fill(&probe.url), contains: probe.contains.as_ref().map(fill), extensions: Vec::new() };
    Some((instance, probe))
}

/// The variables that tell a container who and where it is.
fn variables_of(state: &State, container: &Container, address: &str) -> Properties {
    fn ports(ports: &PortNumbers) -> impl Iterator<Item = (&String, u16)> {
        ports.iter().map(|(name, port)| (name, *port))
    }
    let identity = [&*container.cluster, &container.group, &container.name];
    let mut variables = variables::own_variables(identity, address, ports(&container.ports));
    if let Some(leader) = &container.leader {
        variables.extend(variables::endpoint("BERTH_AFTER", &leader.address, ports(&leader.ports)));
    }
    if let Some(main) = Some(state.main_of(container)).filter(|main| main.group != container.group) {
        variables.extend(variables::endpoint("BERTH_MAIN", address, ports(&main.ports)));
    }
    if let (Some(TaskAttempt { index, number, of }), Some(job)) = (container.task, container.role.job()) {
        let numbers = [("INDEX", index), ("ATTEMPT", number), ("COUNT", of)];
        variables.extend(numbers.map(|(name, value)| (format!("BERTH_TASK_{name}"), value.to_string())));
        variables.insert("BERTH_JOB".to_owned(), job.to_string());
    }
    for (resource, numbers) in &container.devices {
        let name = resource.to_ascii_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        variables
            .insert(format!("BERTH_DEVICES_{name}"), numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(","));
    }
    variables
}
