//! Vectors of resource amounts, and the one fit check.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::refusal;
use super::wit::{Amount, Refusal};
use crate::base::{Name, is_default};

/// Keeps sums over a million containers far from overflow.
const MAX_AMOUNT: u64 = 1 << 40;

/// Each container holds a copy of them, and each is a dimension to pack in.
const MOST_NAMES: usize = 64;

const LONGEST_NAME: usize = 253;

/// The `cpus` of an instance type that names none.
pub const UNLIMITED: u64 = u64::MAX;

/// Sorts by memory first, which the index of free capacity relies on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resources {
    pub memory: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    cpus: u64,
    /// Holds no zeros, so that equal vectors compare equal.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    others: BTreeMap<Name, u64>,
}

impl Resources {
    pub fn of_memory(memory: u64) -> Self {
        Self { memory, ..Self::default() }
    }

    pub fn from_amounts(amounts: &[Amount]) -> Result<Self, Refusal> {
        if amounts.len() > MOST_NAMES {
            return Err(refusal::invalid(format!("there can be {MOST_NAMES} resources, not {}", amounts.len())));
        }
        let mut resources = Self::default();
        let mut seen = BTreeSet::new();
        for Amount { name, value } in amounts {
            if name.len() > LONGEST_NAME {
                return Err(refusal::invalid(format!(
                    "a resource's name can have {LONGEST_NAME} bytes: {name:.40}..."
                )));
            }
            if name.is_empty() || !seen.insert(name) {
                return Err(refusal::invalid(format!("the resource name {name:?} is empty or given twice")));
            }
            if *value > MAX_AMOUNT {
                return Err(refusal::invalid(format!("the amount of {name} is too large")));
            }
            resources.set(name, *value);
        }
        Ok(resources)
    }

    /// What a container asks for.
    pub fn request(amounts: &[Amount]) -> Result<Self, Refusal> {
        let resources = Self::from_amounts(amounts)?;
        if resources.memory == 0 {
            return Err(refusal::invalid("memory must be at least 1MiB"));
        }
        Ok(resources)
    }

    /// What an instance has.
    pub fn capacity(amounts: &[Amount]) -> Result<Self, Refusal> {
        Self::request(amounts).and_then(|_| Self::offer(amounts))
    }

    /// Capacity that does not limit `cpus` unless it names them.
    pub fn offer(amounts: &[Amount]) -> Result<Self, Refusal> {
        let mut resources = Self::from_amounts(amounts)?;
        if amounts.iter().all(|amount| amount.name != "cpus") {
            resources.cpus = UNLIMITED;
        }
        Ok(resources)
    }

    pub fn to_amounts(&self) -> Vec<Amount> {
        self.limited().map(|(name, value)| Amount { name: name.to_owned(), value }).collect()
    }

    /// The amounts that are not zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        let others = self.others.iter().map(|(name, value)| (&**name, *value));
        [("memory", self.memory), ("cpus", self.cpus)].into_iter().filter(|(_, value)| *value > 0).chain(others)
    }

    /// The amounts that are neither zero nor unlimited.
    pub fn limited(&self) -> impl Iterator<Item = (&str, u64)> {
        self.iter().filter(|(_, value)| *value != UNLIMITED)
    }

    pub fn get(&self, name: &str) -> u64 {
        match name {
            "memory" => self.memory,
            "cpus" => self.cpus,
            _ => self.others.get(name).copied().unwrap_or(0),
        }
    }

    pub fn set(&mut self, name: &str, value: u64) {
        match name {
            "memory" => self.memory = value,
            "cpus" => self.cpus = value,
            _ if value == 0 => drop(self.others.remove(name)),
            _ => drop(self.others.insert(name.into(), value)),
        }
    }

    /// How many containers of `size` fit in this much capacity.
    pub fn count_of(&self, size: &Self) -> u32 {
        let times = |free: u64, wanted: u64| free.checked_div(wanted).unwrap_or(u64::MAX);
        let mut count = times(self.memory, size.memory).min(times(self.cpus, size.cpus));
        for (name, wanted) in &size.others {
            if count == 0 {
                break;
            }
            count = count.min(times(self.others.get(name).copied().unwrap_or(0), *wanted));
        }
        count.try_into().unwrap_or(u32::MAX)
    }

    pub fn fits(&self, size: &Self) -> bool {
        self.count_of(size) > 0
    }

    /// The first resource of which `size` needs more than this has.
    pub fn lack<'a>(&self, size: &'a Self) -> Option<&'a str> {
        size.iter().find(|(name, wanted)| *wanted > self.get(name)).map(|(name, _)| name)
    }

    pub fn add(&mut self, size: &Self, times: u32) {
        let add = |held: &mut u64, value: u64| *held = held.saturating_add(value.saturating_mul(times.into()));
        add(&mut self.memory, size.memory);
        add(&mut self.cpus, size.cpus);
        for (name, value) in size.others.iter().filter(|_| times > 0) {
            add(self.others.entry(name.clone()).or_default(), *value);
        }
    }

    /// Stops at zero.
    pub fn subtract(&mut self, size: &Self, times: u32) {
        let less = |held: u64, value: u64| held.saturating_sub(value.saturating_mul(times.into()));
        self.memory = less(self.memory, size.memory);
        if self.cpus != UNLIMITED {
            self.cpus = less(self.cpus, size.cpus);
        }
        if !size.others.is_empty() {
            self.others.retain(|name, held| {
                *held = less(*held, size.others.get(name).copied().unwrap_or(0));
                *held > 0
            });
        }
    }

    pub fn minus(mut self, size: &Self) -> Self {
        self.subtract(size, 1);
        self
    }

    pub fn plus(mut self, size: &Self, times: u32) -> Self {
        self.add(size, times);
        self
    }

    /// For sums of capacities, in which an unlimited amount would drown the others.
    pub fn without_unlimited(&self) -> Self {
        Self { cpus: if self.cpus == UNLIMITED { 0 } else { self.cpus }, ..self.clone() }
    }

    /// Raises each amount to at least that of `other`.
    pub fn cover(&mut self, other: &Self) {
        (self.memory, self.cpus) = (self.memory.max(other.memory), self.cpus.max(other.cpus));
        for (name, value) in &other.others {
            let held = self.others.entry(name.clone()).or_default();
            *held = (*held).max(*value);
        }
    }

    /// The resource of which this takes the largest part of `whole`, and that part in millionths.
    pub fn dominant(&self, whole: &Self) -> Option<(&str, f64)> {
        let amounts = self.iter().map(|(name, value)| (name, value, whole.get(name))).filter(|(.., whole)| *whole > 0);
        let shares = amounts.map(|(name, value, whole)| (name, value as f64 * 1e6 / whole as f64));
        shares.reduce(|best, other| if other.1 > best.1 { other } else { best })
    }

    /// That part, rounded down.
    pub fn dominant_share(&self, whole: &Self) -> u64 {
        self.dominant(whole).map_or(0, |(_, share)| share as u64)
    }
}

