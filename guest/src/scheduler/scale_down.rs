//! Chooses the containers that go when a group shrinks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::base::{ContainerId, Name};
use crate::model::has_followers;
use crate::state::{ContainerState, State};

/// First those that do not run yet, then idle ones, then busy ones. Among those that run, the ones that
/// empty an instance come first.
pub fn choose_victims(state: &State, cluster: &Name, group: &Name, count: usize) -> Vec<ContainerId> {
    let index = state.index(cluster);
    let members = index.members(group);
    let not_running = members.count() as usize - members.running.len();
    if count <= not_running || count >= members.count() as usize {
        return members.by_dispensability().take(count).collect();
    }
    let mut victims: Vec<_> = members.by_dispensability().take(not_running).collect();
    let is_idle =
        |id: &ContainerId| index.transient.samples.get(group).is_some_and(|samples| samples.idle.contains(id));
    // The oldest is the one that followers were told about, and they would all have to start again.
    let leads = has_followers(&state.clusters()[cluster].groups, group);
    let (idle, busy): (Vec<_>, Vec<_>) = members.running.iter().skip(leads.into()).partition(is_idle);
    for candidates in [idle, busy] {
        if victims.len() < count {
            victims.extend(by_emptying(state, candidates, &victims));
        }
    }
    victims.truncate(count);
    victims
}

/// Instance by instance: those that these would leave empty, with the fewest first, and then the others.
fn by_emptying(state: &State, candidates: Vec<ContainerId>, chosen: &[ContainerId]) -> Vec<ContainerId> {
    let going: BTreeSet<_> = candidates.iter().chain(chosen).copied().collect();
    let mut by_instance = BTreeMap::<_, Vec<_>>::new();
    for id in candidates.into_iter().rev() {
        by_instance.entry(state.containers()[&id].instance).or_default().push(id);
    }
    let stays = |id: ContainerId| {
        let container = &state.containers()[&id];
        let is_on_its_way = container.state.is_leaving() || container.state == ContainerState::Draining;
        !is_on_its_way && !going.contains(&container.pod.unwrap_or(id))
    };
    let mut instances: Vec<_> = by_instance.into_iter().collect();
    instances.sort_by_cached_key(|(instance, candidates)| {
        (state.ledger().claims_on(*instance).any(|(id, _)| stays(id)), candidates.len(), Reverse(*instance))
    });
    instances.into_iter().flat_map(|(_, candidates)| candidates).collect()
}
