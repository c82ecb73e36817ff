//! The instances by what is asked about them.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::base::{ContainerId, IdSet, InstanceId, LaunchId, Name};

#[derive(Default)]
pub struct FleetIndex {
    pub by_provider_id: FxHashMap<Name, InstanceId>,
    pub ready: IdSet<InstanceId>,
    /// By offering: how many instances there are, in any state.
    pub counts: Vec<u32>,
    /// The same by pool.
    pub pool_counts: Vec<u32>,
    /// Instances that have, or lately had, a container whose use needs a close watch.
    pub closely_watched: IdSet<InstanceId>,
    /// The launch, by offering, that this `advance` is still adding instances to.
    pub open_launches: BTreeMap<usize, LaunchId>,
    /// Those that are being consolidated, until they are terminated.
    pub emptying: IdSet<InstanceId>,
    /// The main containers of replacements that have yet to take over, after the instance that they are to empty.
    pub replacements: BTreeSet<(InstanceId, ContainerId)>,
    /// The main containers of pods that drain for a move.
    pub outgoing: IdSet<ContainerId>,
    /// Some group has been movable since the start.
    pub has_movable: bool,
}
