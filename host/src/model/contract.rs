//! The types of the WIT, under short names.

use std::collections::BTreeMap;

pub use generated::berth::manager::cloud_provider::LaunchRequest;
pub use generated::berth::manager::instance_container::{ContainerRequest, Devices, InstanceRef, Probe, ScratchVolume};
pub use generated::berth::manager::journal::Event;
pub use generated::berth::manager::types::{
    Amount, Call, CallError, ErrorKind, Exit, Extension, ExtensionValue, Port, Property, Reason, Refusal,
};
pub use generated::exports::berth::manager::clusters::{
    Autoscale, ClusterSpec, ClusterStatus, ContainerStatus, DrainStep, Endpoint, GroupSpec, GroupStatus, Liveness,
    Placement, Scratch, Selector, Template,
};
pub use generated::exports::berth::manager::consolidation::{Blocker, Step as ConsolidationStep, Survey};
pub use generated::exports::berth::manager::control::{Config, Objective, Offering, StoredRecord, Tenant};
pub use generated::exports::berth::manager::costs::{Bill, Spend};
pub use generated::exports::berth::manager::elasticity::{Consumer, Sample, WatchedGroup};
pub use generated::exports::berth::manager::fleet::{Census, FleetStatus, InstanceCount, InstanceStatus, StateCount};
pub use generated::exports::berth::manager::history::{Entry as HistoryEntry, Evidence as SizingEvidence};
pub use generated::exports::berth::manager::jobs::{JobSpec, JobStatus, TaskStatus};
pub use generated::exports::berth::manager::offers::{FrameworkSpec, FrameworkStatus, Offer};
pub use generated::exports::berth::manager::planning::{Explanation, Plan, PlannedLaunch, Tally};
pub use generated::exports::berth::manager::results::{CheckResult, ListedContainer, ListedInstance};
pub use generated::exports::berth::manager::runs::{Home, RunSpec, RunStatus};
pub use generated::exports::berth::manager::shared_state::{Assignment, Changes, InstanceRoom, Transaction, Verdict};
pub use generated::exports::berth::manager::sharing::TenantStatus;
pub use generated::exports::berth::manager::sizing::{Candidate, Configuration, Goal, Recommendation, Trial};
pub use generated::exports::berth::manager::usage::{DueInstance, Measurement};

pub(crate) mod generated {
    wasmtime::component::bindgen!({ world: "manager", additional_derives: [PartialEq] });
}

/// Whose a cluster is if nobody is named.
pub const DEFAULT_TENANT: &str = "default";

/// Milliseconds: since the Unix epoch, or as a length of time.
pub type Millis = u64;

/// The outcome of a provider or runtime call.
pub type CallResult<T> = Result<T, CallError>;

impl CallError {
    /// An error of any kind but `throttled`.
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), retry_after: 0 }
    }

    /// The call may or may not have had its effect.
    pub fn unknown(message: impl ToString) -> Self {
        Self::new(ErrorKind::Unknown, message)
    }

    /// Repeating the call will not help.
    pub fn fatal(message: impl ToString) -> Self {
        Self::new(ErrorKind::Fatal, message)
    }

    /// The call had no effect, and its method must rest for a while.
    pub fn throttled(message: impl ToString, retry_after: Millis) -> Self {
        Self { retry_after, ..Self::new(ErrorKind::Throttled, message) }
    }
}

impl ClusterStatus {
    /// Its name is then free for anybody.
    pub(crate) fn has_ended(&self) -> bool {
        matches!(&*self.state, "stopped" | "failed")
    }
}

impl ContainerStatus {
    /// Known from `placing` on.
    pub(crate) fn instance_ref(&self) -> Option<InstanceRef> {
        Some(InstanceRef { id: self.provider_id.clone()?, address: self.endpoint.as_ref()?.address.clone() })
    }
}

impl Extension {
    pub(crate) fn flag(name: &str) -> Self {
        Self { name: name.to_owned(), value: ExtensionValue::Flag(true) }
    }

    pub(crate) fn integer(name: &str, value: u64) -> Self {
        Self { name: name.to_owned(), value: ExtensionValue::Integer(value.try_into().unwrap_or(i64::MAX)) }
    }

