//! The least instance time, and the least cost, that any placement needs, even one that moves containers and boots in no time.

use std::collections::BTreeSet;

use crate::model::contract::{Millis, Offering, amount_of};
use crate::model::units::Resources;

/// A time in which a container needed capacity.
pub struct Stay<'a> {
    pub from: Millis,
    pub until: Millis,
    pub size: &'a Resources,
}

/// What the containers of one moment need of one resource.
struct Demand<'a> {
    resource: &'a str,
    /// The most that any instance has.
    capacity: u64,
    /// The lowest price of a unit.
    unit_price: f64,
    total: i128,
    /// Containers that take over half of that, so that no two share an instance.
    large: i128,
}

#[derive(Default)]
pub struct Bound {
    /// In instance-milliseconds.
    pub time: u128,
    /// Time multiplied by price. A type with no price counts as free.
    pub cost: u128,
}

pub fn lower_bound(stays: &[Stay], offerings: &[Offering]) -> Bound {
    let resources: BTreeSet<&str> = stays.iter().flat_map(|stay| stay.size.0.keys()).map(String::as_str).collect();
    let price = |offering: &Offering| offering.price.unwrap_or(0);
    let demand = |resource| {
        let having = || {
            offerings
                .iter()
                .map(|offering| (usable(offering, resource), price(offering)))
                .filter(|(amount, _)| *amount > 0)
        };
        let unit_price = having().map(|(amount, price)| price as f64 / amount as f64).reduce(f64::min).unwrap_or(0.0);
        let capacity = having().map(|(amount, _)| amount).max().unwrap_or(1);
        Demand { resource, capacity, unit_price, total: 0, large: 0 }
    };
    let cheapest = u128::from(offerings.iter().map(price).min().unwrap_or(0));
    let mut demands: Vec<_> = resources.into_iter().map(demand).collect();

    let mut changes: Vec<_> = stays.iter().flat_map(|stay| [(stay.from, 1, stay), (stay.until, -1, stay)]).collect();
    changes.sort_by_key(|(at, ..)| *at);
    let (mut bound, mut since) = (Bound::default(), 0);
    for (at, sign, stay) in changes {
        let instances = demands.iter().map(Demand::instances).max().unwrap_or(0);
        let by_units = demands.iter().map(|demand| (demand.total.max(0) as f64 * demand.unit_price) as u128);
        bound.time += u128::from(at - since) * instances;
        bound.cost += u128::from(at - since) * by_units.fold(instances * cheapest, u128::max);
        since = at;
        for demand in &mut demands {
            let amount = stay.size.0.get(demand.resource).copied().unwrap_or(0);
            demand.total += sign * i128::from(amount);
            demand.large += sign * i128::from(amount > demand.capacity / 2);
        }
    }
    bound
}

impl Demand<'_> {
    fn instances(&self) -> u128 {
        self.total.unsigned_abs().div_ceil(self.capacity.into()).max(self.large.unsigned_abs())
    }
}

fn usable(offering: &Offering, resource: &str) -> u64 {
    match amount_of(&offering.resources, resource) {
        Some(amount) => amount.saturating_sub(amount_of(&offering.reserve, resource).unwrap_or(0)),
        None if resource == "cpus" => u64::MAX,
        None => 0,
    }
}
