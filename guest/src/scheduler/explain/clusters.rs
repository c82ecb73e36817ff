//! Says what a cluster waits for.

use super::{containers, limits};
use crate::base::Name;
use crate::model::wit::Reason;
use crate::state::{Failure, Phase, State};

pub fn cluster_reason(state: &State, name: &Name) -> Option<Reason> {
    let (cluster, index) = (&state.clusters()[name], state.index(name));
    let as_reason = |failure: &Failure| Reason::new(&failure.code, &failure.message);
    let laggard = match &cluster.phase {
        Phase::Ended { failure, .. } => return failure.as_ref().map(as_reason),
        Phase::Stopping(Some(failure)) => return Some(as_reason(failure)),
        Phase::Stopping(None) => index.all.iter().find(|id| state.containers()[id].state.is_leaving()),
        Phase::Starting | Phase::Ran if state.is_complete(name) => {
            return cluster.is_paused.then(|| limits::pause_reason(state, name));
        }
        _ if cluster.phase == Phase::Queued
            || cluster.own_groups().any(|(group, _)| state.shortfall(name, group) > 0) =>
        {
            return Some(limits::planning_reason(state, name));
        }
        _ => {
            let groups = cluster.groups_in_order().into_iter().map(|(group, _)| index.members(group));
            let mut laggards = groups.filter_map(|members| {
                members.waiting.first().or(members.starting.first()).or(members.draining.first())
            });
            laggards.next().or(index.stopping.first())
        }
    };
    Some(match laggard {
        Some(id) => containers::container_reason(state, id),
        None => Reason::new("unplacing", "about to stop containers"),
    })
}
