//! Spreads groups over the instances that a plan has anyway.

use crate::scheduler::catalog::Catalog;
use crate::scheduler::proposal::Demand;
use crate::scheduler::simulation::{Bin, Simulation};

/// Takes out the pods that should spread, and puts them back one on each instance in turn. If they then do not
/// all fit, they stay as they were.
pub fn even_out(bins: Vec<Bin>, demands: &[Demand], catalog: &Catalog) -> Vec<Bin> {
    let spreads = |demand: usize| demands[demand].ask.constraints.placement.spread;
    if !bins.iter().flat_map(|bin| &bin.contents).any(|(demand, _)| spreads(*demand)) {
        return bins;
    }
    let mut simulation = Simulation::default();
    let mut counts = vec![0; demands.len()];
    for bin in &bins {
        let mut rest = Bin::empty(bin.origin.clone(), bin.copies);
        for &(demand, each) in &bin.contents {
            // Existing capacity comes first, so only what is on new instances can move.
            if spreads(demand) && bin.offering().is_some() {
                counts[demand] += each * bin.copies;
            } else {
                rest.add(demand, &demands[demand].ask, each);
            }
        }
        simulation.adopt(catalog, rest, |demand| &demands[demand].ask);
    }
    let closed = Catalog { headroom: 0, ..*catalog };
    let mut order: Vec<usize> = (0..demands.len()).filter(|demand| counts[*demand] > 0).collect();
    order.sort_by_key(|demand| &demands[*demand].ask.size);
    let fits = |demand: usize| simulation.place(&closed, demand, &demands[demand].ask, counts[demand]).left == 0;
    if order.into_iter().rev().all(fits) { simulation.filled().cloned().collect() } else { bins }
}
