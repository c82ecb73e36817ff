//! Everything, counted by state.

use std::collections::BTreeMap;

use super::fleet;
use crate::model::wit::{Census, InstanceCount, StateCount};
use crate::model::{OfferingKey, Resources, WorkloadKind};
use crate::state::State;

pub fn census(state: &State) -> Census {
    let clusters = state.clusters().iter().filter(|(_, cluster)| cluster.kind == WorkloadKind::Cluster);
    Census {
        instances: sum_instances(state),
        containers: tally(state.containers().iter().map(|(_, container)| container.state.name())),
        clusters: tally(clusters.map(|(name, _)| state.cluster_state(name))),
        jobs: tally(state.retention().jobs_under_way.iter().map(|name| state.jobs()[name].state())),
        runs: tally(state.retention().runs_under_way.iter().map(|name| state.run_state(name))),
        extensions: Vec::new(),
    }
}

fn sum_instances(state: &State) -> Vec<InstanceCount> {
    let mut sums = BTreeMap::<(&OfferingKey, &str), (u32, Resources, Resources)>::new();
    for (id, instance) in state.instances().iter() {
        let (count, capacity, used) = sums.entry((&instance.key, fleet::instance_state(state, instance))).or_default();
        *count += 1;
        state.ledger().info(*id).into_iter().for_each(|own| capacity.add(&own.capacity.without_unlimited(), 1));
        used.add(&state.ledger().used(*id), 1);
    }
    let counts = sums.into_iter().map(|((key, name), (count, capacity, used))| InstanceCount {
        instance_type: key.instance_type.to_string(),
        zone: key.zone.as_deref().map(str::to_owned),
        market: key.market.as_deref().map(str::to_owned),
        state: name.to_owned(),
        count,
        capacity: capacity.to_amounts(),
        used: used.to_amounts(),
    });
    counts.collect()
}

fn tally(states: impl Iterator<Item = &'static str>) -> Vec<StateCount> {
    let mut counts = BTreeMap::<_, u32>::new();
    states.for_each(|state| *counts.entry(state).or_default() += 1);
    counts.into_iter().map(|(state, count)| StateCount { state: state.to_owned(), count }).collect()
}
