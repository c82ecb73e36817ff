//! Spreads groups over the instances that a plan has anyway.

use super::Demand;
use crate::ledger::{Bin, Draft, Market};

/// Takes out the pods that should spread, and puts them back one on each instance in turn. If they then do not
/// all fit, they stay as they were.
pub fn even_out(bins: Vec<Bin>, demands: &[Demand], market: &Market) -> Vec<Bin> {
    let spreads = |demand: usize| demands[demand].want.rule.placement.spread;
    if !bins.iter().flat_map(|bin| &bin.contents).any(|(demand, _)| spreads(*demand)) {
        return bins;
    }
    let mut draft = Draft::default();
    let mut counts = vec![0; demands.len()];
    for bin in &bins {
        let mut rest = Bin::empty(bin.origin.clone(), bin.copies);
        for &(demand, each) in &bin.contents {
            // Existing room comes first, so only what is on new instances can move.
            if spreads(demand) && bin.offering().is_some() {
                counts[demand] += each * bin.copies;
            } else {
                rest.add(demand, &demands[demand].want, each);
            }
        }
        draft.adopt(market, rest, |demand| &demands[demand].want);
    }
    let closed = Market { headroom: 0, ..*market };
    let mut order: Vec<usize> = (0..demands.len()).filter(|demand| counts[*demand] > 0).collect();
    order.sort_by_key(|demand| &demands[*demand].want.size);
    let fits = |demand: usize| draft.place(&closed, demand, &demands[demand].want, counts[demand]).left == 0;
    if order.into_iter().rev().all(fits) { draft.filled().cloned().collect() } else { bins }
}
