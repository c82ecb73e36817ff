//! Takes in which containers the host has found unsafe to move.

use crate::base::Name;
use crate::model::refusal;
use crate::model::wit::Refusal;
use crate::state::{State, Work};

pub fn report(state: &mut State, cluster: &str, containers: &[String]) -> Result<(), Refusal> {
    state.clusters().get(cluster).ok_or_else(|| refusal::unknown_cluster(cluster))?;
    let (cluster, pinned) =
        (Name::from(cluster), containers.iter().filter_map(|name| state.find_container(name)).collect());
    state.cluster_transient(&cluster).pinned = Some((state.now(), pinned));
    for id in state.moving_in(&cluster) {
        let source = state.containers()[&id].replaces().map(|(_, source)| source);
        state.wake(source.map_or(Work::Container(id), Work::Instance));
    }
    Ok(())
}
