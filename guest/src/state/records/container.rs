//! A container, from its bind to its confirmed unplace.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::batches::Batched;
use super::consolidation::Relocation;
use crate::base::{ContainerId, InstanceId, Millis, Name, Nonce, is_default};
use crate::model::wit::{Amount, Port};
use crate::model::{DeviceGrant, DeviceNeed, Group, Resources, Role, tag};
use crate::state::ledger::{Claim, ClaimState, Tenure};
use crate::state::transient::{ContainerTransient, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContainerState {
    /// It is bound to an instance, and the runtime has not heard of it.
    Waiting,
    Placing,
    /// It has started, and its probe has not passed.
    Starting,
    Running,
    /// It is no longer wanted, and is handing over its work.
    Draining,
    /// It is being unplaced because it is no longer wanted.
    Stopping,
    /// It is being unplaced because it failed or has moved, or because its run is over.
    Dead,
}

impl ContainerState {
    pub const ALL: [Self; 7] =
        [Self::Waiting, Self::Placing, Self::Starting, Self::Running, Self::Draining, Self::Stopping, Self::Dead];

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Placing => "placing",
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Draining => "draining",
            Self::Stopping | Self::Dead => "stopping",
        }
    }

    /// Whether the runtime has confirmed it, and has not been asked to remove it.
    pub fn has_started(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Draining)
    }

    pub fn is_leaving(self) -> bool {
        matches!(self, Self::Stopping | Self::Dead)
    }

    /// Whether it has been, or is being, placed and is still wanted.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Placing | Self::Starting | Self::Running)
    }
}

/// How a container came by its instance.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    #[default]
    Launch,
    Existing,
    Ordered,
    Moved,
    Inherited,
    Preempting,
    Spare,
    Ranked,
    Assigned,
    Consolidated,
}

pub type PortNumbers = BTreeMap<String, u16>;

/// The container of another group that this one was told about, as it was then.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Leader {
    pub id: ContainerId,
    pub address: Name,
    pub ports: PortNumbers,
}

/// What a container is running.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TaskAttempt {
    pub index: u32,
    pub number: u32,
    /// How many tasks the job has.
    pub of: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Container {
    /// The id that the outside sees.
    pub name: String,
    pub cluster: Name,
    pub group: Name,
    #[serde(skip)]
    pub role: Role,
    pub instance: InstanceId,
    /// What it requests: nothing, if it is best-effort.
    pub size: Resources,
    /// `None` if they are the same as that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Box<Resources>>,
    pub state: ContainerState,
    /// When it entered that state. While it waits: the end of its back-off.
    pub since: Millis,
    /// How many of its predecessors in a row died young.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
    /// While it waits: the ports that it would like to take over.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ports: PortNumbers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader: Option<Box<Leader>>,
    /// By resource. They can change while it waits.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub devices: BTreeMap<String, Vec<u32>>,
    /// The main container of its pod, which may be itself. `None` if it is alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<ContainerId>,
    /// Whether the ledger counts its group's containers on each instance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_tallied: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub choice: Choice,
    /// For a job's: from when it is placed, until it leaves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskAttempt>,
    /// While it drains: its capacity has been promised to another already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_preempted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relocation: Option<Box<Relocation>>,
    /// If it has replaced another in a move: when the first of them started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_started: Option<Millis>,
    /// If it does not share its instance's. Known once it has started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Name>,
    /// Its group's.
    #[serde(skip)]
    pub lifetime: Option<Millis>,
    #[serde(skip)]
    pub transient: ContainerTransient,
}

impl Container {
    pub fn waiting(name: String, cluster: &Name, group: &Name, spec: &Group, instance: InstanceId) -> Self {
        let (size, limits) = spec.template.request_and_limits();
        Self {
            name,
            cluster: cluster.clone(),
            group: group.clone(),
            role: spec.role.clone(),
            instance,
            size,
            limits: limits.map(Box::new),
            state: ContainerState::Waiting,
            since: 0,
            failures: 0,
            ports: PortNumbers::new(),
            leader: None,
            devices: BTreeMap::new(),
            pod: None,
            is_tallied: spec.placement.is_tallied(),
            choice: Choice::default(),
            task: None,
            is_preempted: false,
            relocation: None,
            first_started: None,
            address: None,
            lifetime: spec.lifetime,
            transient: ContainerTransient::default(),
        }
    }

    pub fn is_best_effort(&self) -> bool {
        self.size.memory == 0
    }

    /// Whether moving it would lose its work.
    pub fn runs_to_completion(&self) -> bool {
        self.task.is_some() || self.role.is_run()
    }

    pub fn limits(&self) -> &Resources {
        self.limits.as_deref().unwrap_or(&self.size)
    }

    pub fn claim_state(&self) -> ClaimState {
        match self.state {
            ContainerState::Waiting => ClaimState::Bound,
            ContainerState::Stopping | ContainerState::Dead => ClaimState::Freeing,
            ContainerState::Draining if self.is_preempted => ClaimState::Freeing,
            _ => ClaimState::InUse,
        }
    }

