//! Questions about containers that move.

use crate::base::{ContainerId, InstanceId, Millis, Name};
use crate::model::Mobility;
use crate::state::records::{Container, InstanceState, Stage};
use crate::state::store::State;

const PINS_LAST_FOR: Millis = 60_000;

impl State {
    /// The main containers of the replacements that have yet to take over from the instance's.
    pub fn replacements_for(&self, source: InstanceId) -> impl Iterator<Item = ContainerId> {
        self.fleet.replacements.range((source, ContainerId(0))..=(source, ContainerId(u64::MAX))).map(|(_, id)| *id)
    }

    pub fn moving_in(&self, cluster: &Name) -> Vec<ContainerId> {
        let groups = self.records.clusters[cluster].groups.keys();
        groups.flat_map(|group| self.index(cluster).members(group).moving.iter()).collect()
    }

    /// Whether the container is a replacement that must not start yet.
    pub fn is_held_back(&self, container: &Container) -> bool {
        container.replaces().is_some_and(|(_, source)| {
            let consolidation = self.records.instances.get(&source).and_then(|source| source.consolidation.as_ref());
            consolidation.is_none_or(|consolidation| consolidation.stage != Stage::Starting)
        })
    }

    /// Whether the container drains only for a move, which is not worth cutting its work short for.
    pub fn may_drain_for_ever(&self, container: &Container) -> bool {
        let cluster = &self.records.clusters[&container.cluster];
        container.relocation.is_some()
            && !container.is_preempted
            && self.records.instances[&container.instance].disruption.is_none()
            && cluster.is_active()
            && cluster.groups[&container.group].mobility == Mobility::UnlessPinned
    }

    /// Whether the host has found that the container would lose work in a move, or has not said lately.
    pub fn is_pinned(&self, id: ContainerId) -> bool {
        let container = &self.records.containers[&id];
        let report = self.index(&container.cluster).transient.pinned.as_ref();
        self.records.clusters[&container.cluster].groups[&container.group].mobility == Mobility::UnlessPinned
            && report.is_none_or(|(at, pinned)| self.now > at + PINS_LAST_FOR || pinned.contains(&id))
    }

    /// Whether a place under `max_instances` is about to come free, because a move has been given up.
    pub fn is_giving_back(&self) -> bool {
        let mut instances = self.queue.given_back.iter().filter_map(|id| self.records.instances.get(id));
        instances.any(|instance| instance.consolidation.is_some() || instance.state == InstanceState::Terminating)
    }

    /// Whether any instance could ever be consolidated.
    pub fn may_consolidate(&self) -> bool {
        self.fleet.has_movable && !self.config.consolidation.is_off()
    }
}
