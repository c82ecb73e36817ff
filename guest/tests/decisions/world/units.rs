//! Times and amounts as the tests write them.

use std::collections::BTreeMap;

use berth_guest::wit::{Amount, Property};
use serde::Deserialize;
use serde_json::Value;

pub type Millis = u64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;

/// A whole number with one of these units.
fn scaled(text: &str, units: &[(&str, u64)]) -> u64 {
    let read = |(unit, scale): &(&str, u64)| Some(text.strip_suffix(unit)?.parse::<u64>().ok()? * scale);
    units.iter().find_map(read).unwrap_or_else(|| panic!("{text:?} is not a whole number of one of {units:?}"))
}

pub fn millis(text: &str) -> Millis {
    scaled(text, &[("ms", 1), ("s", SECOND), ("m", MINUTE)])
}

pub fn thousandths(number: f64) -> u64 {
    (number * 1000.0).round() as u64
}

/// Memory is a size such as `30g`, and the rest are plain numbers.
#[derive(Default, Deserialize)]
pub struct Resources(pub BTreeMap<String, Value>);

impl Resources {
    pub fn to_amounts(&self) -> Vec<Amount> {
        let amount = |(name, given): (&String, &Value)| {
            let value = match name.as_str() {
                "memory" => scaled(given.as_str().expect("a size"), &[("m", 1), ("g", 1 << 10)]),
                "cpus" | "gpus" => thousandths(given.as_f64().expect("a number")),
                _ => panic!("unknown resource {name}"),
            };
            Amount { name: name.clone(), value }
        };
        self.0.iter().map(amount).collect()
    }
}

pub fn amount_of(amounts: &[Amount], name: &str) -> Option<u64> {
    amounts.iter().find(|amount| amount.name == name).map(|amount| amount.value)
}

pub fn properties(map: BTreeMap<String, String>) -> Vec<Property> {
    map.into_iter().map(|(name, value)| Property { name, value }).collect()
}
