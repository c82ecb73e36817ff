//! The least instance time that any placement needs, even one that moves containers and boots in no time.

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
    total: i128,
    /// Containers that take over half of that, so that no two share an instance.
    large: i128,
}

/// In instance-milliseconds.
pub fn least_instance_time(stays: &[Stay], offerings: &[Offering]) -> u128 {
    let resources: BTreeSet<&str> = stays.iter().flat_map(|stay| stay.size.0.keys()).map(String::as_str).collect();
    let demand = |resource| Demand { resource, capacity: largest(offerings, resource).max(1), total: 0, large: 0 };
    let mut demands: Vec<_> = resources.into_iter().map(demand).collect();

    let mut changes: Vec<_> = stays.iter().flat_map(|stay| [(stay.from, 1, stay), (stay.until, -1, stay)]).collect();
    changes.sort_by_key(|(at, ..)| *at);
    let (mut time, mut since) = (0, 0);
    for (at, sign, stay) in changes {
        time += u128::from(at - since) * demands.iter().map(Demand::instances).max().unwrap_or(0);
        since = at;
        for demand in &mut demands {
            let amount = stay.size.0.get(demand.resource).copied().unwrap_or(0);
            demand.total += sign * i128::from(amount);
            demand.large += sign * i128::from(amount > demand.capacity / 2);
        }
    }
    time
}

impl Demand<'_> {
    fn instances(&self) -> u128 {
        self.total.unsigned_abs().div_ceil(self.capacity.into()).max(self.large.unsigned_abs())
    }
}

fn largest(offerings: &[Offering], resource: &str) -> u64 {
    let usable = |offering: &Offering| match amount_of(&offering.resources, resource) {
        Some(amount) => amount.saturating_sub(amount_of(&offering.reserve, resource).unwrap_or(0)),
        None if resource == "cpus" => u64::MAX,
        None => 0,
    };
    offerings.iter().map(usable).max().unwrap_or(0)
}
