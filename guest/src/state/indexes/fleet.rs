//! The instances by what is asked about them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::base::{IdSet, InstanceId, LaunchId, Name};

#[derive(Default)]
pub struct FleetIndex {
    pub by_provider_id: FxHashMap<Name, InstanceId>,
    pub ready: IdSet<InstanceId>,
    /// By offering: how many instances there are, in any state.
    pub counts: Vec<u32>,
    /// Instances that have, or lately had, a container whose use needs a close watch.
    pub closely_watched: IdSet<InstanceId>,
    /// The launch, by offering, that this `advance` is still adding instances to.
    pub open_launches: BTreeMap<usize, LaunchId>,
}
