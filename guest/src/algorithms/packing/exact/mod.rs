//! An exhaustive search for a better packing, among the patterns that lose little enough to be part of one.

mod candidate;
mod lattice;
mod remainders;
mod tree;

use candidate::{Candidate, slack};
use remainders::Remainders;
use tree::Tree;

use super::goal::Goal;
use super::knapsack::Knapsack;
use super::prices::{MARGIN, Prices};
use super::problem::Pattern;
use super::rest::Rest;

const MOST_CANDIDATES: usize = 20_000;

/// Offers the goal the best way to add `rest` to `fixed`, and tells whether it is sure that there is none better.
pub async fn finish(goal: &Goal<'_>, fixed: &[Pattern], rest: &Rest, prices: &Prices) -> bool {
    let slack = slack(prices, goal.weigh(fixed), goal.target());
    if slack < 0.0 {
        return true;
    }
    let Some(candidates) = candidates(goal, rest, prices, slack).await else { return false };
    let remainders = Remainders::new(goal.meter, &rest.counts, &candidates, prices, slack).await;
    if let Some(remainders) = remainders.as_ref().filter(|_| fixed.is_empty()) {
        let loss = remainders.least_loss(&rest.counts, &[]).min(slack);
        goal.raise(((prices.bound + loss) * (1.0 - 20.0 * MARGIN)).ceil() as u128);
    }
    Tree::new(goal, fixed, rest, prices, candidates, remainders).search().await
}

/// Lists what could go in a bin and lose at most `slack`, unless that is too much to list.
async fn candidates(goal: &Goal<'_>, rest: &Rest, prices: &Prices, slack: f64) -> Option<Vec<Candidate>> {
    let mut all = Vec::new();
    for &kind in goal.kinds.iter().filter(|&&kind| rest.available(goal.model, kind) > 0) {
        let floor = prices.charges[kind] * (1.0 - MARGIN) - slack - MARGIN;
        let knapsack = Knapsack::new(goal, kind, &rest.counts, &prices.values);
        let found = knapsack.all(floor, MOST_CANDIDATES - all.len()).await?;
        all.extend(found.into_iter().map(|contents| Candidate { kind, contents }));
        goal.meter.spend(0).await;
    }
    Some(all)
}
