//! The least that a load can cost.

use std::collections::BTreeMap;

use super::offering::Offering;
use super::resources::Resources;

/// The lowest price at which any of some offerings has a unit of each resource.
pub struct UnitPrices(BTreeMap<String, f64>);

impl UnitPrices {
    pub fn new<'a>(priced: impl Iterator<Item = (&'a Offering, u64)>) -> Self {
        let mut prices = BTreeMap::new();
        for (offering, price) in priced {
            for (name, amount) in offering.allocatable.iter() {
                let least = prices.entry(name.to_owned()).or_insert(f64::MAX);
                *least = f64::min(*least, price as f64 / amount as f64);
            }
        }
        Self(prices)
    }

    /// No fleet of those offerings holds the load for less.
    pub fn bound(&self, load: &Resources) -> u64 {
        let prices = load.iter().filter_map(|(name, amount)| Some(self.0.get(name)? * amount as f64));
        prices.fold(0.0, f64::max).round() as u64
    }
}

/// From millionths, with as many decimals as it needs, up to four.
pub fn describe_price(price: u64) -> String {
    let text = format!("{:.4}", price as f64 / 1e6);
    text.strip_suffix("00").or(text.strip_suffix('0')).unwrap_or(&text).to_owned()
}
