//! Checks a request for a cluster against the state.

use std::collections::BTreeSet;

use crate::base::{LONGEST_DURATION, Name};
use crate::model::wit::{ClusterSpec, Refusal};
use crate::model::{
    CheckedSpec, Group, Groups, Settings, Tenant, align_sidecars, align_with_runs, bytes_of_groups, check_name,
    extensions, from_properties, group_spec, refusal, refuse_reserved_cluster_name,
};
use crate::scheduler::feasibility;
use crate::state::{Cluster, Phase, State};

/// Counting jobs, outside placements, and clusters that are still readable.
const MOST_CLUSTERS: usize = 100_000;

const MOST_BYTES_PER_TENANT: usize = 256 << 20;

pub fn check_cluster(state: &State, spec: ClusterSpec, replace: bool) -> Result<CheckedSpec, Refusal> {
    check_name("cluster", &spec.name)?;
    refuse_reserved_cluster_name(&spec.name)?;
    let mut rest = spec.extensions;
    let multi_pool = extensions::take_flag(&mut rest, "multi-pool");
    extensions::refuse_any(&rest)?;
    let (name, mut groups) = (Name::from(spec.name), group_spec::groups(spec.groups)?);
    let present = state.clusters().get(&name).filter(|cluster| !matches!(cluster.phase, Phase::Ended { .. }));
    let tenant = match (present.map(|cluster| &cluster.settings.tenant), spec.tenant.as_deref()) {
        (None, named) => state.config().tenants.find(named)?,
        (Some(own), named) if named.is_none_or(|named| named == &**own) => own.clone(),
        _ => return Err(refusal::in_use(format!("cluster {name} belongs to another tenant; choose another name"))),
    };
    let mut settings = Settings {
        tenant,
        priority: spec.priority,
        multi_zone: spec.multi_zone,
        multi_pool,
        stop_after_idle: spec.stop_after_idle.map(|limit| limit.min(LONGEST_DURATION)),
        annotations: from_properties(spec.annotations),
        origin: spec.origin,
    };
    if let Some(cluster) =
        present.filter(|cluster| settings.origin.is_some() && cluster.settings.origin == settings.origin)
    {
        groups = recounted(cluster, &groups);
        group_spec::check_total(&groups)?;
        // The host may record its request among them, and must see it if these have changed.
        if (settings.multi_zone, multi_pool, settings.stop_after_idle)
            == (cluster.settings.multi_zone, cluster.settings.multi_pool, cluster.settings.stop_after_idle)
        {
            settings.annotations = cluster.settings.annotations.clone();
        }
    }
    if settings.stop_after_idle.is_some() && groups.values().all(|group| group.metric.is_none()) {
        let message =
            "stop_after_idle needs something to tell idleness by: a Spark cluster, or a group that autoscales";
        return Err(refusal::invalid(message));
    }
    let stored = present.map_or(0, |cluster| bytes_of_groups(&cluster.groups) + cluster.settings.bytes());
    let growth = (bytes_of_groups(&groups) + settings.bytes()).saturating_sub(stored);
    let is_new = !state.clusters().contains(&name);
    check_allotment(state, &settings.tenant, is_new.into(), growth_of_minimums(state, &name, &groups), growth)?;
    match present {
        Some(cluster) => {
            carry_over(&cluster.groups, &mut groups);
            check_update(state, name, groups, settings, replace)
        }
        None => {
            feasibility::check_can_ever_fit(state, &name, &groups, &settings, None)?;
            Ok(CheckedSpec::cluster(name, groups, settings))
        }
    }
}

pub fn check_resize(state: &State, name: &str, group: &str, count: u32) -> Result<CheckedSpec, Refusal> {
    refuse_reserved_cluster_name(name)?;
    let cluster = state.clusters().get(name).ok_or_else(|| refusal::unknown_cluster(name))?;
    if matches!(cluster.phase, Phase::Ended { .. }) {
        return Err(refusal::stopping(format!("cluster {name} has ended; bring it up again instead")));
    }
    let mut groups = cluster.groups.clone();
    let Some(resized) = groups.get_mut(group).filter(|group| !group.role.is_run()) else {
        let names = cluster.own_groups().map(|(name, _)| name.clone()).collect::<Vec<_>>().join(", ");
        return Err(refusal::not_found(format!("cluster {name} has no group named {group:?}; it has {names}")));
    };
    if let Some(main) = &resized.sidecar_of {
        return Err(refusal::invalid(format!("group {group} is a sidecar; resize group {main} instead")));
    }
    resized.count = count;
    match &resized.autoscale {
        Some(autoscale) => autoscale.check_count(count)?,
        None => (resized.asked, resized.min_count) = (count, resized.min_count.map(|least| least.min(count))),
    }
    align_with_runs(&mut groups);
    group_spec::check_total(&groups)?;
    state.check_memory(0, growth_of_minimums(state, &name.into(), &groups), 0)?;
    check_update(state, name.into(), groups, cluster.settings.clone(), false)
}

