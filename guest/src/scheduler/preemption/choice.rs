//! Chooses among the ways to preempt, and turns the best into a proposal.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::attempt::Attempt;
use super::preemptor::Preemptor;
use super::snapshot::{NodeId, Snapshot, Unit};
use super::{guarantees, preemptor};
use crate::base::{Budget, Name};
use crate::model::{Ask, CheckedSpec};
use crate::scheduler::needs::Need;
use crate::scheduler::proposal::{Bind, Demand, Eviction, Proposal, Target};
use crate::scheduler::{catalog, needs, zones};
use crate::state::{Choice, State};

/// Other ways to choose victims are tried until the search has taken this many steps.
const SEARCH_STEPS: usize = 20_000;

/// A way to preempt. It comes with the groups of the preemptor's pods.
struct Way {
    groups: Vec<Name>,
    snapshot: Snapshot,
    attempt: Attempt,
}

/// For a cluster that lacks capacity. What finds no way is added to `hopeless`, and what is there is not tried.
pub fn propose_preemption(
    state: &State,
    name: &Name,
    hopeless: &mut BTreeSet<Preemptor>,
    budget: &mut Budget,
) -> Option<Proposal> {
    let cluster = &state.clusters()[name];
    let zones = zones::possible_zones(state, name, &cluster.groups, &cluster.settings);
    let by_zone: Vec<_> = zones.into_iter().map(|zone| needs::needs_in(state, name, zone)).collect();
    if by_zone.iter().flatten().any(|need| catalog::may_soon_launch(state, &need.ask)) {
        return None;
    }
    let preemptors = by_zone.iter().flat_map(|needs| preemptor::preemptors(state, name, needs));
    let ways = preemptors.filter_map(|(groups, preemptor)| {
        if !preemptor::is_worth_a_search(state, &preemptor) || hopeless.contains(&preemptor) {
            return None;
        }
        let snapshot = Snapshot::new(state, name, preemptor);
        let (attempt, steps) = search(&snapshot);
        budget.spend(snapshot.size() + steps);
        hopeless.extend(attempt.is_none().then(|| snapshot.preemptor.clone()));
        Some(Way { groups, snapshot, attempt: attempt? })
    });
    ways.min_by_key(|way| way.attempt.merit()).map(|way| way.into_proposal(state, name))
}

/// What a request that has not been made would preempt, if anything. The real one goes in several rounds, so it may
/// differ a little. `needs_by_zone` has what the request lacks, in each zone that it may choose.
pub fn forecast_preemption(state: &State, spec: &CheckedSpec, needs_by_zone: &[Vec<Need>]) -> Option<Proposal> {
    let CheckedSpec { name, settings, .. } = spec;
    let may_launch = |need: &Need| catalog::may_soon_launch(state, &need.ask);
    if !preemptor::may_preempt(state, settings) || needs_by_zone.iter().flatten().any(may_launch) {
        return None;
    }
    let guaranteed = guarantees::guaranteed_to(state, &settings.tenant, Some(spec));
    let try_for = |needs: &[Need], count: &dyn Fn(&Need) -> u32, is_whole| {
        let mut parts: Vec<_> = needs.iter().map(|need| (need, count(need))).filter(|part| part.1 > 0).collect();
        parts.sort_by_cached_key(|(need, _)| Reverse(needs::packing_rank(state, &need.ask)));
        let preemptor = preemptor::preemptor(state, name, settings, &guaranteed, &parts, is_whole);
        preemptor::is_worth_a_search(state, &preemptor).then_some(())?;
        let snapshot = Snapshot::new(state, name, preemptor);
        let groups = parts.iter().map(|(need, _)| need.group.clone()).collect();
        Some(Way { groups, attempt: search(&snapshot).0?, snapshot })
    };
    let ways = needs_by_zone.iter().flat_map(|needs| {
        let minimum = try_for(needs, &|need| need.minimum, true);
        let may_grow = minimum.is_some() || needs.iter().all(|need| need.minimum == 0);
        let covered =
            |need: &Need| need.total.min(preemptor::still_covered(state, &guaranteed, name, need)).max(need.minimum);
        let grown = may_grow.then(|| [try_for(needs, &covered, false), try_for(needs, &|need| need.total, false)]);
        minimum.into_iter().chain(grown.into_iter().flatten().flatten())
    });
    let best = ways.min_by_key(|way| way.attempt.merit()).filter(|way| !way.attempt.evicted.is_empty());
    best.map(|way| way.into_proposal(state, name))
}

