//! Keeps a cluster's containers in line with its spec and phase.

use crate::base::{Budget, ContainerId, Millis, Name};
use crate::controllers::bad_instances::verdicts;
use crate::controllers::stopping::{endings, pods};
use crate::model::wit::Refusal;
use crate::model::{CheckedSpec, Group, Outcome, WorkloadKind, announcement, refusal};
use crate::scheduler::explain::clusters::cluster_reason;
use crate::scheduler::scale_down;
use crate::state::{ClusterChange, Phase, State, Work};

/// How long a cluster that has ended stays readable.
const KEEP_ENDED: Millis = 3_600_000;

/// Makes the cluster what the spec says, or creates it.
pub fn update(state: &mut State, spec: CheckedSpec) {
    let Some(cluster) = state.clusters().get(&spec.name).filter(|cluster| cluster.is_live()) else {
        return state.add_cluster(spec);
    };
    let CheckedSpec { name, groups, settings, outdated, .. } = spec;
    if cluster.groups == groups && cluster.settings == settings {
        return;
    }
    // At once, so that no container is ever placed with a mix of two templates.
    for group in &outdated {
        let containers: Vec<_> = state.index(&name).members(group).all().collect();
        containers.into_iter().for_each(|id| pods::stop(state, id));
    }
    if !outdated.is_empty() {
        verdicts::forget_failures(state, &name);
    }
    state.change_cluster(&name, ClusterChange::Respecified(groups, settings));

    let follows = |group: &&Group| group.template.after.as_ref().is_some_and(|leader| outdated.contains(leader));
    let runs = state.clusters()[&name].groups.values().filter(follows).filter_map(|group| group.role.run().cloned());
    let outcome = Outcome::failed("leader-lost", "the group that it starts after has been changed or removed");
    runs.collect::<Vec<_>>().iter().for_each(|run| endings::finish_run(state, run, outcome.clone()));
}

pub fn stop(state: &mut State, name: &str) -> Result<(), Refusal> {
    let cluster = state.clusters().get(name).ok_or_else(|| refusal::unknown_cluster(name))?;
    if !matches!(cluster.phase, Phase::Stopping(None) | Phase::Ended { failure: None, .. }) {
        endings::set_phase(state, &name.into(), Phase::Stopping(None));
    }
    Ok(())
}

pub fn reconcile(state: &mut State, name: &Name, budget: &mut Budget) {
    let Some(cluster) = state.clusters().get(name) else { return };
    budget.spend(cluster.groups.len());
    if let Phase::Ended { at, .. } = cluster.phase {
        let until = if cluster.kind == WorkloadKind::Cluster { at + KEEP_ENDED } else { at };
        return if state.now() < until {
            state.wake_at(Work::Cluster(name.clone()), until)
        } else {
            state.remove_cluster(name)
        };
    }
    if !stop_surplus(state, name, budget) {
        return state.wake(Work::Cluster(name.clone()));
    }
    if state.clusters()[name].phase == Phase::Queued {
        // It has been preempted, so the drains of its moves now have a time limit.
        state.moving_in(name).into_iter().for_each(|id| state.wake(Work::Container(id)));
    }
    wake_followers(state, name, budget);
    resume_if_whole(state, name);
    state.queue_best_effort(name);

    let cluster = &state.clusters()[name];
    if let Phase::Stopping(failure) = &cluster.phase {
        if state.index(name).all.is_empty() {
            endings::set_phase(state, name, Phase::Ended { at: state.now(), failure: failure.clone() });
        }
    } else if state.lacks_capacity(name) {
        find_capacity(state, name);
    }
}

fn find_capacity(state: &mut State, name: &Name) {
    let cluster = &state.clusters()[name];
    if cluster.kind.scheduler().is_some() {
        // Only its scheduler can say where else it should go.
        let outcome =
            Outcome::failed("room-lost", "it lost its capacity before it started; place it again under a new name");
        return cluster.runs().iter().for_each(|run| endings::finish_run(state, run, outcome.clone()));
    }
    // A queued cluster is scheduled again when it becomes overdue, so that it gets a reservation.
    if let Some(limit) = state.config().hold_after.filter(|_| cluster.phase == Phase::Queued) {
        match state.position_of(name).since + limit {
            due_at if state.now() < due_at => state.wake_at(Work::Cluster(name.clone()), due_at),
            _ => state.queue_mut().forget(name),
        }
    }
    state.queue_mut().push(name);
}

