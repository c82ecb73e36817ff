//! The history as users see it, and as a prediction may use it.

use std::collections::BTreeMap;
use std::ops::Bound;

use crate::base::EntryId;
use crate::model::wit::{Configuration, HistoryEntry, Refusal, SizingEvidence};
use crate::model::{Offering, to_properties, wit};
use crate::state::{Entry, State};

/// Divided evenly among the other tenants.
const MOST_BORROWED: usize = 10_000;

/// Of its instances, in millionths. A run that had less does not show what they can do.
const LEAST_SHARE: u64 = 500_000;

/// Why a prediction must not use the entry.
fn flaw(entry: &Entry) -> Option<String> {
    let observed = entry.observed.as_ref()?;
    if observed.has_mixed_types {
        Some("it ran on several instance types".to_owned())
    } else if observed.has_rivals {
        Some("another run used its cluster meanwhile".to_owned())
    } else {
        (observed.share < LEAST_SHARE)
            .then(|| format!("it reserved only {}% of its instances", observed.share / 10_000))
    }
}

fn trial(entry: &Entry, workload: String) -> wit::Trial {
    let configuration = Configuration { instance_type: entry.instance_type.to_string(), instances: entry.instances };
    wit::Trial {
        workload,
        configuration,
        runtime: entry.runtime,
        is_complete: entry.is_complete,
        extensions: Vec::new(),
    }
}

fn status(id: EntryId, entry: &Entry) -> HistoryEntry {
    let observed = entry.observed.as_deref().cloned().unwrap_or_default();
    HistoryEntry {
        number: id.0,
        tenant: entry.tenant.to_string(),
        trial: trial(entry, entry.workload.to_string()),
        at: entry.at,
        source: entry.observed.as_ref().map(|observed| observed.source.to_string()),
        requested: observed.requested.to_amounts(),
        peak: observed.peak.to_amounts(),
        neighbours: observed.neighbours,
        shared_with: observed.shared_with.iter().map(ToString::to_string).collect(),
        unused_because: flaw(entry),
        extensions: Vec::new(),
    }
}

pub fn history_page(
    state: &State,
    tenant: Option<&str>,
    workload: Option<&str>,
    after: u64,
    limit: usize,
) -> Vec<HistoryEntry> {
    let later = (Bound::Excluded(EntryId(after)), Bound::Unbounded);
    let ids: Box<dyn Iterator<Item = &EntryId>> =
        match tenant.map(|name| state.history_index().by_tenant.get(&name.into())) {
            None => Box::new(state.history().after(Some(EntryId(after))).map(|(id, _)| id)),
            Some(own) => Box::new(own.into_iter().flat_map(|own| own.by_age.range(later))),
        };
    let entries = ids.map(|id| (id, &state.history()[id]));
    let wanted = entries.filter(|(_, entry)| workload.is_none_or(|name| *name == *entry.workload));
    wanted.take(limit).map(|(id, entry)| status(*id, entry)).collect()
}

pub fn sizing_evidence(state: &State, tenant: Option<&str>) -> Result<SizingEvidence, Refusal> {
    let (asker, by_tenant) = (state.config().tenants.find(tenant)?, &state.history_index().by_tenant);
    let others = by_tenant.len() - usize::from(by_tenant.contains_key(&asker));
    let (mut trials, mut aliases) = (Vec::new(), BTreeMap::new());
    for (owner, own) in by_tenant {
        let entries = own.by_age.iter().rev().map(|id| &state.history()[id]);
        let usable = entries.filter(|entry| flaw(entry).is_none());
        if *owner == asker {
            trials.extend(usable.map(|entry| trial(entry, entry.workload.to_string())));
            continue;
        }
        // Anybody can import anything, and it must not steer what others launch.
        let usable = usable.filter(|entry| entry.observed.is_some() || owner.is_default());
        // An imported type's name is free text, which only its tenant may see.
        for entry in usable.take(MOST_BORROWED / others).filter(|entry| state.config().has_type(&entry.instance_type)) {
            let next = aliases.len();
            // No workload can have such a name.
            trials.push(trial(entry, format!("#{}", aliases.entry((owner, &entry.workload)).or_insert(next))));
        }
    }
    let uses_shared = state.config().tenants.of(&asker).partition.as_ref().is_none_or(|own| own.uses_shared);
    let open =
        state.config().offerings.iter().filter(|one| one.tenant.as_ref().map_or(uses_shared, |owner| *owner == asker));
    let pools = &state.config().tenants.of(&asker).pools;
    let open = open.filter(|one| pools.as_ref().is_none_or(|pools| pools.contains(one.key.pool_name())));
    Ok(SizingEvidence { trials, catalog: open.map(|one| as_offered(state, one)).collect(), extensions: Vec::new() })
}

fn as_offered(state: &State, offering: &Offering) -> wit::Offering {
    wit::Offering {
        instance_type: offering.key.instance_type.to_string(),
        zone: offering.key.zone.as_deref().map(str::to_owned),
        market: offering.key.market.as_deref().map(str::to_owned),
        resources: offering.capacity.to_amounts(),
        reserve: (offering.capacity.limited())
            .map(|(name, value)| wit::Amount {
                name: name.to_owned(),
                value: value.saturating_sub(offering.allocatable.get(name)),
            })
            .collect(),
        price: offering.price,
        labels: to_properties(offering.labels.clone()),
        taints: offering.taints.clone(),
        max_instances: offering.limit.into_iter().chain(state.config().max_instances).min(),
        tenant: None,
        parameters: Vec::new(),
        extensions: Vec::new(),
    }
}
