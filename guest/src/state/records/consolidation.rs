//! An instance that is being emptied, the containers that move for that, and what it has saved.

use serde::{Deserialize, Serialize};

use crate::base::{ContainerId, InstanceId, Millis};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Its containers fit on instances that are there anyway.
    Spare,
    Cheaper,
    Preferred,
    /// A pool of a higher priority has room.
    Home,
    /// It has drifted, or is unhealthy.
    Outdated,
    /// It was launched for a consolidation that has been abandoned.
    Unneeded,
}

impl Cause {
    /// A code, and a clause about the instance.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Spare => ("spare", "its containers fit on other instances"),
            Self::Cheaper => ("cheaper", "its containers can run on cheaper instances"),
            Self::Preferred => ("preferred", "a type that its containers prefer can be had"),
            Self::Home => ("home", "a pool of a higher priority has room for its containers"),
            Self::Outdated => ("outdated", "it has drifted or is unhealthy, and goes once it is empty"),
            Self::Unneeded => ("unneeded", "it was launched for a move that has been given up"),
        }
    }
}

/// Until the last of these, giving up disturbs nothing that was running.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The replacements are bound, and wait for the disruption budget. Others of the same plan have used that up.
    Queued,
    /// None starts until all can, so a launch that fails starts nothing.
    Reserving,
    Starting,
    /// All replacements have taken over.
    Draining,
}

/// The instance is terminated once it is empty. It stays open, as the last choice, and whatever takes a place there
/// ends the consolidation.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Consolidation {
    pub cause: Cause,
    pub stage: Stage,
    /// When it entered that stage.
    pub since: Millis,
    /// The instances that were launched for it.
    pub launched: Vec<InstanceId>,
    /// Those with the same one move together or not at all, since they share a cluster that is held to one pool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub convoy: Option<InstanceId>,
    pub saving: Saving,
}

/// It counts from the instance's release until the last of `containers` is gone.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Saving {
    /// Per hour, in millionths.
    pub rate: u64,
    /// It comes from having less capacity, so it also ends when the fleet has to grow again.
    pub is_of_capacity: bool,
    /// The replacements.
    pub containers: Vec<ContainerId>,
}

/// A container that moves does not count as one of its group.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relocation {
    /// It is to take over from the pod with this main container, on that instance.
    Incoming { original: ContainerId, source: InstanceId },
    /// It has been replaced, or is a replacement that is not needed after all.
    Outgoing,
}
