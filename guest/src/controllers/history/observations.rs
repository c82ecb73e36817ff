//! Watches a run or job that names a workload, from its first container to its end.

use std::collections::BTreeSet;

use super::entries;
use crate::base::{ContainerId, LONGEST_DURATION, Millis, Name};
use crate::model::{Group, Resources};
use crate::state::{Entry, Observation, Observed, State};

const SURVEY_EVERY: Millis = 10_000;

const MOST_NAMED: usize = 10;

fn key(cluster: &str, group: &str) -> Name {
    format!("{cluster}/{group}").into()
}

/// Only the first call counts. With `uses_cluster`, the work is taken to be done by the cluster's largest group.
pub fn begin(state: &mut State, id: ContainerId, source: &Name, workload: &str, uses_cluster: bool) {
    let container = &state.containers()[&id];
    let (cluster, key) = (&state.clusters()[&container.cluster], key(&container.cluster, &container.group));
    if state.observations().contains(&key) {
        return;
    }
    let sizes = cluster.own_groups().map(|(name, group)| {
        let most = group.autoscale.as_ref().map_or(group.count, |autoscale| autoscale.max);
        (u64::from(most) * group.size().memory, name)
    });
    let largest = sizes.filter(|(size, _)| uses_cluster && *size > 0).max();
    let main_group = largest.map_or(&container.group, |(_, name)| name).clone();
    let requested = cluster.groups[&main_group].template.resources.clone();
    let observation = Observation {
        entry: Entry {
            tenant: cluster.settings.tenant.clone(),
            workload: workload.into(),
            at: state.now(),
            ..Entry::default()
        },
        seen: Observed { source: source.clone(), requested, ..Observed::default() },
        cluster: container.cluster.clone(),
        own_group: container.group.clone(),
        main_group,
        surveyed: (0, 0),
    };
    state.put_observation(&key, observation);
    survey(state, &key);
}

/// Without `is_complete` it says nothing about the workload, and is dropped.
pub fn end(state: &mut State, cluster: &str, group: &str, is_complete: Option<bool>) {
    let key = key(cluster, group);
    if !state.observations().contains(&key) {
        return;
    }
    survey(state, &key);
    let Observation { entry, seen, .. } = state.remove_observation(&key);
    // An exit carries no time, so one that the first listings find may lie anywhere in the downtime.
    let has_just_started = state.now() <= state.awake_since() + 2 * state.config().reconcile_every;
    let is_timed = entry.at >= state.awake_since() || !has_just_started;
    if let Some(is_complete) = is_complete.filter(|_| entry.instances > 0 && is_timed) {
        let runtime = state.now().saturating_sub(entry.at).clamp(1, LONGEST_DURATION);
        entries::add(state, Entry { runtime, is_complete, at: state.now(), observed: Some(seen.into()), ..entry });
    }
}

/// A survey costs the size of the group, so it waits until that has grown by a tenth.
pub fn note_start(state: &mut State, id: ContainerId) {
    for key in observations_of(state, id) {
        let Observation { cluster, main_group, surveyed: (at, before), .. } = &state.observations()[&key];
        let members = state.index(cluster).members(main_group);
        if members.starting.len() + members.running.len() > before + before / 10 || state.now() >= at + SURVEY_EVERY {
            survey(state, &key);
        }
    }
}

pub fn note_use(state: &mut State, id: ContainerId, used: &Resources) {
    for key in observations_of(state, id) {
        if !state.observations()[&key].seen.peak.fits(used) {
            let mut observation = state.observations()[&key].clone();
            observation.seen.peak.cover(used);
            state.put_observation(&key, observation);
        }
        if state.now() >= state.observations()[&key].surveyed.0 + SURVEY_EVERY {
            survey(state, &key);
        }
    }
}

/// Those whose main group the container is in.
fn observations_of(state: &State, id: ContainerId) -> Vec<Name> {
    if state.observations().is_empty() {
        return Vec::new();
    }
    let container = &state.containers()[&id];
    let studies = state.observations().after(Some(key(&container.cluster, "")));
    let in_cluster = studies.take_while(|(_, observation)| observation.cluster == container.cluster);
    in_cluster
        .filter(|(_, observation)| observation.main_group == container.group)
        .map(|(key, _)| key.clone())
        .collect()
}

/// Takes in where its main group runs now, and beside what.
fn survey(state: &mut State, key: &Name) {
    let mut observation = state.observations()[key].clone();
    let Observation { entry, seen, cluster, own_group, main_group, .. } = &mut observation;
    let members = state.index(cluster).members(main_group);
    let placed = || members.starting.iter().chain(members.running.iter()).map(|id| &state.containers()[&id]);
    let instances: BTreeSet<_> = placed().map(|container| container.instance).collect();

    let (mut shares, mut neighbours) = (0, 0);
    for id in &instances {
        let instance = &state.instances()[id];
        if entry.instance_type.is_empty() {
            entry.instance_type = instance.key.instance_type.clone();
        }
        seen.has_mixed_types |= entry.instance_type != instance.key.instance_type;
        let mut reserved = Resources::default();
        for (_, other) in state.containers_at(*id) {
            let is_helper = main_group != own_group && !other.role.is_run();
            if other.cluster == *cluster && (other.group == *own_group || is_helper) {
                reserved.add(&other.size, 1);
                continue;
            }
            neighbours += 1;
            let is_known = state.clusters()[&other.cluster].settings.tenant == entry.tenant;
            if is_known && seen.shared_with.len() < MOST_NAMED {
                seen.shared_with.insert(other.cluster.clone());
            }
        }
        shares += reserved.dominant_share(&instance.capacity);
    }
    entry.instances = entry.instances.max(instances.len() as u32);
    seen.neighbours = seen.neighbours.max(neighbours);
    seen.share = seen.share.max(shares.checked_div(instances.len() as u64).unwrap_or(0));
    let is_rival = |(group, spec): (&Name, &Group)| {
        spec.role.is_run() && group != own_group && !state.index(cluster).members(group).running.is_empty()
    };
    seen.has_rivals |= main_group != own_group && state.clusters()[cluster].groups.iter().any(is_rival);

    observation.surveyed = (state.now(), placed().count());
    state.put_observation(key, observation);
}
