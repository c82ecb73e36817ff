//! Keeps a cluster in one zone and one pool. Which one follows from where its containers are, so it is not stored.

use std::cmp::Reverse;

use super::catalog::Catalog;
use super::needs::{Need, needs_of};
use super::simulation::{Placed, Simulation};
use super::{catalog, feasibility, filter, needs, rank};
use crate::base::Name;
use crate::model::{Ask, Groups, Objective, Settings, Zone};
use crate::state::{Phase, State};

/// How a cluster would fare in a zone. Lower is better.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Merit {
    unplaced: u64,
    needs_launch: bool,
    /// It begins with the pool's priority.
    preference: Reverse<usize>,
    /// Roughly what the launches come to, by the objective and then by the other measure.
    launches: (u64, u64),
}

impl Merit {
    pub fn fits_all(&self) -> bool {
        self.unplaced == 0
    }

    /// Returns the steps that it took.
    pub fn add(&mut self, catalog: &Catalog, ask: &Ask, placed: &Placed, objective: Objective) -> usize {
        self.unplaced += u64::from(placed.left);
        // A pool that has the room may be unable to launch.
        let mut offerings = catalog
            .offerings
            .iter()
            .take_while(|_| ask.constraints.scope.zone.as_ref().is_some_and(|zone| zone.pool.is_some()));
        let pool = offerings.find(|offering| filter::outside_scope(&ask.constraints.scope, offering).is_none());
        self.preference.0 += rank::best_preference(catalog, ask).max(pool.map_or(0, rank::preference_for_pool));
        self.needs_launch |= placed.overflow > 0;
        if placed.overflow == 0 || placed.left > 0 {
            return 0;
        }
        let available = catalog.holding(ask).filter(|(offering, _)| catalog.stock.available(*offering) > 0);
        let value = |(offering, each): (usize, u32)| {
            let count = u64::from(placed.overflow.div_ceil(each));
            objective.order(count, count * catalog.offerings[offering].weight)
        };
        let (first, second) = available.map(value).min().unwrap_or_default();
        self.launches = (self.launches.0 + first, self.launches.1 + second);
        catalog.offerings.len() / 16
    }
}

/// Empty if there is no choice to make. A group that has no containers yet must be able to grow there too.
pub fn zones_to_choose_from(
    state: &State,
    cluster: &Name,
    groups: &Groups,
    settings: &Settings,
    held_to: Option<&Zone>,
) -> Vec<Zone> {
    let all = state.config().zones_for(settings).iter();
    let zones: Vec<_> = all.filter(|zone| held_to.is_none_or(|held_to| held_to.includes(zone))).cloned().collect();
    if zones.len() < 2 {
        return Vec::new();
    }
    let suits = |zone: &&Zone| {
        feasibility::unsuitable_group(state, cluster, groups, &state.scope(settings, Some((*zone).clone()))).is_none()
    };
    let suitable: Vec<_> = zones.iter().filter(suits).cloned().collect();
    if suitable.is_empty() { zones } else { suitable }
}

/// The zones that the cluster could be placed in. `None` stands for all at once.
pub fn possible_zones(state: &State, cluster: &Name, groups: &Groups, settings: &Settings) -> Vec<Option<Zone>> {
    let zone = state.zone_of(cluster);
    let choice = zones_to_choose_from(state, cluster, groups, settings, zone.as_ref());
    if choice.is_empty() { vec![zone] } else { choice.into_iter().map(Some).collect() }
}

/// The zone that has sold out under a cluster, if it should start again in another. Only one that has never been
/// complete does, and it leaves each zone once, so that it cannot go back and forth.
pub fn zone_to_leave(state: &State, name: &Name) -> Option<Zone> {
    let cluster = &state.clusters()[name];
    let zone = state.zone_of(name).filter(|zone| !state.index(name).transient.zones_left.contains(zone))?;
    let has_started_run = cluster.runs().iter().any(|run| state.runs()[run].started.is_some());
    if cluster.phase != Phase::Starting || has_started_run || !is_worth_leaving(state, name, &zone) {
        return None;
    }
    let fits_in = |other: Zone| {
        let (mut simulation, catalog) = (Simulation::of(state.ledger()), catalog::catalog(state));
        let needs = needs_of(name, &cluster.groups, &state.scope(&cluster.settings, Some(other)), |_| 0);
        needs.iter().all(|need| simulation.place(&catalog, 0, &need.ask, need.minimum).left == 0)
    };
    let zones = zones_to_choose_from(state, name, &cluster.groups, &cluster.settings, None);
    zones.into_iter().filter(|other| *other != zone).any(fits_in).then_some(zone)
}

/// Leaving wastes what has been launched, so a cluster that has most of its capacity gives the zone a few more tries.
fn is_worth_leaving(state: &State, name: &Name, zone: &Zone) -> bool {
    let (index, catalog) = (state.index(name), catalog::catalog(state));
    let placed = |group: &Name| index.members(group).count();
    let is_stuck = |need: &Need| {
        let has_little = need.minimum >= placed(&need.group);
        let is_closed =
            |(offering, _)| catalog.stock.available(offering) == 0 && (has_little || !state.may_soon_return(offering));
        need.minimum > 0 && catalog.holding(&need.ask).all(is_closed)
    };
    needs::needs_in(state, name, Some(zone.clone())).iter().any(is_stuck)
}
