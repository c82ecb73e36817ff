//! A journal that comes from a backup may be older than the cloud, and so may be wrong about anything.
//!
//! Nothing in it is acted on until a listing has borne it out. An instance is neither filled nor released until its
//! containers have been listed. A cluster is paused: it keeps what it has, and gets nothing more. One that turns out
//! to be whole goes on by itself. Any other may have been stopped, refilled or finished since, so it waits for an operator.

use super::containers::start;
use super::instances::launches;
use crate::base::{Name, counted};
use crate::model::wit::Refusal;
use crate::model::{cluster_of_job, refusal};
use crate::state::{Cluster, ClusterChange, ContainerState, InstanceChange, Restore, State};

/// Comes last in a start. What it changes is stored together with the restore's id, so it happens once.
pub fn notice_restore(state: &mut State) {
    let known = state.last_restore().map(|restore| &restore.id);
    let Some(id) = state.config().restore_id.clone().filter(|id| Some(id) != known) else { return };
    state.put_restore(Restore { id, is_accepted: false });
    for name in state.clusters().keys() {
        if state.clusters()[&name].is_live() {
            state.change_cluster(&name, ClusterChange::Paused);
        }
    }
    for id in state.containers().keys() {
        match state.containers().get(&id).map(|container| container.state) {
            // It may have started by now, anywhere.
            Some(ContainerState::Waiting) => state.unbind(id),
            // To repeat the call could start it a second time, long after its end. The listing will tell.
            Some(ContainerState::Placing) => start::placed(state, id),
            _ => {}
        }
    }
    for id in state.launches().keys() {
        if state.launches()[&id].given_up.is_none() {
            launches::give_up(state, id, "it was under way when the backup was made".to_owned());
        }
    }
    state.instances().keys().into_iter().for_each(|id| state.change_instance(id, InstanceChange::Restored));
    let message = "the journal comes from a backup, and is being compared with the cloud".to_owned();
    state.log_event("restored", None, message);
}

/// Resumes a cluster or a job, or all of them. Returns the names of those that were paused.
pub fn resume(state: &mut State, name: Option<&str>) -> Result<Vec<String>, Refusal> {
    let mut known = name.map_or_else(|| state.clusters().keys(), |name| vec![Name::from(name), cluster_of_job(name)]);
    known.retain(|name| state.clusters().contains(name));
    match (name, state.last_restore()) {
        (Some(name), _) if known.is_empty() => return Err(refusal::unknown_cluster(name)),
        (None, Some(Restore { id, is_accepted: false })) => {
            state.put_restore(Restore { id: id.clone(), is_accepted: true })
        }
        _ => {}
    }
    known.retain(|name| is_waiting(&state.clusters()[name]));
    for name in &known {
        state.change_cluster(name, ClusterChange::Resumed);
        state.revise(name);
    }
    Ok(known.iter().map(|name| state.clusters()[name].kind.job().unwrap_or(name).to_string()).collect())
}

pub fn restore_warnings(state: &State) -> Vec<String> {
    if !state.awaits_acceptance() {
        return Vec::new();
    }
    let paused = state.clusters().iter().filter(|(_, cluster)| is_waiting(cluster)).count();
    let strays: usize = state.instances().iter().map(|(_, instance)| instance.strays.len()).sum();
    let warnings = [
        (paused > 0, format!("a restore has paused {paused} of the clusters and jobs; see `berth resume`")),
        (
            strays > 0,
            format!("the journal lacks {}, left alone; `berth instances` shows where", counted(strays, "container")),
        ),
        (
            state.config().warm_instances > 0 && state.is_warm_pool_paused(),
            "the warm pool is not refilled until the orphans are released, or `berth resume --all`".to_owned(),
        ),
    ];
    warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect()
}

fn is_waiting(cluster: &Cluster) -> bool {
    cluster.is_paused && cluster.is_live()
}