impl Way {
    fn into_proposal(self, state: &State, name: &Name) -> Proposal {
        let revision = state.find_index(name).map_or(0, |index| index.revision);
        let demand = |(group, (ask, count)): (&Name, &(Ask, u32))| Demand {
            cluster: name.clone(),
            revision,
            group: group.clone(),
            ask: ask.clone(),
            count: *count,
        };
        let mut by_node = BTreeMap::<usize, BTreeMap<usize, u32>>::new();
        self.attempt
            .placed
            .iter()
            .for_each(|(kind, node)| *by_node.entry(*node).or_default().entry(*kind).or_default() += 1);
        let bind = |(node, pods): (usize, BTreeMap<usize, u32>)| {
            let target = match self.attempt.site_of(node) {
                NodeId::Existing(instance) => Target::Instance(instance),
                NodeId::New(offering) => Target::Launch(offering),
            };
            Bind { target, copies: 1, pods: pods.into_iter().collect() }
        };
        Proposal {
            evictions: self.evictions(state, name),
            moves: Vec::new(),
            demands: self.groups.iter().zip(&self.snapshot.preemptor.pods).map(demand).collect(),
            binds: by_node.into_iter().map(bind).collect(),
            choice: Choice::Preempting,
        }
    }

    fn evictions(&self, state: &State, name: &Name) -> Vec<Eviction> {
        let (snapshot, Preemptor { tenant, priority, .. }) = (&self.snapshot, &self.snapshot.preemptor);
        let mut losses = BTreeMap::<usize, Vec<Unit>>::new();
        self.attempt.evicted.iter().for_each(|unit| losses.entry(snapshot.victim_of(*unit)).or_default().push(*unit));
        let eviction = |(victim, units): (usize, Vec<Unit>)| {
            let victim = &snapshot.victims[victim];
            // A tenant is not told the names of another's clusters.
            let cause = match (state.tenant_of(&victim.name) == tenant, victim.priority < *priority) {
                (true, _) => format!("preempted by cluster {name}, of priority {priority}"),
                (false, true) => format!("preempted by another tenant's work of priority {priority}"),
                (false, false) => "preempted by a tenant that takes back its guarantee".to_owned(),
            };
            let pods = || units.iter().flat_map(|unit| &snapshot.pods[snapshot.pods_of(*unit)]);
            Eviction {
                cluster: victim.name.clone(),
                pods: pods().map(|pod| pod.id).collect(),
                containers: pods().map(|pod| pod.containers).sum(),
                is_whole: matches!(units[..], [Unit::Cluster(_)]),
                cause,
            }
        };
        losses.into_iter().map(eviction).collect()
    }
}

/// The best of many greedy attempts, and the steps that they took. Each begins with another set of whole clusters gone,
/// smaller sets first, so with few victims every set that could do better is tried.
fn search(snapshot: &Snapshot) -> (Option<Attempt>, usize) {
    let mut steps = 0;
    let openings = [false, true].map(|may_take_whole| Attempt::make(snapshot, &[], may_take_whole, &mut steps));
    let Some(mut best) = openings.into_iter().flatten().min_by_key(Attempt::merit) else { return (None, steps) };
    let mut sets = VecDeque::from([Vec::new()]);
    while let Some(set) = sets.pop_front() {
        for next in set.last().map_or(0, |last| last + 1)..snapshot.victims.len() {
            let larger = [&set[..], &[next]].concat();
            steps += 1;
            if steps >= SEARCH_STEPS {
                return (Some(best), steps);
            }
            if best.could_be_beaten_without(snapshot, &larger) {
                let attempt = Attempt::make(snapshot, &larger, true, &mut steps);
                best = attempt.filter(|attempt| attempt.merit() < best.merit()).unwrap_or(best);
                sets.push_back(larger);
            }
        }
    }
    (Some(best), steps)
}
