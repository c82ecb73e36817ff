//! Which instances may be emptied, and which containers must stay.

use std::collections::BTreeSet;

use crate::base::{Budget, ContainerId, InstanceId, Millis};
use crate::model::{Mobility, Role, has_followers};
use crate::scheduler::filter;
use crate::state::{Container, ContainerState, State};

/// Every step of a consolidation looks at all of them.
const MOST_CONTAINERS: usize = 1000;

/// How many instances can leave a pool together.
const MOST_FELLOWS: usize = 64;

/// Why a pod cannot be moved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pin {
    NotMovable,
    RunsToCompletion,
    Followed,
    /// The host has pinned it, or has not said lately which are.
    Reported,
    Changing,
}

impl Pin {
    /// A code, and a clause about the group.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::NotMovable => ("not-movable", "it is not movable"),
            Self::RunsToCompletion => ("runs-to-completion", "it runs to completion"),
            Self::Followed => ("followed", "other groups start after it, and would have to start again"),
            Self::Reported => ("pinned", "moving it now could lose work"),
            Self::Changing => ("changing", "it is starting, failing, or short of containers"),
        }
    }
}

/// For the main container of a pod that is not leaving.
pub fn pin_of(state: &State, id: ContainerId) -> Option<Pin> {
    let container = &state.containers()[&id];
    let (cluster, observed) = (&state.clusters()[&container.cluster], &state.index(&container.cluster).transient);
    let group = &cluster.groups[&container.group];

    let is_settled = state.pod_of(id).iter().all(|member| state.containers()[member].state == ContainerState::Running)
        && container.failures == 0
        && container.relocation.is_none()
        && cluster.is_active()
        && !cluster.is_paused
        && observed.failures.trial.is_none()
        && state.shortfall(&container.cluster, &container.group) == 0;
    if container.role != Role::Service {
        Some(Pin::RunsToCompletion)
    } else if group.mobility == Mobility::Fixed || container.is_best_effort() {
        Some(Pin::NotMovable)
    } else if group.sidecars.iter().chain([&container.group]).any(|name| has_followers(&cluster.groups, name)) {
        Some(Pin::Followed)
    } else if !is_settled {
        Some(Pin::Changing)
    } else {
        state.is_pinned(id).then_some(Pin::Reported)
    }
}

/// The main containers of the pods that an instance cannot go without moving. A best-effort container that is
/// movable is simply evicted.
pub fn residents(state: &State, id: InstanceId) -> impl Iterator<Item = (ContainerId, &Container)> {
    state.containers_at(id).filter(|(pod, own)| {
        let mobility = || state.clusters()[&own.cluster].groups[&own.group].mobility;
        own.is_main(*pod) && !(own.is_best_effort() && mobility() == Mobility::Movable)
    })
}

/// Whether the instance is at work, and would be terminated if it were not.
pub fn is_replaceable(state: &State, id: InstanceId) -> bool {
    let instance = &state.instances()[&id];
    let is_known = !instance.is_unchecked && instance.strays.is_empty() && instance.unreachable.is_none();
    let would_go = || {
        let is_warm = state.ledger().info(id).is_some_and(|info| info.can_be_warm);
        filter::open_offering(state, id).is_some()
            && instance.idle_limit(state.config()).is_some()
            && !(is_warm && state.ledger().warm_instances() < state.warm_target())
    };
    instance.is_ready()
        && is_known
        && instance.disruption.is_none()
        && instance.consolidation.is_none()
        && (1..=MOST_CONTAINERS).contains(&state.ledger().count_claims(id))
        && (instance.is_outdated(state.config()) || would_go())
}

/// An instance, with what would have to move.
#[derive(Clone)]
pub struct Candidate {
    pub id: InstanceId,
    /// Their main containers. Best-effort work is never moved, so it is left out.
    pub pods: Vec<ContainerId>,
    /// How long the longest is expected to last.
    pub lasts: Millis,
}

impl Candidate {
    /// `None` if it has nothing to move.
    pub fn of(state: &State, id: InstanceId) -> Option<Self> {
        let (mut pods, mut lasts) = (Vec::new(), 0);
        for (pod, container) in residents(state, id).filter(|(_, own)| !own.is_best_effort()) {
            let age = state.now().saturating_sub(container.started_at());
            lasts = lasts.max(container.lifetime.map_or(age, |lifetime| lifetime.saturating_sub(age)));
            pods.push(pod);
        }
        (!pods.is_empty()).then_some(Self { id, pods, lasts })
    }

    /// It and the instances that must leave its pool with it, since a cluster stays in one. `None` if any of the others cannot.
    pub fn with_fellows(&self, state: &State, budget: &mut Budget) -> Option<Vec<Self>> {
        let (mut all, mut clusters, pool) = (vec![self.clone()], BTreeSet::new(), state.pool_of(self.id));
        let mut next = 0;
        while let Some(source) = all.get(next) {
            let names = source.pods.iter().map(|pod| &state.containers()[pod].cluster);
            let held = names.filter(|name| !state.clusters()[*name].settings.multi_pool && clusters.insert(*name));
            let containers = held.flat_map(|name| state.index(name).all.iter());
            let instances: BTreeSet<_> =
                containers.take(MOST_CONTAINERS + 1).map(|id| state.containers()[&id].instance).collect();
            for id in instances.into_iter().filter(|id| state.pool_of(*id) == pool) {
                if all.iter().all(|known| known.id != id) {
                    budget.spend(1 + state.ledger().count_claims(id) / 4);
                    let fellow = Self::of(state, id).filter(|_| all.len() < MOST_FELLOWS && is_replaceable(state, id));
                    all.push(fellow.filter(|fellow| fellow.pins(state).next().is_none())?);
                }
            }
            next += 1;
        }
        clusters.iter().all(|name| state.index(name).all.len() <= MOST_CONTAINERS).then_some(all)
    }

    pub fn pins(&self, state: &State) -> impl Iterator<Item = (ContainerId, Pin)> {
        residents(state, self.id).filter_map(|(pod, _)| Some((pod, pin_of(state, pod)?)))
    }
}
