//! Tenants, and the limits that each has.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::Hash;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::refusal::invalid;
use super::resources::{Resources, describe_amount};
use super::wit::{Amount, Refusal};
use super::{extensions, refusal, wit};
use crate::base::Name;

const DEFAULT_TENANT: &str = "default";

const DEFAULT_WEIGHT: u64 = 1000;

/// A tenant's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tenant(Name);

impl Tenant {
    pub fn is_default(&self) -> bool {
        *self.0 == *DEFAULT_TENANT
    }

    /// Refuses to go past a limit for the whole fleet, or for any tenant but `default`, past a quarter of it.
    pub fn check_limit(&self, what: &str, limit: usize, own: usize, all: usize) -> Result<(), Refusal> {
        let message = if all > limit {
            format!("there can be {limit} {what}; wait for some to end, or end some")
        } else if !self.is_default() && own > limit / 4 {
            format!("tenant {self} can have {} {what}; wait for some to end, or end some", limit / 4)
        } else {
            return Ok(());
        };
        Err(refusal::limit(message))
    }
}

impl Default for Tenant {
    fn default() -> Self {
        DEFAULT_TENANT.into()
    }
}

impl From<&str> for Tenant {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl std::ops::Deref for Tenant {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self)
    }
}

/// Bounds on some resources. Unlike in [`Resources`], one that is left out is unbounded, and zero is a bound.
#[derive(Default)]
pub struct Caps(BTreeMap<String, u64>);

impl Caps {
    fn new(amounts: &[Amount]) -> Result<Self, Refusal> {
        Resources::from_amounts(amounts)?;
        Ok(Self(amounts.iter().map(|amount| (amount.name.clone(), amount.value)).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many of `size` may be added to `used`.
    pub fn count_within(&self, used: &Resources, size: &Resources) -> u32 {
        let times = |(name, cap): (&String, &u64)| cap.saturating_sub(used.get(name)).checked_div(size.get(name));
        self.0.iter().filter_map(times).min().map_or(u32::MAX, |count| count.try_into().unwrap_or(u32::MAX))
    }

    /// The first resource that has no capacity for `size` beside `used`.
    pub fn lack(&self, used: &Resources, size: &Resources) -> Option<&str> {
        let is_short = |(name, cap): &(&String, &u64)| size.get(name) > cap.saturating_sub(used.get(name));
        self.0.iter().find(is_short).map(|(name, _)| name.as_str())
    }

    /// As much of `capacity` as may be added to `used`.
    pub fn clip(&self, used: &Resources, mut free: Resources) -> Resources {
        self.0.iter().for_each(|(name, cap)| free.set(name, free.get(name).min(cap.saturating_sub(used.get(name)))));
        free
    }

    /// Whether `size` needs any of these resources.
    pub fn bounds(&self, size: &Resources) -> bool {
        self.0.keys().any(|name| size.get(name) > 0)
    }

    /// As a guarantee: whether it promises `size` beside `used`.
    pub fn promises(&self, used: &Resources, size: &Resources) -> bool {
        !self.is_empty() && self.lack(used, size).is_none()
    }

    /// `memory = 2GiB`.
    pub fn describe(&self, name: &str) -> String {
        format!("{name} = {}", describe_amount(name, self.0.get(name).copied().unwrap_or(0)))
    }

    pub fn to_amounts(&self) -> Vec<Amount> {
        self.0.iter().map(|(name, value)| Amount { name: name.clone(), value: *value }).collect()
    }
}

/// A tenant that has offerings of its own.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub tenant: Tenant,
    pub uses_shared: bool,
}

pub struct Policy {
    /// In thousandths.
    pub weight: u64,
    pub quota: Caps,
    pub guarantee: Caps,
    pub partition: Option<Rc<Partition>>,
    /// The only ones that it may use, if it may not use all.
    pub pools: Option<Rc<BTreeSet<Name>>>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            weight: DEFAULT_WEIGHT,
            quota: Caps::default(),
            guarantee: Caps::default(),
            partition: None,
            pools: None,
        }
    }
}

impl Policy {
    pub fn new(given: &wit::Tenant, has_offerings: bool) -> Result<Self, Refusal> {
        let mut rest = given.extensions.clone();
        let pools = extensions::take_texts(&mut rest, extensions::POOLS);
        let pools = pools.map(|names| Rc::new(names.into_iter().map(Name::from).collect()));
        extensions::refuse_any(&rest)?;
        if given.weight == 0 {
            return Err(invalid("weight must be above 0"));
        }
        let (quota, guarantee) = (Caps::new(&given.quota)?, Caps::new(&given.guarantee)?);
        if let Some(name) = quota.lack(&Resources::default(), &Resources::from_amounts(&given.guarantee)?) {
            return Err(invalid(format!("its guarantee of {} is above its quota", guarantee.describe(name))));
        }
        if !guarantee.is_empty() && !guarantee.0.contains_key("memory") {
            return Err(invalid("its guarantee must name memory too, or it would promise any amount of that"));
        }
        let partition = Partition { tenant: given.name.as_str().into(), uses_shared: given.use_shared_types };
        Ok(Self { weight: given.weight, quota, guarantee, pools, partition: has_offerings.then(|| partition.into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resources::tests::amounts;

    fn size(pairs: &[(&str, u64)]) -> Resources {
        Resources::from_amounts(&amounts(pairs)).unwrap()
    }

    #[test]
    fn a_cap_binds_only_what_needs_its_resource() {
        let caps = Caps::new(&amounts(&[("cpus", 10), ("gpus", 0)])).unwrap();
        let over = size(&[("memory", 99), ("cpus", 12)]);
        assert_eq!(caps.count_within(&size(&[("cpus", 3)]), &size(&[("memory", 1), ("cpus", 2)])), 3);
        assert_eq!(caps.count_within(&over, &size(&[("memory", 1)])), u32::MAX);
        assert_eq!(caps.lack(&Resources::default(), &size(&[("gpus", 1)])), Some("gpus"));
        assert!(!Caps::default().promises(&Resources::default(), &size(&[("memory", 1)])));
    }
}
