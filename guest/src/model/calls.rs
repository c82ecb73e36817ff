//! What the manager asks of its host, and what comes back.

use super::wit::{
    Amount, Call, CheckResult, ContainerRequest, Event, InstanceRef, LaunchRequest, ListedContainer, ListedInstance,
    Probe,
};
use crate::base::Millis;

/// One use of an imported function.
#[derive(Debug)]
pub enum Output<'a> {
    Put(&'a str, &'a [u8]),
    Delete(&'a str),
    Event(Event),
    Call(Call, &'a Request),
}

/// The arguments of a provider or runtime call.
#[derive(Clone, Debug)]
pub enum Request {
    Launch(LaunchRequest),
    AwaitInstance(String),
    Terminate(String),
    ListInstances { owner: String },
    Place(InstanceRef, Box<ContainerRequest>),
    AwaitReady(InstanceRef, String, Probe),
    CheckLiveness(InstanceRef, String, Probe, Millis),
    Signal(InstanceRef, String, String),
    Unplace(InstanceRef, String),
    Inspect { instance: InstanceRef, owner: String },
}

/// Receives the outputs of one `advance`.
pub type Outbox<'a> = &'a mut dyn FnMut(Output);

/// What a call that succeeded brought back.
pub enum Answer {
    Launched(Vec<String>),
    Booted(String, Vec<Amount>),
    Listed(Vec<ListedInstance>),
    Inspected(Vec<ListedContainer>),
    Checked(CheckResult),
    Done,
}
