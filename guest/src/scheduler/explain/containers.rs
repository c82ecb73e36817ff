//! Says what a container waits for.

use super::instances;
use crate::base::{ContainerId, counted};
use crate::model::wit::Reason;
use crate::scheduler::devices;
use crate::scheduler::devices::Fit;
use crate::state::{ContainerState, Operation, State};

/// What a container that does not run is waiting for.
pub fn container_reason(state: &State, id: ContainerId) -> Reason {
    let container = &state.containers()[&id];
    let waiting = |goal: &str| format!("waiting for container {} to {goal}", container.name);
    match container.state {
        ContainerState::Waiting => waiting_reason(state, container.pod.unwrap_or(id)),
        ContainerState::Draining if state.template_of(container).drain.is_none() => {
            Reason::new("draining", format!("container {} runs until its replacement does", container.name))
        }
        ContainerState::Draining => {
            instances::call_reason(state, "draining", waiting("hand over its work"), &Operation::Signal(id))
        }
        ContainerState::Placing => instances::call_reason(state, "placing", waiting("start"), &Operation::Place(id)),
        ContainerState::Starting | ContainerState::Running => {
            instances::call_reason(state, "not-ready", waiting("become ready"), &Operation::AwaitReady(id))
        }
        ContainerState::Stopping | ContainerState::Dead => {
            instances::call_reason(state, "unplacing", waiting("stop"), &Operation::Unplace(id))
        }
    }
}

fn waiting_reason(state: &State, id: ContainerId) -> Reason {
    let container = &state.containers()[&id];
    let group = &container.group;
    if state.now() < container.since {
        let deaths = counted(container.failures as usize, "death");
        let death = state.clusters()[&container.cluster].last_death.as_ref();
        let cause = death.map(|death| format!("; the last one {}", death.cause)).unwrap_or_default();
        let message = format!("restarting a container of group {group} after {deaths}{cause}");
        return Reason::new("back-off", message);
    }
    let has_booted = state.instances()[&container.instance].is_ready();
    if let Some(reason) = instances::instance_reason(state, container.instance).filter(|_| !has_booted) {
        return reason;
    }
    let instance = state.instances()[&container.instance].label(container.instance);
    if state.instances()[&container.instance].is_unchecked {
        let message = format!("waiting for the containers of instance {instance} to be listed, after a restore");
        return Reason::new("restored", message);
    }
    if !state.ledger().can_start(container.instance, &state.ask_of(container)) {
        return Reason::new("room-being-freed", format!("waiting for containers on instance {instance} to stop"));
    }
    if state.is_quota_being_freed(&container.cluster, &state.ask_of(container).size) {
        let tenant = state.tenant_of(&container.cluster);
        return Reason::new("quota", format!("waiting for containers that fill the quota of tenant {tenant} to stop"));
    }
    if state.is_held_back(container) {
        return Reason::new("consolidating", "it replaces a container that is being moved, and starts with the others");
    }
    let template = state.template_of(container);
    match &template.after {
        Some(first) if state.leader_of(&container.cluster, first).is_none() => {
            Reason::new("after", format!("group {group} starts once group {first} runs"))
        }
        _ if state.is_placing_enough(container) => {
            Reason::new("placing", format!("waiting for other containers of group {group} to start first"))
        }
        _ if !container.devices.is_empty()
            && !matches!(devices::fit_on(state, container.instance, id, &state.ask_of(container)), Fit::Now(_)) =>
        {
            Reason::new("room-being-freed", format!("waiting for devices on instance {instance} to come free"))
        }
        _ if !template.ports.is_empty() => {
            Reason::new("ports", format!("waiting for free ports on instance {instance}; see the setting `ports`"))
        }
        _ => Reason::new("placing", format!("about to start container {}", container.name)),
    }
}
