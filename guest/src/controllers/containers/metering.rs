//! Says which containers the host should measure, and takes in what they use.
//!
//! The ledger knows only requests, and never overcommits them. Without a measurement, a container is taken to use all
//! that it requested.

use std::collections::BTreeSet;

use super::pressure;
use crate::base::{ContainerId, InstanceId, Millis};
use crate::controllers::history::observations;
use crate::model::Resources;
use crate::model::wit::{DueInstance, Measurement};
use crate::state::{ContainerState, Peak, State};

/// How often an instance is measured, and how many at most in one call.
struct Pace {
    every: Millis,
    most: usize,
}

const CLOSE: Pace = Pace { every: 5000, most: 100 };

const ROUTINE: Pace = Pace { every: 30_000, most: 10 };

/// While best-effort work waits for capacity.
const SEARCHING: Pace = Pace { every: 10_000, most: 100 };

#[derive(Default)]
pub struct Metering {
    /// How far the round has come: of the closely watched instances, and of all.
    cursors: [Option<InstanceId>; 2],
}

impl Metering {
    pub fn take_due(&mut self, state: &mut State) -> Vec<DueInstance> {
        let routine = if state.queue().best_effort.is_empty() { ROUTINE } else { SEARCHING };
        let (now, mut due) = (state.now(), Vec::new());
        for (round, Pace { every, most }) in [CLOSE, routine].into_iter().enumerate() {
            let all = [state.closely_watched(), state.ready_instances()][round];
            for id in all.round_robin(self.cursors[round], most) {
                self.cursors[round] = Some(id);
                state.review_close_watch(id);
                if state.instances().get(&id).is_some_and(|instance| now >= instance.transient.measured_at + every) {
                    state.instance_transient(id).measured_at = now;
                    due.extend(due_instance(state, id));
                }
            }
        }
        due
    }
}

fn due_instance(state: &State, id: InstanceId) -> Option<DueInstance> {
    let started =
        state.containers_at(id).map(|(_, container)| container).filter(|container| container.state.has_started());
    let containers: Vec<_> = started.map(|container| container.name.clone()).collect();
    Some(DueInstance { instance: state.instance_ref(id).filter(|_| !containers.is_empty())?, containers })
}

pub fn report_usage(state: &mut State, measurements: Vec<Measurement>) {
    let (now, mut instances) = (state.now(), BTreeSet::new());
    for Measurement { container, used, .. } in measurements {
        let placed =
            state.find_container(&container).filter(|id| state.containers()[id].state != ContainerState::Waiting);
        if let (Some(id), Ok(used)) = (placed, Resources::from_amounts(&used)) {
            note_peak(state, id, &used);
            observations::note_use(state, id, &used);
            state.container_transient(id).usage.get_or_insert_default().add(now, used);
            instances.insert(state.containers()[&id].instance);
        }
    }
    instances.into_iter().for_each(|instance| pressure::relieve(state, instance));
}

fn note_peak(state: &mut State, id: ContainerId, used: &Resources) {
    let (container, now) = (&state.containers()[&id], state.now());
    let cluster = &state.clusters()[&container.cluster];
    let is_current =
        cluster.groups.get(&container.group).is_some_and(|group| group.template.resources == container.size);
    if !is_current || container.state != ContainerState::Running {
        return;
    }
    let (name, group, subject) =
        (container.cluster.clone(), container.group.clone(), (cluster.created_at, container.size.clone()));
    if state.index(&name).transient.peaks.get(&group).is_none_or(|peak| peak.subject != subject) {
        let groups: BTreeSet<_> = cluster.groups.keys().cloned().collect();
        let peaks = &mut state.cluster_transient(&name).peaks;
        peaks.retain(|group, _| groups.contains(group));
        peaks.insert(group.clone(), Peak { subject, first_at: now, ..Peak::default() });
    }
    let peak = state.cluster_transient(&name).peaks.entry(group).or_default();
    peak.highest.cover(used);
    (peak.last_at, peak.measurements) = (now, peak.measurements + 1);
}