    pub fn claim(&self, state: ClaimState) -> Claim {
        let tag = self.is_tallied.then(|| tag(&self.cluster, &self.group));
        Claim { size: self.size.clone(), tag, state, tenure: self.tenure() }
    }

    /// Moves do not count. It is only roughly known unless the container runs.
    pub fn started_at(&self) -> Millis {
        self.first_started.unwrap_or(self.since)
    }

    fn tenure(&self) -> Tenure {
        match self.lifetime {
            _ if self.is_best_effort() => Tenure::NONE,
            Some(lifetime) => Tenure::until(self.started_at() + lifetime),
            None => Tenure::since(self.started_at(), self.role == Role::Service),
        }
    }

    /// The original and its instance, if it is a replacement that has yet to take over.
    pub fn replaces(&self) -> Option<(ContainerId, InstanceId)> {
        match self.relocation.as_deref()? {
            Relocation::Incoming { original, source } => Some((*original, *source)),
            Relocation::Outgoing => None,
        }
    }

    /// Whether it is the main container of its pod.
    pub fn is_main(&self, id: ContainerId) -> bool {
        self.pod.is_none_or(|main| main == id)
    }

    /// Runtimes expect every request to name its memory.
    pub fn request_amounts(&self) -> Vec<Amount> {
        if self.is_best_effort() {
            vec![Amount { name: "memory".to_owned(), value: 0 }]
        } else {
            self.size.to_amounts()
        }
    }

    pub fn port_list(&self) -> Vec<Port> {
        self.ports.iter().map(|(name, number)| Port { name: name.clone(), number: *number }).collect()
    }

    pub fn device_grants(&self) -> Vec<DeviceGrant> {
        let grant = |(resource, numbers): (&String, &Vec<u32>)| DeviceGrant {
            need: DeviceNeed { resource: resource.clone(), amount: self.size.get(resource) },
            numbers: numbers.clone(),
        };
        self.devices.iter().map(grant).collect()
    }

    /// Whether its use is measured more often than that of others.
    pub fn needs_close_watch(&self) -> bool {
        self.limits.is_some() || self.runs_to_completion()
    }

    /// What to allow for it. `settled` says so once its measurements can be trusted.
    pub fn expected_use(&self, now: Millis, settled: impl Fn(&Usage) -> Resources) -> Resources {
        match self.fresh_usage(now) {
            _ if self.is_best_effort() => self.limits().clone(),
            Some(usage) if self.state == ContainerState::Running && usage.at >= self.since + SETTLES_AFTER => {
                settled(usage)
            }
            usage => {
                let mut most = self.size.clone();
                usage.into_iter().for_each(|usage| most.cover(&usage.latest));
                most
            }
        }
    }

    pub fn fresh_usage(&self, now: Millis) -> Option<&Usage> {
        self.transient.usage.as_deref().filter(|usage| now <= usage.at + STALE_AFTER)
    }
}

impl Batched for Container {
    type Id = ContainerId;
    type Own = (InstanceId, ContainerState, Millis, Vec<u16>);

    fn own(&self) -> Self::Own {
        (self.instance, self.state, self.since, self.ports.values().copied().collect())
    }

    fn is_like(&self, other: &Self) -> bool {
        // With no `..`, so that a new field cannot be forgotten.
        let Self {
            name,
            cluster,
            group,
            size,
            limits,
            failures,
            ports,
            leader,
            devices,
            pod,
            is_tallied,
            choice,
            task,
            is_preempted,
            relocation,
            first_started,
            address,
            lifetime: _,
            instance: _,
            state: _,
            since: _,
            role: _,
            transient: _,
        } = other;
        (&self.cluster, &self.group, Nonce::tag_of(&self.name)) == (cluster, group, Nonce::tag_of(name))
            && (&self.size, &self.limits, &self.leader, &self.devices) == (size, limits, leader, devices)
            && (&self.failures, &self.pod, &self.task, &self.choice) == (failures, pod, task, choice)
            && (&self.is_tallied, &self.is_preempted) == (is_tallied, is_preempted)
            && (&self.relocation, &self.first_started, &self.address) == (relocation, first_started, address)
            && self.ports.keys().eq(ports.keys())
    }

    fn sibling(&self, id: ContainerId, &(instance, state, since, ref ports): &Self::Own) -> Self {
        let name = id.name(&self.cluster, &self.group, Nonce::tag_of(&self.name));
        let mut sibling = Self { name, instance, state, since, ..self.clone() };
        sibling.ports.values_mut().zip(ports).for_each(|(port, own)| *port = *own);
        sibling
    }
}

/// A container's use says little of what is to come until it has run for this long.
const SETTLES_AFTER: Millis = 60_000;

const STALE_AFTER: Millis = 180_000;

/// What a container passes on to its successor.
#[derive(Default)]
pub struct Inheritance {
    pub failures: u32,
    pub not_before: Millis,
    pub ports: PortNumbers,
}
