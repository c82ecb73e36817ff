//! Takes in which containers the host has found unsafe to move.

use crate::model::refusal;
use crate::model::wit::Refusal;
use crate::state::{State, Work};

pub fn report(state: &mut State, cluster: &str, containers: Option<&[String]>) -> Result<(), Refusal> {
    state.clusters().get(cluster).ok_or_else(|| refusal::unknown_cluster(cluster))?;
    let given = containers.map(|names| names.iter().filter_map(|name| state.find_container(name)).collect());
    let now = state.now();
    let pinned = &mut state.cluster_transient(&cluster.into()).pinned;
    *pinned = Some((now, given.or(pinned.take().map(|(_, earlier)| earlier)).unwrap_or_default()));
    for source in state.emptying().iter().collect::<Vec<_>>() {
        let is_own = |id| *state.containers()[&id].cluster == *cluster;
        if state.replacements_for(source).any(is_own) {
            state.wake(Work::Instance(source));
        }
    }
    Ok(())
}