fn check_update(
    state: &State,
    name: Name,
    groups: Groups,
    settings: Settings,
    replace: bool,
) -> Result<CheckedSpec, Refusal> {
    let cluster = &state.clusters()[&name];
    if matches!(cluster.phase, Phase::Stopping(_)) {
        return Err(refusal::stopping(format!("cluster {name} is stopping; try again once it has stopped")));
    }
    let changes = template_changes(&cluster.groups, &groups);
    let is_disruptive = |(group, _): &&(Name, String)| cluster.groups[group].count > 0 && !replace;
    if let Some((_, change)) = changes.iter().find(is_disruptive) {
        return Err(refusal::template_changed(format!(
            "{change}; ask to replace its containers (--replace, or ?replace=true), or leave it as it was"
        )));
    }
    if cluster.is_paused && !changes.is_empty() {
        return Err(refusal::in_use(format!(
            "cluster {name} is paused by a restore, so nothing would take its containers' place; \
                 run `berth resume {name}` first"
        )));
    }
    // Shrinking is always allowed, even below limits that have tightened since the cluster came up.
    let grows = groups.iter().any(|(name, new)| {
        cluster.groups.get(name).is_none_or(|old| new.count > old.count || new.min_count() > old.min_count())
    });
    let mut outdated: BTreeSet<Name> = changes.into_iter().map(|(group, _)| group).collect();
    // A pod goes as a whole.
    outdated.extend(outdated.clone().iter().filter_map(|group| cluster.groups[group].sidecar_of.clone()));
    outdated.extend(outdated.clone().iter().flat_map(|group| cluster.groups[group].sidecars.clone()));
    if grows || !outdated.is_empty() {
        let stays = |group: &Name| !outdated.contains(group) && state.index(&name).members(group).count() > 0;
        let held_to = state.zone_under(&name, &settings).filter(|_| cluster.groups.keys().any(stays));
        feasibility::check_can_ever_fit(state, &name, &groups, &settings, held_to)?;
    }
    Ok(CheckedSpec { outdated, ..CheckedSpec::cluster(name, groups, settings) })
}

/// How many more containers these groups must have than the cluster has been promised so far.
fn growth_of_minimums(state: &State, name: &Name, groups: &Groups) -> usize {
    let present = state.clusters().get(name).filter(|cluster| cluster.is_live());
    let before = |name: &Name| present.and_then(|cluster| cluster.groups.get(name)).map_or(0, Group::min_count);
    groups.iter().map(|(name, group)| group.min_count().saturating_sub(before(name)) as usize).sum()
}

/// Keeps one tenant from using up the manager's own limits, which no quota counts. It would add this many clusters, containers, and bytes of specs.
pub fn check_allotment(
    state: &State,
    tenant: &Tenant,
    clusters: usize,
    containers: usize,
    bytes: usize,
) -> Result<(), Refusal> {
    let (own, stored) = state.tenants().usage(tenant).map_or((0, 0), |usage| (usage.clusters.len(), usage.spec_bytes));
    if clusters > 0 {
        let what = "clusters, jobs and outside placements, counting clusters that ended in the last hour";
        tenant.check_limit(what, MOST_CLUSTERS, own + clusters, state.clusters().len() + clusters)?;
    }
    if bytes > 0 && !tenant.is_default() && stored + bytes > MOST_BYTES_PER_TENANT {
        return Err(refusal::limit(format!(
            "the specs of tenant {tenant} can come to {} MiB; put large values in files, not in commands or variables",
            MOST_BYTES_PER_TENANT >> 20
        )));
    }
    state.check_memory(clusters, containers, bytes)
}

/// The cluster's groups as they are, with the counts and the mobility of a spec that a later host has made from the same request.
fn recounted(cluster: &Cluster, new: &Groups) -> Groups {
    let recount = |(name, old): (&Name, &Group)| {
        let Group { count, asked, min_count, mobility, .. } = *new.get(name).unwrap_or(old);
        (name.clone(), Group { count, asked, min_count, mobility, ..old.clone() })
    };
    let mut groups = cluster.own_groups().map(recount).collect();
    align_sidecars(&mut groups);
    groups
}

/// A spec says nothing of runs, and repeating it must not undo what the autoscaler has done.
fn carry_over(old: &Groups, new: &mut Groups) {
    for (name, old) in old {
        if old.role.is_run() {
            new.insert(name.clone(), old.clone());
        } else if let Some(new) = new.get_mut(name).filter(|new| new.asked == old.asked)
            && let Some(autoscale) = &new.autoscale
        {
            (new.count, new.grown_for) = (old.count.clamp(autoscale.min, autoscale.max), old.grown_for.clone());
        }
    }
    align_with_runs(new);
}

/// The groups whose containers cannot stay, each with a sentence that says why.
fn template_changes(old: &Groups, new: &Groups) -> Vec<(Name, String)> {
    let describe = |(name, old): (&Name, &Group)| {
        let change = match new.get(name) {
            Some(new) => format!("{} of group {name} has changed", old.first_difference(new)?),
            None => format!("group {name} is left out"),
        };
        Some((name.clone(), change))
    };
    old.iter().filter_map(describe).collect()
}