    pub(crate) fn numbers(name: &str, pairs: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Self {
        let list = pairs.into_iter().map(|(name, value)| Property { name: name.to_string(), value: value.to_string() });
        Self { name: name.to_owned(), value: ExtensionValue::Properties(list.collect()) }
    }

    pub(crate) fn texts(name: &str, texts: &[impl ToString]) -> Self {
        Self { name: name.to_owned(), value: ExtensionValue::Texts(texts.iter().map(ToString::to_string).collect()) }
    }

    pub(crate) fn text(name: &str, text: impl ToString) -> Self {
        Self { name: name.to_owned(), value: ExtensionValue::Text(text.to_string()) }
    }
}

impl Exit {
    /// A `cause` is something that the container did wrong, and makes its end a failure whatever its code. It completes
    /// a sentence that begins with the container.
    pub fn new(code: Option<i32>, log_tail: String, cause: Option<String>) -> Self {
        Self { code, log_tail, extensions: Vec::from_iter(cause.map(|cause| Extension::text("cause", cause))) }
    }
}

impl Refusal {
    pub(crate) fn new(code: &str, message: String) -> Self {
        Self { code: code.to_owned(), message }
    }
}

impl LaunchRequest {
    /// With no zone, market or parameters.
    pub fn new(token: impl ToString, owner: impl ToString, instance_type: impl ToString, count: u32) -> Self {
        Self {
            token: token.to_string(),
            owner: owner.to_string(),
            instance_type: instance_type.to_string(),
            zone: None,
            market: None,
            count,
            parameters: Vec::new(),
            extensions: Vec::new(),
        }
    }
}

impl ListedInstance {
    /// The cloud still shows it, and says why it is gone.
    pub(crate) fn ended(id: String, token: String, cause: String) -> Self {
        Self { extensions: vec![Extension::text("ended", cause)], ..Self::new(id, token, None) }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.extensions.iter().any(|extension| extension.name == "ended")
    }

    /// With `unreachable`, the cause, the instance takes no new containers and counts as missing.
    pub fn new(id: String, token: String, unreachable: Option<String>) -> Self {
        Self { id, token, unreachable, extensions: Vec::new() }
    }
}

pub(crate) fn to_properties(map: &BTreeMap<String, String>) -> Vec<Property> {
    map.iter().map(|(name, value)| Property { name: name.clone(), value: value.clone() }).collect()
}

pub(crate) fn from_properties(list: Vec<Property>) -> BTreeMap<String, String> {
    list.into_iter().map(|property| (property.name, property.value)).collect()
}

pub(crate) fn property<'a>(list: &'a [Property], name: &str) -> Option<&'a String> {
    list.iter().find(|property| property.name == name).map(|property| &property.value)
}

pub(crate) fn from_ports(list: Vec<Port>) -> BTreeMap<String, u16> {
    list.into_iter().map(|port| (port.name, port.number)).collect()
}

/// The amount of one resource, if the list names it.
pub fn amount_of(resources: &[Amount], name: &str) -> Option<u64> {
    resources.iter().find(|amount| amount.name == name).map(|amount| amount.value)
}

impl Endpoint {
    /// Where the port of this name is.
    pub(crate) fn socket(&self, port: &str) -> Option<(&str, u16)> {
        Some((&self.address, self.ports.iter().find(|known| known.name == port)?.number))
    }
}

#[cfg(test)]
impl ContainerStatus {
    pub(crate) fn example(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            cluster: "cluster".to_owned(),
            group: "group".to_owned(),
            state: "stopping".to_owned(),
            instance: "i".to_owned(),
            provider_id: None,
            tenant: "default".into(),
            class: "guaranteed".into(),
            limits: vec![],
            resources: Vec::new(),
            endpoint: None,
            extensions: Vec::new(),
        }
    }
}

pub(crate) fn integer_of(extensions: &[Extension], name: &str) -> Option<u64> {
    extensions.iter().find_map(|extension| match extension.value {
        ExtensionValue::Integer(value) if extension.name == name => value.try_into().ok(),
        _ => None,
    })
}

pub(crate) fn properties_of<'a>(extensions: &'a [Extension], name: &str) -> &'a [Property] {
    match extensions.iter().find(|extension| extension.name == name).map(|extension| &extension.value) {
        Some(ExtensionValue::Properties(list)) => list,
        _ => &[],
    }
}

pub(crate) fn texts_of<'a>(extensions: &'a [Extension], name: &str) -> &'a [String] {
    let texts = extensions.iter().find_map(|extension| match &extension.value {
        ExtensionValue::Texts(texts) if extension.name == name => Some(texts),
        _ => None,
    });
    texts.map_or(&[], Vec::as_slice)
}

/// A group's extensions.
pub const MOVABLE: &str = "movable";
pub const MOVABLE_UNLESS_PINNED: &str = "movable-unless-pinned";

/// An event's extension.
const ACTOR: &str = "actor";

pub fn done_by(actor: String) -> Extension {
    Extension { name: ACTOR.to_owned(), value: ExtensionValue::Text(actor) }
}

/// The name of the token whose command the event records.
pub fn actor_of(event: &Event) -> Option<&str> {
    event.extensions.iter().find_map(|extension| match &extension.value {
        ExtensionValue::Text(name) if extension.name == ACTOR => Some(name.as_str()),
        _ => None,
    })
}

pub fn running<'a>(containers: &'a [ContainerStatus], group: &str) -> Vec<&'a ContainerStatus> {
    containers.iter().filter(|container| container.group == group && container.state == "running").collect()
}