/// Returns whether it got to the end within the budget.
fn stop_surplus(state: &mut State, name: &Name, budget: &mut Budget) -> bool {
    let cluster = &state.clusters()[name];
    let is_active = cluster.is_active();
    let pods = cluster.groups.iter().filter(|(_, group)| group.sidecar_of.is_none());
    let counts: Vec<_> = pods.map(|(name, group)| (name.clone(), if is_active { group.count } else { 0 })).collect();
    for (group, count) in counts {
        while let Some(replaced) = next_replaced(state, name, &group, count) {
            budget.spend(1);
            pods::stop(state, replaced);
        }
        while let Some(victim) = next_victim(state, name, &group, count, is_active) {
            budget.spend(1);
            if is_active {
                pods::drain(state, victim)
            } else {
                pods::stop(state, victim)
            }
            if !budget.remains() {
                return false;
            }
        }
    }
    state.cluster_transient(name).surplus.clear();
    true
}

/// One that has run on until its replacement does.
fn next_replaced(state: &State, name: &Name, group: &Name, count: u32) -> Option<ContainerId> {
    let members = state.index(name).members(group);
    let is_surplus = members.running.len() + members.draining.len() > count as usize;
    let has_drain_step = state.clusters()[name].groups[group].template.drain.is_some();
    members.draining.first().filter(|_| is_surplus && !has_drain_step)
}

fn next_victim(state: &mut State, name: &Name, group: &Name, count: u32, is_active: bool) -> Option<ContainerId> {
    let members = state.index(name).members(group);
    if !is_active {
        // A cluster that is queued again has been preempted, and gets its grace.
        let is_stopping = state.clusters()[name].phase != Phase::Queued;
        return if is_stopping { members.all().next() } else { members.by_dispensability().next() };
    }
    let surplus = members.count().checked_sub(count).filter(|surplus| *surplus > 0)?;
    state.cluster_transient(name).surplus.get_mut(group).and_then(Vec::pop).or_else(|| {
        let mut victims = scale_down::choose_victims(state, name, group, surplus as usize);
        victims.reverse();
        let first = victims.pop();
        state.cluster_transient(name).surplus.insert(group.clone(), victims);
        first
    })
}

fn wake_followers(state: &mut State, name: &Name, budget: &mut Budget) {
    let changed = state.take_changed_leaders(name);
    let follows = |group: &Group| group.template.after.as_ref().is_some_and(|leader| changed.contains(leader));
    let groups = state.clusters()[name].groups.iter().filter(|(_, group)| follows(group));
    let followers: Vec<_> =
        groups.flat_map(|(group, _)| state.index(name).members(group).by_dispensability()).collect();
    budget.spend(followers.len());
    followers.into_iter().for_each(|id| state.wake(Work::Container(id)));
}

/// A cluster that a restore has paused goes on by itself, if listings show it to be as it was.
fn resume_if_whole(state: &mut State, name: &Name) {
    let cluster = &state.clusters()[name];
    let is_unchecked = |id| state.instances()[&state.containers()[&id].instance].is_unchecked;
    if cluster.is_paused
            && cluster.is_active()
            // It would grow back at its next sample, beside whatever it has grown by since the backup.
            && cluster.groups.values().all(|group| group.autoscale.is_none())
            && cluster.groups.keys().all(|group| state.shortfall(name, group) == 0)
            // Listings start with the oldest instances.
            && !state.index(name).all.iter().rev().any(is_unchecked)
    {
        state.change_cluster(name, ClusterChange::Resumed);
    }
}

/// Logs an event for each cluster whose state has changed.
pub fn announce(state: &mut State) {
    for name in state.take_unannounced() {
        let (present, cluster) = (state.cluster_state(&name), &state.clusters()[&name]);
        if present == "running" && (cluster.phase == Phase::Starting || cluster.preempted_at.is_some()) {
            state.change_cluster(&name, ClusterChange::Completed);
        }
        if std::mem::replace(&mut state.cluster_transient(&name).announced, present) != present {
            let message = announcement("cluster", &name, present, cluster_reason(state, &name));
            state.log_event(&format!("cluster-{present}"), Some(&name), message);
        }
    }
}
