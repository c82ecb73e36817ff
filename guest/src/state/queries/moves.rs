//! Questions about containers that move.

use crate::base::{ContainerId, InstanceId};
use crate::model::Mobility;
use crate::state::records::{Container, Stage};
use crate::state::store::State;

impl State {
    /// The main containers of the replacements that have yet to take over from the instance's.
    pub fn replacements_for(&self, source: InstanceId) -> impl Iterator<Item = ContainerId> {
        self.fleet.replacements.range((source, ContainerId(0))..=(source, ContainerId(u64::MAX))).map(|(_, id)| *id)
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
        container.relocation.is_some()
            && self.records.instances[&container.instance].disruption.is_none()
            && self.records.clusters[&container.cluster].groups[&container.group].mobility == Mobility::UnlessPinned
    }

    /// Whether any instance could ever be consolidated.
    pub fn may_consolidate(&self) -> bool {
        self.fleet.has_movable && !self.config.consolidation.is_off()
    }
}
