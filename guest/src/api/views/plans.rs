//! A proposal as `berth plan` shows it.

use std::collections::BTreeMap;

use crate::base::Name;
use crate::model::extensions;
use crate::model::wit::{Extension, ExtensionValue, Plan, PlannedLaunch, Property, Share};
use crate::model::{Config, Groups, Objective, Offering, wit};
use crate::scheduler::{Bind, Forecast, Proposal};
use crate::state::State;

pub fn describe(state: &State, groups: &Groups, Forecast { proposal, kept, waiting, bound }: Forecast) -> Plan {
    let Config { offerings, objective, .. } = state.config();
    let (mut launches, mut value) = (BTreeMap::<_, u32>::new(), 0);
    let (mut reused_containers, mut reused_instances) = (0, 0);
    for bind in &proposal.binds {
        let containers = containers_by_group(&proposal, bind, groups);
        if let Some(offering) = bind.offering() {
            let count = u64::from(bind.copies);
            value += objective.order(count, count * offerings[offering].weight).0;
            *launches.entry((offering, containers)).or_default() += bind.copies;
        } else {
            reused_containers += containers.values().sum::<u32>() * bind.copies;
            reused_instances += bind.copies;
        }
    }
    let launch = |((offering, containers), count): ((usize, BTreeMap<Name, u32>), u32)| {
        let Offering { key, price, .. } = &offerings[offering];
        PlannedLaunch {
            instance_type: key.instance_type.to_string(),
            zone: key.zone.as_deref().map(str::to_owned),
            market: key.market.as_deref().map(str::to_owned),
            price: *price,
            count,
            containers: containers
                .into_iter()
                .map(|(group, count)| Share { group: group.to_string(), count })
                .collect(),
            extensions: extensions::of_pool(key.pool.as_deref()),
        }
    };
    let (waiting_containers, reason) = waiting.unzip();
    Plan {
        kept_containers: kept,
        reused_containers,
        reused_instances,
        launches: launches.into_iter().map(launch).collect(),
        waiting_containers: waiting_containers.unwrap_or(0),
        reason,
        objective: match objective {
            Objective::Count => wit::Objective::Count,
            Objective::Cost => wit::Objective::Cost,
        },
        value,
        bound: bound.min(value),
        extensions: victims(state, &proposal).into_iter().collect(),
    }
}

/// On one instance, sidecars included.
fn containers_by_group(proposal: &Proposal, bind: &Bind, groups: &Groups) -> BTreeMap<Name, u32> {
    let mut counts = BTreeMap::new();
    for (demand, each) in &bind.pods {
        let group = &proposal.demands[*demand].group;
        groups[group]
            .sidecars
            .iter()
            .chain([group])
            .for_each(|group| *counts.entry(group.clone()).or_default() += each);
    }
    counts
}

fn victims(state: &State, proposal: &Proposal) -> Option<Extension> {
    let losses: BTreeMap<_, _> =
        proposal.evictions.iter().map(|eviction| (&eviction.cluster, eviction.containers)).collect();
    let victim = |(cluster, containers): (&&Name, &u32)| Property {
        name: format!("{}/{cluster}", state.tenant_of(cluster)),
        value: containers.to_string(),
    };
    let value = ExtensionValue::Properties(losses.iter().map(victim).collect());
    (!losses.is_empty()).then(|| Extension { name: "victims".to_owned(), value })
}