/// `memory = 30GiB and cpus = 4`.
impl std::fmt::Display for Resources {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let amounts = self.limited().map(|(name, amount)| format!("{name} = {}", describe_amount(name, amount)));
        out.write_str(&amounts.collect::<Vec<_>>().join(" and "))
    }
}

/// An amount as a person would write it: `30GiB`, `1.5`.
pub fn describe_amount(name: &str, value: u64) -> String {
    match name {
        "memory" | "disk" if value.is_multiple_of(1024) => format!("{}GiB", value / 1024),
        "memory" | "disk" => format!("{value}MiB"),
        _ => format!("{}.{:03}", value / 1000, value % 1000).trim_end_matches('0').trim_end_matches('.').to_owned(),
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn amounts(pairs: &[(&str, u64)]) -> Vec<Amount> {
        pairs.iter().map(|&(name, value)| Amount { name: name.into(), value }).collect()
    }

    fn request(pairs: &[(&str, u64)]) -> Resources {
        Resources::request(&amounts(pairs)).unwrap()
    }

    #[test]
    fn the_scarcest_resource_decides_how_many_fit() {
        let free = Resources::capacity(&amounts(&[("memory", 60), ("cpus", 4000), ("gpus", 1000)])).unwrap();
        assert_eq!(free.count_of(&request(&[("memory", 10)])), 6);
        assert_eq!(free.count_of(&request(&[("memory", 10), ("cpus", 1000)])), 4);
        assert_eq!(free.count_of(&request(&[("memory", 10), ("gpus", 500)])), 2);
    }

    #[test]
    fn a_type_that_names_no_cpus_does_not_limit_them_but_lacks_anything_else() {
        let size = request(&[("memory", 1), ("cpus", MAX_AMOUNT)]);
        let free = Resources::capacity(&amounts(&[("memory", 60)])).unwrap().minus(&size);
        assert_eq!(free.count_of(&size), 59);
        assert_eq!(free.to_amounts(), amounts(&[("memory", 59)]));
        assert!(!free.fits(&request(&[("memory", 1), ("gpus", 1)])));
    }

    #[test]
    fn a_resource_that_is_used_up_equals_one_that_was_never_there() {
        let left = request(&[("memory", 2), ("gpus", 1)]).minus(&request(&[("memory", 1), ("gpus", 1)]));
        assert_eq!(left, Resources::of_memory(1));
    }

    #[test]
    fn bad_amounts_are_refused_with_their_cause() {
        for (pairs, cause) in [
            (&[("cpus", 1)][..], "memory"),
            (&[("memory", 1), ("memory", 2)], "twice"),
            (&[("memory", 1), ("gpus", u64::MAX)], "gpus"),
        ] {
            assert!(Resources::request(&amounts(pairs)).unwrap_err().message.contains(cause));
        }
    }

    #[test]
    fn amounts_read_as_people_write_them() {
        let texts = [("memory", 30720), ("disk", 1536), ("cpus", 1500), ("gpus", 10_000), ("gpus", 0)];
        assert_eq!(texts.map(|(name, value)| describe_amount(name, value)), ["30GiB", "1536MiB", "1.5", "10", "0"]);
    }
}
