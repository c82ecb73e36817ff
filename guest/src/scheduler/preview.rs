//! Plans for a request that has not been made. It takes the same steps as a real plan, and applies nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::admission::{Cycle, InFlight, Pending};
use super::explain::limits;
use super::needs::{Need, needs_of};
use super::preemption::choice;
use super::proposal::{Bind, Demand, Proposal};
use super::repack::Repacking;
use super::simulation::{new_instances, plan_of};
use super::{scale_down, trickle, zones};
use crate::base::{Budget, ContainerId, InstanceId, Name};
use crate::model::wit::Reason;
use crate::model::{CheckedSpec, Groups, Obstacle, Zone};
use crate::state::{Cluster, QueuePosition, State};

/// What one call may take.
const STEPS: usize = 5000;

pub struct Preview {
    spec: CheckedSpec,
    /// By group: the containers that would stay.
    kept: BTreeMap<Name, u32>,
    cycle: Cycle,
    /// Once the cycle is complete, if there is anything to search for.
    packing: Option<(Vec<Demand>, Repacking)>,
}

/// What a request would come to.
pub struct Forecast {
    pub proposal: Proposal,
    pub kept: u32,
    /// The containers that would find no capacity, and why.
    pub waiting: Option<(u32, Reason)>,
    /// No plan has a lower value.
    pub bound: u64,
}

impl Preview {
    pub fn new(state: &State, spec: CheckedSpec, mut in_flight: InFlight) -> Self {
        let CheckedSpec { name, groups, settings, .. } = &spec;
        let (kept, leaving) = kept_and_leaving(state, &spec);
        let stored = state.clusters().get(name);
        let zone = state.zone_under(name, settings).filter(|_| kept.values().any(|count| *count > 0));
        let present = stored.filter(|cluster| cluster.is_live()).map(|_| state.position_of(name));
        let (arrival, since) = present.map_or((u64::MAX, state.now()), |present| (present.arrival, present.since));
        let pending = Pending {
            name: name.clone(),
            revision: 0,
            kind: spec.kind.clone(),
            position: QueuePosition { tenant: settings.tenant.clone(), priority: settings.priority, arrival, since },
            is_queued: !stored.is_some_and(Cluster::is_active),
            zones: zones::zones_to_choose_from(state, name, groups, settings, zone.as_ref()),
            needs: lacking(state, &spec, &kept, zone),
        };
        // The request would take the place of the cluster's own plan.
        in_flight.demands.retain(|demand| demand.cluster != *name);
        let mut cycle = Cycle::new(state, vec![pending], in_flight);
        for (instance, containers) in leaving {
            cycle.simulation.suppose_leaving(state.ledger(), instance, &containers);
            let used = cycle.queues.used(state, &settings.tenant);
            containers.iter().for_each(|id| used.subtract(&state.containers()[id].size, 1));
        }
        Self { spec, kept, cycle, packing: None }
    }

    pub fn groups(&self) -> &Groups {
        &self.spec.groups
    }

    /// `None` while there is more to do.
    pub fn advance(&mut self, state: &State) -> Option<Forecast> {
        let (catalog, steps) = (self.cycle.catalog(state), state.config().search_steps);
        if let Some((demands, packing)) = &mut self.packing {
            packing.run(STEPS).then_some(())?;
            let mut bins = packing.result(demands, &catalog);
            bins.iter_mut().for_each(|bins| trickle::enlarge(state, &catalog, demands, bins));
            let bound = if bins.is_some() { packing.bound() } else { 0 };
            let plan = plan_of(std::mem::take(demands), bins.unwrap_or_default());
            return Some(self.conclude(state, plan, bound));
        }
        let cycle = &mut self.cycle;
        cycle.advance(state, &mut Budget::new(STEPS)).then_some(())?;
        if let Some(minimums) = cycle.minimums_to_search(&cycle.decisions[0]) {
            let packing = Repacking::find_any(state, &catalog, &cycle.simulation, minimums, steps);
            self.packing = Some((minimums.to_vec(), packing));
            return None;
        }
        let (bins, demands) = (cycle.take_bins(&catalog), std::mem::take(&mut cycle.demands));
        if new_instances(&bins) == 0 {
            return Some(self.conclude(state, plan_of(demands, bins), 0));
        }
        let packing = Repacking::improve(state, &catalog, &cycle.simulation, &demands, bins, steps);
        self.packing = Some((demands, packing));
        None
    }

    fn conclude(&self, state: &State, plan: Proposal, bound: u64) -> Forecast {
        let CheckedSpec { name, groups, settings, .. } = &self.spec;
        let needs_in = |zone| lacking(state, &self.spec, &self.kept, zone);
        let count = |proposal: &Proposal, weight: &dyn Fn(&Name) -> u32| -> u32 {
            let on_one = |bind: &Bind| {
                bind.pods.iter().map(|(demand, each)| each * weight(&proposal.demands[*demand].group)).sum::<u32>()
            };
            proposal.binds.iter().map(|bind| on_one(bind) * bind.copies).sum()
        };
        let obstacle = self.cycle.decisions[0].obstacle;
        let falls_short = count(&plan, &|_| 1) < needs_in(None).iter().map(|need| need.total).sum();
        let preemption = (falls_short && obstacle.is_some_and(Obstacle::allows_preemption)).then(|| {
            let by_zone: Vec<_> =
                zones::possible_zones(state, name, groups, settings).into_iter().map(needs_in).collect();
            choice::forecast_preemption(state, &self.spec, &by_zone)
        });
        let proposal = preemption.flatten().unwrap_or(plan);

        let (kept, wanted): (u32, u32) = (self.kept.values().sum(), groups.values().map(|group| group.count).sum());
        let waiting = wanted.saturating_sub(kept + count(&proposal, &|group| 1 + groups[group].sidecars.len() as u32));
        let reason = || match obstacle {
            None => limits::best_effort_reason(state, settings, groups),
            Some(obstacle) => limits::obstacle_reason(state, obstacle, settings, &needs_in(state.zone_of(name)))
                .unwrap_or_else(|| Reason::new("no-room", "no one zone has enough capacity")),
        };
        Forecast { waiting: (waiting > 0).then(|| (waiting, reason())), proposal, kept, bound }
    }
}

fn lacking(state: &State, spec: &CheckedSpec, kept: &BTreeMap<Name, u32>, zone: Option<Zone>) -> Vec<Need> {
    needs_of(&spec.name, &spec.groups, &state.scope(&spec.settings, zone), |group| {
        kept.get(group).copied().unwrap_or(0)
    })
}

/// Containers that are drained first keep their capacity for now, so they are neither.
fn kept_and_leaving(
    state: &State,
    spec: &CheckedSpec,
) -> (BTreeMap<Name, u32>, BTreeMap<InstanceId, BTreeSet<ContainerId>>) {
    let (mut kept, mut leaving) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
    let Some(cluster) = state.clusters().get(&spec.name) else { return (kept, leaving) };
    for (name, old) in &cluster.groups {
        let is_outdated = spec.outdated.contains(name);
        let wanted = spec.groups.get(name).filter(|_| !is_outdated).map_or(0, |group| group.count);
        let count = state.index(&spec.name).members(name).count();
        kept.insert(name.clone(), count.min(wanted));
        if old.sidecar_of.is_none() && (is_outdated || old.template.drain.is_none()) {
            let victims = scale_down::choose_victims(state, &spec.name, name, count.saturating_sub(wanted) as usize);
            for id in victims.into_iter().flat_map(|id| state.pod_of(id)) {
                leaving.entry(state.containers()[&id].instance).or_default().insert(id);
            }
        }
    }
    (kept, leaving)
}
