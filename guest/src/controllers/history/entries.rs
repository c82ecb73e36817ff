//! Adds to the history, and keeps it within its limits.

use std::collections::BTreeMap;

use crate::algorithms::sizing;
use crate::model::wit::Refusal;
use crate::model::{Tenant, WORKLOAD, check_name, refusal, wit};
use crate::state::{Entry, State};

/// So that a workload which runs every minute does not push out what is known of others, or of its other sizes.
const MOST_ALIKE: usize = 20;

const MOST_OF_A_TENANT: usize = 10_000;

const MOST_IN_ALL: usize = 100_000;

pub fn import_trials(state: &mut State, tenant: Option<&str>, trials: Vec<wit::Trial>) -> Result<u32, Refusal> {
    const LONGEST_TYPE: usize = 255;
    let tenant = state.config().tenants.find(tenant)?;
    if trials.len() > MOST_OF_A_TENANT {
        return Err(refusal::limit(format!("a tenant's history holds {MOST_OF_A_TENANT} runs; import the latest")));
    }
    let check = |trial: &wit::Trial| match trial.configuration.instance_type.len() {
        1..=LONGEST_TYPE => check_name(WORKLOAD, &trial.workload).and_then(|()| sizing::check_trial(trial)),
        _ => Err(refusal::invalid(format!("its instance type must have from 1 to {LONGEST_TYPE} characters"))),
    };
    for (index, trial) in trials.iter().enumerate() {
        check(trial).map_err(|refusal| refusal.within(format_args!("run {}", index + 1)))?;
    }
    let entries = trials.into_iter().map(|wit::Trial { workload, configuration, runtime, is_complete, .. }| Entry {
        tenant: tenant.clone(),
        workload: workload.into(),
        instance_type: configuration.instance_type.into(),
        instances: configuration.instances,
        runtime,
        is_complete,
        at: state.now(),
        observed: None,
    });
    let is_new = |entry: &Entry| {
        let mut alike = state.history_index().alike(entry).iter().map(|id| &state.history()[id]);
        !alike.any(|known| *known == Entry { at: known.at, ..entry.clone() })
    };
    // Those that would be dropped at once would otherwise seem new each time.
    let mut counts = BTreeMap::new();
    let is_kept = |entry: &Entry| {
        let count = counts.entry((entry.workload.clone(), entry.instance_type.clone(), entry.instances)).or_insert(0);
        *count += 1;
        *count <= MOST_ALIKE
    };
    let mut new: Vec<_> = entries.rev().filter(is_kept).filter(is_new).collect();
    new.reverse();
    let count = new.len() as u32;
    new.into_iter().for_each(|entry| add(state, entry));
    Ok(count)
}

pub fn forget_workload(state: &mut State, tenant: Option<&str>, workload: &str) -> Result<u32, Refusal> {
    // It may have been taken out of the configuration.
    let tenant = tenant.map(Tenant::from).unwrap_or_default();
    let cells = state.history_index().by_tenant.get(&tenant).into_iter().flat_map(|own| &own.by_cell);
    let ids: Vec<_> = cells.filter(|(cell, _)| *cell.0 == *workload).flat_map(|(_, ids)| ids).copied().collect();
    if ids.is_empty() {
        return Err(refusal::not_found(format!("tenant {tenant} has no history of a workload named {workload:?}")));
    }
    ids.iter().for_each(|id| state.remove_history(*id));
    Ok(ids.len() as u32)
}

pub fn add(state: &mut State, entry: Entry) {
    let by_tenant = &state.history_index().by_tenant;
    let crowded = match by_tenant.get(&entry.tenant) {
        Some(own) if own.by_age.len() >= MOST_OF_A_TENANT => Some(own),
        _ if state.history().len() >= MOST_IN_ALL => by_tenant.values().max_by_key(|own| own.by_age.len()),
        _ => None,
    };
    let oldest = match state.history_index().alike(&entry) {
        alike if alike.len() >= MOST_ALIKE => alike.first(),
        _ => crowded.and_then(|own| own.by_age.first()),
    };
    if let Some(oldest) = oldest {
        state.remove_history(*oldest);
    }
    state.add_history(entry);
}
