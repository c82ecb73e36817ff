//! Gives memory and quota back to those who requested them. Best-effort containers go first, and then burstable ones
//! that are above their request. CPUs need no evictions, since the runtime shares them out by request.

use std::cmp::Reverse;

use super::exits;
use super::exits::NO_EXIT;
use crate::base::{ContainerId, InstanceId};
use crate::controllers::bad_instances::Blame;
use crate::controllers::stopping::evictions;
use crate::model::Resources;
use crate::state::{Container, State, Work};

/// An instance is under pressure when less than this part of its memory is unused.
const FREE_PART: u64 = 20;

/// A container that requests this much is starting.
pub fn reclaim_for(state: &mut State, id: ContainerId, size: &Resources) {
    let container = &state.containers()[&id];
    let (instance, tenant) = (container.instance, state.tenant_of(&container.cluster).clone());
    if state.closely_watched().contains(&instance) {
        state.wake(Work::Pressure(instance));
    }
    let mut freed = Resources::default();
    while let Some(usage) = state.tenants().usage(&tenant).filter(|usage| !usage.borrowers.is_empty())
        && let Some(name) = state.config().tenants.of(&tenant).quota.lack(&Resources::default(), &usage.used().plus(&usage.borrowed, 1))
        // A quota that has been lowered stops nothing by itself.
        && freed.get(name) < size.get(name)
        && let Some(&newest) = usage.borrowers.iter().rev().find(|id| state.containers()[id].limits().get(name) > 0)
    {
        freed.add(state.containers()[&newest].limits(), 1);
        evict_started(state, newest, "evicted, because its tenant's quota is needed");
    }
}

pub fn relieve(state: &mut State, instance: InstanceId) {
    let Some(capacity) = state.ledger().info(instance).map(|info| info.capacity.memory) else { return };
    let now = state.now();
    let used = |container: &Container| container.fresh_usage(now).map_or(0, |usage| usage.latest.memory);
    let needed = |container: &Container| container.expected_use(now, |usage| usage.latest.clone()).memory;
    loop {
        let sum = |of: &dyn Fn(&Container) -> u64| state.containers_at(instance).map(|(_, each)| of(each)).sum::<u64>();
        let is_pressed = sum(&used) > capacity - capacity / FREE_PART;
        if !is_pressed && sum(&needed) <= capacity {
            return;
        }
        let may_go = |(_, container): &(ContainerId, &Container)| {
            container.is_best_effort()
                || is_pressed && container.limits.is_some() && used(container) > container.size.memory
        };
        let first = state.containers_at(instance).filter(may_go).min_by_key(|(id, container)| {
            let priority = state.clusters()[&container.cluster].settings.priority;
            let excess = used(container).saturating_sub(container.size.memory);
            (!container.is_best_effort(), priority, Reverse((excess, *id)))
        });
        let Some((id, container)) = first else { return };
        let is_best_effort = container.is_best_effort();
        let cause = match (is_pressed, is_best_effort) {
            (false, _) => "evicted, because the capacity that it borrowed is needed",
            (true, true) => "evicted, because its instance is short of memory",
            (true, false) => "evicted, because its instance is short of memory and it uses more than it requested",
        };
        evict_started(state, id, cause);
        if is_pressed {
            state.instance_transient(instance).pressed_at = Some(now);
        }
    }
}

fn evict_started(state: &mut State, id: ContainerId, cause: &str) {
    let container = &state.containers()[&id];
    let (message, cluster) = (format!("container {} is {cause}", container.name), container.cluster.clone());
    let is_best_effort = container.is_best_effort();
    state.log_event("container-evicted", Some(&cluster), message);
    if is_best_effort {
        evictions::evict(state, id, "evicted", cause);
    } else {
        // It is at fault, so it backs off, and a task uses up a retry.
        exits::handle_death(state, id, format!("was {cause}"), NO_EXIT, Blame::Pressure);
    }
}
