//! Decides who is admitted and where containers go, in a draft.
//!
//! It first tries everything at once, largest containers first, which packs best. If that meets a limit,
//! clusters take turns: admitted ones first, then the queue in order of arrival.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::carry_out::CarryingOut;
use super::{Demand, Plan};
use crate::clusters::Phase;
use crate::ids::Name;
use crate::ledger::{Draft, Market, Obstacle};
use crate::manager::Manager;
use crate::work::Budget;

#[derive(Clone, Copy, PartialEq)]
enum Terms {
    /// Every demand of every cluster, or none.
    Everything,
    /// A queued cluster's minimums, or none of them.
    Admission,
    /// As many as fit.
    BestEffort,
}

struct Bid {
    terms: Terms,
    /// Indexes of the demands that are still to try, largest containers last.
    demands: Vec<usize>,
}

pub struct Drafting {
    /// Each with its revision.
    clusters: Vec<(Name, u64)>,
    demands: Vec<Demand>,
    bids: VecDeque<Bid>,
    draft: Draft,
    obstacles: BTreeMap<Name, Obstacle>,
    turned_away: BTreeSet<Name>,
}

impl Manager {
    pub(super) fn begin_draft(&mut self, clusters: BTreeSet<Name>, budget: &mut Budget) -> Drafting {
        let (mut clusters, satisfied): (Vec<_>, Vec<_>) = clusters.into_iter().partition(|name| self.lacks_room(name));
        satisfied.iter().for_each(|name| self.planner.forget(name));
        clusters.sort_by_cached_key(|name| {
            let cluster = &self.records.clusters[name];
            (cluster.phase == Phase::Queued, cluster.arrival)
        });

        let mut demands = Vec::new();
        let mut bids = VecDeque::new();
        for name in &clusters {
            let cluster = &self.records.clusters[name];
            for terms in [Terms::Admission, Terms::BestEffort] {
                let first = demands.len();
                for (group_name, group) in &cluster.groups {
                    let minimum = if cluster.phase == Phase::Queued { group.min_count() } else { 0 };
                    let count =
                        if terms == Terms::Admission { minimum } else { self.shortfall(name, group_name) - minimum };
                    demands.extend((count > 0).then(|| Demand {
                        cluster: name.clone(),
                        revision: self.rosters[name].revision,
                        group: group_name.clone(),
                        size: group.template.resources.clone(),
                        count,
                    }));
                }
                bids.push_back(self.bid(terms, &demands, first));
            }
        }
        bids.push_front(self.bid(Terms::Everything, &demands, 0));
        budget.spend(1 + demands.len());

        Drafting {
            clusters: clusters.into_iter().map(|name| (name.clone(), self.rosters[&name].revision)).collect(),
            demands,
            bids,
            draft: Draft::default(),
            obstacles: BTreeMap::new(),
            turned_away: BTreeSet::new(),
        }
    }

    /// A bid for the demands from `first` on.
    fn bid(&self, terms: Terms, demands: &[Demand], first: usize) -> Bid {
        let mut indexes: Vec<usize> = (first..demands.len()).collect();
        indexes.sort_by_cached_key(|index| (self.packing_rank(&demands[*index].size), Reverse(*index)));
        Bid { terms, demands: indexes }
    }

    pub(super) fn draft(&mut self, mut drafting: Drafting, budget: &mut Budget) -> Plan {
        let available = |offering| self.available(offering);
        let headroom = self.config.headroom(self.records.instances.len());
        let market = Market { offerings: &self.config.offerings, available: &available, headroom };

        while let Some(bid) = drafting.bids.front_mut() {
            if !budget.remains() {
                return Plan::Drafting(drafting);
            }
            let Some(index) = bid.demands.pop() else {
                if bid.terms == Terms::Everything {
                    break;
                }
                drafting.draft.keep();
                drafting.bids.pop_front();
                continue;
            };
            let Demand { cluster, size, count, .. } = &drafting.demands[index];
            if drafting.turned_away.contains(cluster) {
                continue;
            }
            let (steps, obstacle) = drafting.draft.place(&self.ledger, &market, index, size, *count);
            budget.spend(steps);
            let Some(obstacle) = obstacle else { continue };
            if bid.terms != Terms::Everything {
                drafting.obstacles.entry(cluster.clone()).or_insert(obstacle);
            }
            if bid.terms == Terms::Admission {
                drafting.turned_away.insert(cluster.clone());
            }
            if bid.terms != Terms::BestEffort {
                drafting.draft.roll_back();
                drafting.bids.pop_front();
            }
        }

        let bins = drafting.draft.into_bins(&market);
        let mut admitted = Vec::new();
        for (name, revision) in drafting.clusters {
            if !self.is_current(&name, revision) {
                continue;
            }
            match drafting.obstacles.get(&name) {
                Some(obstacle) => self.planner.blocked.insert(name.clone(), *obstacle),
                None => self.planner.blocked.remove(&name),
            };
            if !drafting.turned_away.contains(&name) {
                self.admit(&name);
                admitted.push(name);
            }
        }
        Plan::CarryingOut(CarryingOut::new(admitted, drafting.demands, bins))
    }
}
