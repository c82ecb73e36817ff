//! Fails new clusters whose instances will never come.

use std::collections::BTreeMap;

use crate::base::{InstanceId, Name};
use crate::controllers::stopping::endings;
use crate::model::wit::Reason;
use crate::state::State;

/// These instances will never come. With `is_of_one_machine`, the error says nothing of any other.
pub fn fail_new_clusters_on(state: &mut State, instances: &[InstanceId], is_of_one_machine: bool, message: &str) {
    let mut losses = BTreeMap::<Name, BTreeMap<Name, u32>>::new();
    for (id, _) in instances.iter().flat_map(|instance| state.ledger().claims_on(*instance)) {
        let container = &state.containers()[&id];
        if container.relocation.is_none() {
            *losses.entry(container.cluster.clone()).or_default().entry(container.group.clone()).or_default() += 1;
        }
    }
    for (name, lost) in losses {
        let (index, groups) = (state.index(&name), &state.clusters()[&name].groups);
        let keeps_minimum = lost.iter().all(|(group, lost)| {
            let least = groups.get(group).map_or(0, |group| group.min_count().max(1));
            index.members(group).count() >= least + lost
        });
        let has_booted = |id| state.instances()[&state.containers()[&id].instance].is_ready();
        if state.is_new(&name) && !keeps_minimum && !(is_of_one_machine && index.all.iter().any(has_booted)) {
            endings::fail_cluster(state, &name, Reason::new("fatal", message));
        }
    }
}
