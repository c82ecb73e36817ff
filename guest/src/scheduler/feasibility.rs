//! Finds what can never fit, so that it is refused and does not wait for ever.

use std::cmp::Reverse;

use super::catalog::Catalog;
use super::needs::{minimum_size, needs_of};
use super::proposal::Demand;
use super::repack::Repacking;
use super::simulation::Simulation;
use super::{catalog, filter, needs, survey};
use crate::base::{Name, counted};
use crate::model::wit::{Reason, Refusal};
use crate::model::{Ask, Groups, Resources, Scope, Settings, Zone, describe_amount, refusal};
use crate::state::State;

/// A search that decides whether a request is refused may take this many steps.
const PROOF_STEPS: usize = 20_000;

/// Refuses groups that could not be admitted even with the whole fleet to themselves. `held_to` is the zone of
/// the cluster's containers that stay.
pub fn check_can_ever_fit(
    state: &State,
    cluster: &Name,
    groups: &Groups,
    settings: &Settings,
    held_to: Option<Zone>,
) -> Result<(), Refusal> {
    if let Some(reason) = unsuitable_group(state, cluster, groups, &state.scope(settings, held_to)) {
        return Err(refusal::never_fits(reason.message));
    }
    let zones = state.config().zones_for(settings);
    if zones.len() > 1
        && zones
            .iter()
            .all(|zone| unsuitable_group(state, cluster, groups, &state.scope(settings, Some(zone.clone()))).is_some())
    {
        let kind = if state.config().has_pools() { "pool" } else { "zone" };
        let message =
            format!("no one {kind} has instance types for all of the groups; set multi_{kind}, or add a type");
        return Err(refusal::never_fits(message));
    }
    let quota = &state.config().tenants.of(&settings.tenant).quota;
    if quota.is_empty() && state.config().max_instances.is_none() {
        return Ok(());
    }
    let needs = needs_of(cluster, groups, &state.scope(settings, None), |_| 0);
    // A group that may be empty must still have capacity for one.
    let lent = groups.values().filter(|group| group.template.is_best_effort && group.count > 0);
    let ones = needs.iter().map(|need| &need.ask.size).chain(lent.map(|group| group.size())).cloned();
    for size in [minimum_size(&needs)].into_iter().chain(ones) {
        if let Some(name) = quota.lack(&Resources::default(), &size) {
            return Err(refusal::never_fits(format!(
                "it needs {name} = {}, but tenant {} has a quota of {}; \
                     ask for less, set a lower min_count, or have the quota raised",
                describe_amount(name, size.get(name)),
                settings.tenant,
                quota.describe(name),
            )));
        }
    }
    let Some(limit) = state.config().max_instances else { return Ok(()) };
    let minimums = needs.into_iter().filter(|need| need.minimum > 0);
    let demands: Vec<_> = minimums
        .map(|need| Demand {
            cluster: cluster.clone(),
            revision: 0,
            group: need.group,
            ask: need.ask,
            count: need.minimum,
        })
        .collect();
    let pods = demands.iter().map(|demand| demand.count as usize).sum();
    if pods <= limit as usize || may_fit_within(state, limit, demands) {
        return Ok(());
    }
    Err(refusal::never_fits(format!(
        "{} of these sizes cannot fit within max_instances = {limit}; \
             ask for fewer or smaller ones, set a lower min_count, or raise max_instances",
        counted(pods, "container"),
    )))
}

/// How many a quick simulation launches for these in an empty fleet, if it places them all. It sorts them as it takes them.
pub fn instances_for(state: &State, catalog: &Catalog, demands: &mut [Demand]) -> Option<usize> {
    let mut simulation = Simulation::default();
    demands.sort_by_cached_key(|demand| Reverse(needs::packing_rank(state, &demand.ask)));
    let all_fit = demands.iter().all(|demand| simulation.place(catalog, 0, &demand.ask, demand.count).left == 0);
    all_fit.then(|| simulation.new_instances())
}

/// False only if it is proven that they cannot.
fn may_fit_within(state: &State, limit: u32, mut demands: Vec<Demand>) -> bool {
    let catalog = Catalog { stock: &u32::MAX, headroom: limit as usize, ..catalog::catalog(state) };
    if instances_for(state, &catalog, &mut demands).is_some() {
        return true;
    }
    are_mixed(&demands) && {
        let mut packing = Repacking::from_scratch(&catalog, &demands, PROOF_STEPS as u64);
        packing.run(PROOF_STEPS);
        packing.bound() <= u64::from(limit)
    }
}

pub fn unsuitable_group(state: &State, cluster: &Name, groups: &Groups, scope: &Scope) -> Option<Reason> {
    let mut pods = groups.iter().filter(|(_, group)| group.sidecar_of.is_none());
    pods.find_map(|(name, group)| unsuitable(state, name, &group.ask(groups, cluster, name, scope.clone())))
}

/// Why no offering will do, if none will.
pub fn unsuitable(state: &State, group: &str, ask: &Ask) -> Option<Reason> {
    if catalog::catalog(state).holding(ask).next().is_some() {
        return None;
    }
    let offerings = &state.config().offerings;
    let eligible: Vec<_> = offerings.iter().filter(|offering| filter::accepts(&ask.constraints, offering)).collect();
    if eligible.is_empty() && !offerings.is_empty() {
        let counts =
            survey::count_offerings(state, ask).into_iter().map(|tally| format!("{} {}", tally.count, tally.message));
        let message = format!(
            "no instance type suits group {group} ({}); change its placement, or configure a type that does",
            counts.collect::<Vec<_>>().join(", "),
        );
        return Some(Reason::new("no-match", message));
    }
    if ask.constraints.ports as usize > state.config().ports.len() {
        let message = format!(
            "a container of group {group} needs {} ports, but the setting `ports` has {}; widen that range",
            ask.constraints.ports,
            state.config().ports.len(),
        );
        return Some(Reason::new("too-large", message));
    }
    if eligible.iter().any(|offering| offering.allocatable.fits(&ask.size)) {
        let message = format!(
            "no instance type has enough devices for a container of group {group} and its sidecars, \
                since a fraction must be on a single device; ask for less, or configure a larger instance type"
        );
        return Some(Reason::new("too-large", message));
    }
    let mut largest = Resources::default();
    eligible.iter().for_each(|offering| largest.cover(&offering.allocatable));
    let kind = if eligible.len() < offerings.len() { "instance type that it may use" } else { "instance type" };
    let mut cause = match largest.lack(&ask.size) {
        Some(resource) => format!(
            "{resource} = {}, but the most that an {kind} has is {}",
            describe_amount(resource, ask.size.get(resource)),
            describe_amount(resource, largest.get(resource)),
        ),
        None => format!("{}, but no {kind} has all of that", ask.size),
    };
    if let Some(offering) = eligible.iter().find(|offering| offering.capacity.fits(&ask.size)) {
        cause += &match state.undersize_of(offering) {
            Some(undersize) => format!(" ({undersize})"),
            None => format!(", after a reserve of {}", offering.reserve),
        };
    }
    let zone = ask
        .constraints
        .scope
        .zone
        .as_ref()
        .map(|zone| format!(" in the cluster's {}, {zone}", zone.kind()))
        .unwrap_or_default();
    let message =
        format!("a container of group {group} needs {cause}{zone}; ask for less, or configure a larger instance type");
    Some(Reason::new("too-large", message))
}

/// For pods that are all alike, a simulation's answer is the best there is, so a search is of no use.
pub fn are_mixed(demands: &[Demand]) -> bool {
    demands.iter().any(|demand| demand.ask != demands[0].ask)
}
