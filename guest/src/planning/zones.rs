//! Holds a cluster to one zone. Which one follows from where its containers are, so it is not stored.

use std::cmp::Reverse;

use super::applicant::{Need, needs};
use crate::clusters::{Groups, Phase, Terms};
use crate::constraints::Want;
use crate::ids::Name;
use crate::ledger::{Draft, Market, Placed};
use crate::manager::Manager;
use crate::packing::Objective;

/// How a cluster would fare in a zone. Lower is better.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Merit {
    unplaced: u64,
    needs_launch: bool,
    preference: Reverse<usize>,
    /// Roughly what the launches come to, by the objective and then by the other measure.
    launches: (u64, u64),
}

impl Merit {
    pub fn has_room_for_all(&self) -> bool {
        self.unplaced == 0
    }

    /// Returns the steps that it took.
    pub fn add(&mut self, market: &Market, want: &Want, placed: &Placed, objective: Objective) -> usize {
        self.unplaced += u64::from(placed.left);
        self.preference.0 += market.best_preference(want);
        self.needs_launch |= placed.overflow > 0;
        if placed.overflow == 0 || placed.left > 0 {
            return 0;
        }
        let available = market.holding(want).filter(|(offering, _)| market.stock.available(*offering) > 0);
        let value = |(offering, each): (usize, u32)| {
            let count = u64::from(placed.overflow.div_ceil(each));
            super::improve::by_objective(objective, count, count * market.offerings[offering].weight)
        };
        let (first, second) = available.map(value).min().unwrap_or_default();
        self.launches = (self.launches.0 + first, self.launches.1 + second);
        market.offerings.len() / 16
    }
}

impl Manager {
    /// The zone that the cluster is held to.
    pub fn zone_of(&self, cluster: &Name) -> Option<Name> {
        if self.config.zones.is_empty() || self.records.clusters.get(cluster)?.terms.multi_zone {
            return None;
        }
        let zones = self.rosters[cluster].zones.iter().filter(|(zone, _)| self.config.zones.contains(zone));
        zones.max_by_key(|(_, containers)| **containers).map(|(zone, _)| zone.clone())
    }

    /// Empty if there is no choice to make. A group that has no containers yet must be able to grow there too.
    pub(super) fn zones_to_choose_from(
        &self,
        cluster: &Name,
        groups: &Groups,
        terms: &Terms,
        is_settled: bool,
    ) -> Vec<Name> {
        let zones = &self.config.zones;
        if is_settled || terms.multi_zone || zones.len() < 2 {
            return Vec::new();
        }
        let suits =
            |zone: &&Name| self.unsuitable_group(cluster, groups, &self.scope(terms, Some((*zone).clone()))).is_none();
        let suitable: Vec<_> = zones.iter().filter(suits).cloned().collect();
        if suitable.is_empty() { zones.clone() } else { suitable }
    }

    /// A cluster that has never been complete starts again elsewhere, if its zone has sold out under it.
    /// It leaves each zone only once, so that it cannot go back and forth.
    pub(super) fn consider_leaving_zone(&mut self, name: &Name) {
        let (cluster, roster) = (&self.records.clusters[name], &self.rosters[name]);
        let Some(zone) = self.zone_of(name).filter(|zone| !roster.zones_left.contains(zone)) else { return };
        let has_started_run = cluster.runs().iter().any(|run| self.has_run_started(run));
        if cluster.phase != Phase::Starting || has_started_run || !self.is_worth_leaving(name, &zone) {
            return;
        }
        let fits_in = |other: Name| {
            let (mut draft, market) = (Draft::of(&self.ledger), self.market());
            let needs = needs(name, &cluster.groups, &self.scope(&cluster.terms, Some(other)), |_| 0);
            needs.iter().all(|need| draft.place(&market, 0, &need.want, need.minimum).left == 0)
        };
        if self
            .zones_to_choose_from(name, &cluster.groups, &cluster.terms, false)
            .into_iter()
            .filter(|other| *other != zone)
            .any(fits_in)
        {
            let containers: Vec<_> = roster.all.iter().copied().collect();
            containers.into_iter().for_each(|id| self.dismiss(id));
            self.log_event("zone-left", Some(name), format!("cluster {name} leaves zone {zone}, which has sold out"));
            self.roster_mut(name).zones_left.push(zone);
            self.revise(name);
        }
    }

    /// Leaving wastes what has been launched, so a cluster that has most of its room gives the zone a few more tries.
    fn is_worth_leaving(&self, name: &Name, zone: &Name) -> bool {
        let (roster, market) = (&self.rosters[name], self.market());
        let placed = |group: &Name| roster.members(group).count();
        let is_stuck = |need: &Need| {
            let has_little = need.minimum >= placed(&need.group);
            let is_closed = |(offering, _)| {
                market.stock.available(offering) == 0 && (has_little || !self.may_soon_return(offering))
            };
            need.minimum > 0 && market.holding(&need.want).all(is_closed)
        };
        self.needs_in(name, Some(zone.clone())).iter().any(is_stuck)
    }
}
