//! Searches for a way to admit a cluster that the quick simulation has turned away.
//!
//! It sets nothing aside, since it may well fail. So its result counts only if the capacity is still there.

use std::collections::BTreeMap;

use crate::base::Name;
use crate::model::Resources;
use crate::scheduler::catalog;
use crate::scheduler::proposal::{Demand, Proposal};
use crate::scheduler::repack::Repacking;
use crate::scheduler::simulation::{Bin, Origin, Simulation, new_instances, plan_of};
use crate::state::State;

pub struct AdmissionSearch {
    /// The cluster's minimums.
    pub demands: Vec<Demand>,
    packing: Repacking,
}

impl AdmissionSearch {
    pub fn new(state: &State, demands: Vec<Demand>) -> Self {
        let (catalog, simulation) = (catalog::catalog(state), Simulation::of(state.ledger()));
        let packing = Repacking::find_any(state, &catalog, &simulation, &demands, state.config().search_steps);
        Self { demands, packing }
    }

    /// Returns whether the search is over.
    pub fn run(&mut self, steps: usize) -> bool {
        self.packing.run(steps)
    }

    pub fn propose(self, state: &State) -> Option<Proposal> {
        let bins = self.packing.result(&self.demands, &catalog::catalog(state))?;
        let is_allowed = is_still_there(state, &bins) && may_take(state, &self.demands.first()?.cluster, &bins);
        is_allowed.then(|| plan_of(self.demands, bins))
    }
}

/// It has skipped the queue, so it must keep within the quota, and out of what is reserved for others.
fn may_take(state: &State, cluster: &Name, bins: &[Bin]) -> bool {
    let size = bins.iter().fold(Resources::default(), |sum, bin| sum.plus(&bin.load, bin.copies));
    let (catalog, priority) = (catalog::catalog(state), state.clusters()[cluster].settings.priority);
    let is_reserved = |bin: &Bin| state.is_reserved(bin.origin.free(&catalog).offering, priority);
    state.quota_left(cluster, &size) > 0 && (state.has_reservation(cluster) || !bins.iter().any(is_reserved))
}

fn is_still_there(state: &State, bins: &[Bin]) -> bool {
    let catalog = catalog::catalog(state);
    let mut copies = BTreeMap::new();
    bins.iter().for_each(|bin| *copies.entry(&bin.origin).or_insert(0) += bin.copies);
    let is_there = |(origin, copies): (&Origin, u32)| match origin {
        Origin::Existing(site) => state.ledger().size_of_class(&site.class) >= copies as usize,
        Origin::New(offering) => catalog.stock.available(*offering) >= copies,
    };
    new_instances(bins) <= catalog.headroom && copies.into_iter().all(is_there)
}
