//! Chooses a type for a stream of small requests. Each alone is cheapest on a small instance, and all together may be
//! far cheaper on a large one.

use std::collections::BTreeSet;

use super::catalog::Catalog;
use super::filter;
use super::proposal::Demand;
use super::simulation::{Bin, Origin, new_instances};
use crate::base::Millis;
use crate::model::{Offering, Resources};
use crate::state::State;

/// As many requests as came in this long are expected to follow.
const WINDOW: Millis = 3_600_000;
const FEWEST_REQUESTS: usize = 4;

/// Those requests may never come, so a larger type must cost at most this part of what it stands in for.
const HIGHEST_PRICE: f64 = 0.7;

const MOST_INSTANCES: usize = 64;
const MOST_CLAIMS: usize = 64;

/// Enlarges the launch of a plan that needs only one.
pub fn enlarge(state: &State, catalog: &Catalog, demands: &[Demand], bins: &mut [Bin]) {
    let is_single = new_instances(&*bins) == 1;
    let Some(bin) = bins.iter_mut().find(|bin| is_single && bin.offering().is_some()) else { return };
    let Some(chosen) = bin.offering().map(|offering| &catalog.offerings[offering]) else { return };
    let Some(price) = chosen.price.filter(|_| catalog.offerings.len() > 1) else { return };
    let is_alike = |other: &Offering| {
        (&other.key.zone, &other.key.market, &other.taints) == (&chosen.key.zone, &chosen.key.market, &chosen.taints)
    };
    let expected = recent_requests(state, &bin.load, |other| {
        is_alike(other)
            && bin.contents.iter().all(|(demand, _)| filter::accepts(&demands[*demand].ask.constraints, other))
    });
    if expected < FEWEST_REQUESTS {
        return;
    }
    let prices = catalog.offerings.iter().enumerate().filter_map(|(index, other)| {
        let suits =
            is_alike(other) && catalog.launchable(index) > 0 && bin.suits(other, chosen, |demand| &demands[demand].ask);
        let requests = other.allocatable.count_of(&bin.load).min(expected as u32 + 1);
        let replaced = requests.div_ceil(chosen.allocatable.count_of(&bin.load).max(1));
        Some((other.price.filter(|_| suits)? as f64 / (price as f64 * f64::from(replaced)), index))
    });
    let cheapest = prices.filter(|(part, _)| *part <= HIGHEST_PRICE).min_by(|one, other| one.0.total_cmp(&other.0));
    cheapest.into_iter().for_each(|(_, offering)| bin.origin = Origin::New(offering));
}

/// How many requests as large as `load` have lately come, and are still on new instances that would have suited it.
fn recent_requests(state: &State, load: &Resources, suits: impl Fn(&Offering) -> bool) -> usize {
    let is_recent = |at: Millis| state.now() < at + WINDOW;
    let newest = state.instances().ids().iter().rev().take(MOST_INSTANCES);
    let (mut clusters, mut total) = (BTreeSet::new(), Resources::default());
    let is_suitable = |id| state.offering_behind(id).is_some_and(|offering| suits(&state.config().offerings[offering]));
    for instance in newest.filter(|id| is_recent(state.instances()[id].since) && is_suitable(*id)) {
        for (_, container) in state.containers_at(instance).take(MOST_CLAIMS) {
            if is_recent(state.clusters()[&container.cluster].created_at) {
                clusters.insert(&container.cluster);
                total.add(&container.size, 1);
            }
        }
    }
    clusters.len().min(total.count_of(load) as usize)
}
