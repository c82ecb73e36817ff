//! Everything, counted by state.

use std::collections::BTreeMap;

use crate::model::WorkloadKind;
use crate::model::wit::{Census, InstanceCount, StateCount};
use crate::state::State;

pub fn census(state: &State) -> Census {
    let clusters = state.clusters().iter().filter(|(_, cluster)| cluster.kind == WorkloadKind::Cluster);
    Census {
        instances: sum_instances(state),
        containers: add_up(state.counts().containers().map(|(state, count)| (state.name(), count))),
        clusters: tally(clusters.map(|(name, _)| state.cluster_state(name))),
        jobs: tally(state.retention().jobs_under_way.iter().map(|name| state.jobs()[name].state())),
        runs: tally(state.retention().runs_under_way.iter().map(|name| state.run_state(name))),
        extensions: Vec::new(),
    }
}

fn sum_instances(state: &State) -> Vec<InstanceCount> {
    let sums = state.counts().categories.iter().map(|(what, category)| (what, state.ledger().sum(*category)));
    let counts = sums.filter(|(_, sum)| sum.count > 0).map(|((key, name), sum)| InstanceCount {
        instance_type: key.instance_type.to_string(),
        zone: key.zone.as_deref().map(str::to_owned),
        market: key.market.as_deref().map(str::to_owned),
        state: (*name).to_owned(),
        count: sum.count,
        capacity: sum.capacity.to_amounts(),
        used: sum.used.to_amounts(),
    });
    counts.collect()
}

fn tally(states: impl Iterator<Item = &'static str>) -> Vec<StateCount> {
    add_up(states.map(|state| (state, 1)))
}

fn add_up(parts: impl Iterator<Item = (&'static str, u32)>) -> Vec<StateCount> {
    let mut counts = BTreeMap::<_, u32>::new();
    parts.filter(|(_, count)| *count > 0).for_each(|(state, count)| *counts.entry(state).or_default() += count);
    counts.into_iter().map(|(state, count)| StateCount { state: state.to_owned(), count }).collect()
}
