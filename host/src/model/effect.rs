//! The calls that the component asks for, and their answers.

use super::contract::{
    Amount, Call, CheckResult, ContainerRequest, InstanceRef, LaunchRequest, ListedContainer, ListedInstance, Millis,
    Probe,
};

/// A provider or runtime call to make.
#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    pub call: Call,
    pub action: Action,
}

/// One case for each function of the `cloud-provider` and `instance-container` imports.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Launch(LaunchRequest),
    AwaitInstance { id: String },
    Terminate { id: String },
    ListInstances { owner: String },
    Place { instance: InstanceRef, container: Box<ContainerRequest> },
    AwaitReady { instance: InstanceRef, container_id: String, probe: Probe },
    CheckLiveness { instance: InstanceRef, container_id: String, probe: Probe, timeout: Millis },
    Signal { instance: InstanceRef, container_id: String, signal: String },
    Unplace { instance: InstanceRef, container_id: String },
    Inspect { instance: InstanceRef, owner: String },
}

impl Action {
    /// Whom it goes to, and what plugins call it.
    pub(crate) fn name(&self) -> [&'static str; 2] {
        match self {
            Self::Launch(_) => ["provider", "launch"],
            Self::AwaitInstance { .. } => ["provider", "await_instance"],
            Self::Terminate { .. } => ["provider", "terminate"],
            Self::ListInstances { .. } => ["provider", "list_instances"],
            Self::Place { .. } => ["runtime", "place"],
            Self::AwaitReady { .. } => ["runtime", "await_ready"],
            Self::CheckLiveness { .. } => ["runtime", "check_liveness"],
            Self::Signal { .. } => ["runtime", "signal"],
            Self::Unplace { .. } => ["runtime", "unplace"],
            Self::Inspect { .. } => ["runtime", "list_containers"],
        }
    }
}

/// What a call that succeeded brings back.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Launched(Vec<String>),
    Booted(Booted),
    Listed(Vec<ListedInstance>),
    Inspected(Vec<ListedContainer>),
    Checked(CheckResult),
    Done,
}

/// An instance that can take containers.
#[derive(Clone, Debug, PartialEq)]
pub struct Booted {
    pub address: String,
    /// Whatever amounts the instance itself reports.
    pub measured: Vec<Amount>,
}

impl Booted {
    pub fn at(address: impl ToString) -> Self {
        Self { address: address.to_string(), measured: Vec::new() }
    }
}
