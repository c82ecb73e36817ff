//! What a pod's status means.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, Pod, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::manifest::{KEEPER, MAIN};
use crate::backends::runtimes::containers::out_of_memory;
use crate::model::contract::{CallError, ErrorKind, Exit};

/// A node that has not confirmed the end of a pod this long after its grace is taken to be gone.
const NODE_PATIENCE: Duration = Duration::from_secs(30);

/// A pod whose Secret has not come by then was created after its unplace, and one that cannot be looked into never will.
const POD_PATIENCE: Duration = Duration::from_secs(600);

const CANNOT_START: [&str; 4] = ["ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerError"];

fn is_older(time: Option<&Time>, limit: Duration) -> bool {
    time.is_some_and(|time| Timestamp::now().duration_since(time.0).try_into().is_ok_and(|age: Duration| age >= limit))
}

fn states(pod: &Pod) -> impl Iterator<Item = (&str, &ContainerState)> {
    let all = pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    all.flatten().flatten().filter_map(|status| Some((status.name.as_str(), status.state.as_ref()?)))
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|condition| condition.type_ == kind)
}

fn end_of<'a>(pod: &'a Pod, container: &str) -> Option<&'a ContainerStateTerminated> {
    states(pod).find(|(name, _)| *name == container)?.1.terminated.as_ref()
}

pub fn is_running(pod: &Pod, container: &str) -> bool {
    states(pod).any(|(name, state)| name == container && state.running.is_some())
}

/// One that is still starting counts, so that the main container's end is not judged without it.
pub fn has_keeper(pod: &Pod) -> bool {
    states(pod).any(|(name, state)| name == KEEPER && state.terminated.is_none())
}

/// Kubernetes would keep it until its node comes back, or is removed.
pub fn is_abandoned(pod: &Pod) -> bool {
    is_older(pod.metadata.deletion_timestamp.as_ref(), NODE_PATIENCE)
}

pub fn has_long_ended(pod: &Pod) -> bool {
    is_older(end_of(pod, MAIN).and_then(|ended| ended.finished_at.as_ref()), POD_PATIENCE)
}

pub fn has_started(pod: &Pod) -> bool {
    is_running(pod, MAIN) && address(pod).is_some() || exit(pod).is_some()
}

pub fn address(pod: &Pod) -> Option<&String> {
    pod.status.as_ref()?.pod_ip.as_ref()
}

pub fn annotation<'a>(pod: &'a Pod, name: &str) -> &'a str {
    pod.annotations().get(name).map_or("", String::as_str)
}

/// What it waits for, in Kubernetes' words.
pub fn waiting_for(pod: &Pod) -> String {
    let waiting = states(pod).find_map(|(_, state)| state.waiting.as_ref());
    let said = waiting.and_then(|waiting| waiting.message.clone().or(waiting.reason.clone()));
    said.or_else(|| condition(pod, "PodScheduled")?.message.clone()).unwrap_or("a node".to_owned())
}

/// Why a pod that has not run never will.
pub fn refusal(pod: &Pod, scheduling_timeout: Duration) -> Option<CallError> {
    let status = pod.status.as_ref()?;
    let no_room = |message: &Option<String>| {
        CallError::new(ErrorKind::NoCapacity, format!("Kubernetes says: {}", message.as_deref().unwrap_or_default()))
    };
    if let Some(unscheduled) = condition(pod, "PodScheduled").filter(|condition| condition.status == "False") {
        let is_overdue = is_older(pod.metadata.creation_timestamp.as_ref(), scheduling_timeout);
        return is_overdue.then(|| no_room(&unscheduled.message));
    }
    if status.reason.as_ref().is_some_and(|reason| reason.starts_with("OutOf")) {
        return Some(no_room(&status.message));
    }
    let mut needed = states(pod).filter(|(name, _)| *name != KEEPER);
    let cause = needed.find_map(|(_, state)| match (&state.waiting, &state.terminated) {
        (Some(waiting), _) if CANNOT_START.contains(&waiting.reason.as_deref()?) => waiting.message.as_ref(),
        (_, Some(ended)) if ended.reason.as_deref() == Some("StartError") => ended.message.as_ref(),
        _ => None,
    });
    cause.map(CallError::fatal)
}

/// With no log. `None` while it runs, or may yet.
pub fn exit(pod: &Pod) -> Option<Exit> {
    let (status, ended) = (pod.status.as_ref()?, end_of(pod, MAIN));
    let lacks_secret = states(pod)
        .filter_map(|(_, state)| state.waiting.as_ref()?.reason.as_deref())
        .any(|reason| reason == "CreateContainerConfigError");
    let is_over = ended.is_some()
        || status.phase.as_deref() == Some("Failed")
        || is_abandoned(pod)
        || lacks_secret && is_older(pod.metadata.creation_timestamp.as_ref(), POD_PATIENCE);
    is_over.then(|| last_word(pod))
}

/// For a pod that is over, or gone.
pub fn last_word(pod: &Pod) -> Exit {
    let ended = end_of(pod, MAIN);
    let disruption = condition(pod, "DisruptionTarget").filter(|condition| condition.status == "True");
    let said = pod
        .status
        .as_ref()
        .and_then(|status| status.message.as_ref())
        .or(disruption.and_then(|own| own.message.as_ref()));
    // It may well have exited with 0 when it was asked to stop.
    let cause = match (ended, said) {
        (Some(ended), _) if ended.reason.as_deref() == Some("OOMKilled") => Some(out_of_memory(ended.exit_code)),
        (_, Some(said)) => Some(format!("was ended by Kubernetes ({})", said.trim_end_matches(['.', ' ']))),
        _ if pod.metadata.deletion_timestamp.is_some() => Some("was ended, since its pod was deleted".to_owned()),
        (None, None) => Some(format!("never started ({})", waiting_for(pod))),
        (Some(_), None) => None,
    };
    Exit::new(ended.map(|ended| ended.exit_code), String::new(), cause)
}
