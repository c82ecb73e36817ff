//! Searches for a way to admit a cluster that the quick draft has turned away.
//!
//! A rescue holds nothing, since it may well fail, and so its result counts only if the room is still there.

use std::collections::{BTreeMap, VecDeque};

use super::improve::{self, Packing};
use super::{Demand, FIRST_TURN, LATER_TURN, Stage};
use crate::clusters::Phase;
use crate::ids::Name;
use crate::ledger::{Bin, Draft, Origin};
use crate::manager::Manager;
use crate::resources::Resources;

/// Of a longer queue, only the front is searched for.
const MOST_RESCUES: usize = 16;

#[derive(Default)]
pub struct Rescues {
    /// The minimums of each cluster.
    queue: VecDeque<Vec<Demand>>,
    current: Option<(Vec<Demand>, Packing)>,
    pub has_had_turn: bool,
}

impl Rescues {
    pub fn consider(&mut self, minimums: &[Demand]) {
        if is_worth_a_search(minimums) && self.queue.len() < MOST_RESCUES {
            self.queue.push_back(minimums.to_vec());
        }
    }

    /// Every cluster that waits is about to be drafted again.
    pub fn forget_queue(&mut self) {
        self.queue.clear();
    }

    pub fn has(&self, cluster: &Name) -> bool {
        let mut all = self.queue.iter().chain(self.current.as_ref().map(|(demands, _)| demands));
        all.any(|demands| demands.first().is_some_and(|demand| demand.cluster == *cluster))
    }

    pub fn is_pending(&self) -> bool {
        self.current.is_some() || !self.queue.is_empty()
    }
}

/// For pods that are all alike, the draft's answer is the best there is.
pub fn is_worth_a_search(demands: &[Demand]) -> bool {
    demands.iter().any(|demand| demand.want != demands[0].want)
}

impl Manager {
    /// Returns whether there was anything to do.
    pub(super) fn rescue_next(&mut self) -> bool {
        let rescues = &mut self.planner.rescues;
        if !rescues.is_pending() || !self.planner.plans.is_empty() || std::mem::replace(&mut rescues.has_had_turn, true)
        {
            return false;
        }
        let (demands, mut packing, steps) = match rescues.current.take() {
            Some((demands, packing)) => (demands, packing, LATER_TURN),
            None => {
                let demands = rescues.queue.pop_front().unwrap_or_default();
                let packing =
                    Packing::rescue(self, &self.market(), &Draft::of(&self.ledger), &demands, self.config.search_steps);
                (demands, packing, FIRST_TURN)
            }
        };
        let Some(Demand { cluster, revision, .. }) = demands.first().cloned() else { return true };
        if !self.is_current(&cluster, revision) || self.records.clusters[&cluster].phase != Phase::Queued {
            return true;
        }
        if !packing.run(steps) {
            self.planner.rescues.current = Some((demands, packing));
        } else if let Some(bins) = packing.result(&demands, &self.market()).filter(|bins| self.is_still_there(bins))
            && self.may_take(&cluster, &bins)
        {
            self.admit(&cluster);
            self.planner.forget(&cluster);
            self.start_plan(vec![(cluster, revision)], demands, Stage::CarryingOut(bins.into()));
        }
        true
    }

    /// It takes no turn, so it must keep within the quota, and out of what is held for others.
    fn may_take(&self, cluster: &Name, bins: &[Bin]) -> bool {
        let size = bins.iter().fold(Resources::default(), |sum, bin| sum.plus(&bin.load, bin.copies));
        let (market, priority) = (self.market(), self.records.clusters[cluster].terms.priority);
        let is_held = |bin: &Bin| self.is_held(bin.origin.room(&market).offering, priority);
        self.quota_room(cluster, &size) > 0 && (self.holds_room(cluster) || !bins.iter().any(is_held))
    }

    fn is_still_there(&self, bins: &[Bin]) -> bool {
        let market = self.market();
        let mut copies = BTreeMap::new();
        bins.iter().for_each(|bin| *copies.entry(&bin.origin).or_insert(0) += bin.copies);
        let is_there = |(origin, copies): (&Origin, u32)| match origin {
            Origin::Existing(site) => self.ledger.size_of_class(&site.class) >= copies as usize,
            Origin::New(offering) => market.stock.available(*offering) >= copies,
        };
        improve::new_instances(bins) <= market.headroom && copies.into_iter().all(is_there)
    }
}
