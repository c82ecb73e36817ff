//! A kind of instance that can be launched.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::pool::DEFAULT_POOL;
use super::properties::{Properties, from_properties};
use super::resources::Resources;
use super::tenant::Tenant;
use super::wit::Refusal;
use super::{extensions, refusal, wit};
use crate::base::{Name, scramble};

/// Keeps the price of any fleet far from overflow.
const HIGHEST_PRICE: u64 = 1 << 40;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OfferingKey {
    #[serde(rename = "type")]
    pub instance_type: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub market: Option<Name>,
    /// `None` for the pool `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Name>,
}

impl OfferingKey {
    pub fn pool_name(&self) -> &str {
        self.pool.as_deref().unwrap_or(DEFAULT_POOL)
    }
}

/// `m5.large`, or `m5.large (us-east-1a, spot)`.
impl fmt::Display for OfferingKey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.instance_type)?;
        let pool = self.pool.as_ref().map(|pool| format!("pool {pool}"));
        let details: Vec<_> =
            [pool.as_deref(), self.zone.as_deref(), self.market.as_deref()].into_iter().flatten().collect();
        if details.is_empty() { Ok(()) } else { write!(out, " ({})", details.join(", ")) }
    }
}

#[derive(Default)]
pub struct Offering {
    pub key: OfferingKey,
    /// What its records are filed under.
    pub name: Name,
    /// Its place among the pools, and that one's rank.
    pub pool: usize,
    pub pool_rank: usize,
    /// As it is configured.
    pub capacity: Resources,
    pub reserve: Resources,
    /// What containers can expect of a new one: without the reserve, and no more than any has reported.
    pub allocatable: Resources,
    pub price: Option<u64>,
    /// What packing takes for its price.
    pub weight: u64,
    pub labels: Properties,
    pub taints: Vec<String>,
    pub parameters: Properties,
    /// Of the parameters. Instances keep this, not the parameters, which may hold kilobytes of user data.
    pub fingerprint: u64,
    /// How many can exist at once.
    pub limit: Option<u32>,
    /// Whom it is set aside for.
    pub tenant: Option<Tenant>,
    /// How many ports each instance has to give out.
    pub ports: u32,
    /// Its empty instances count towards the warm pool.
    pub can_be_warm: bool,
    /// `release_idle_after` does not apply to it.
    pub is_kept_idle: bool,
}

impl Offering {
    pub fn label(&self, name: &str) -> Option<&str> {
        match name {
            "type" => Some(&self.key.instance_type),
            "zone" => self.key.zone.as_deref(),
            "market" => self.key.market.as_deref(),
            _ => self.labels.get(name).map(String::as_str),
        }
    }
}

impl TryFrom<wit::Offering> for Offering {
    type Error = Refusal;

    fn try_from(mut given: wit::Offering) -> Result<Self, Refusal> {
        let pool = extensions::take_text(&mut given.extensions, extensions::POOL);
        let key = OfferingKey {
            pool: pool.filter(|pool| pool != DEFAULT_POOL).map(Name::from),
            instance_type: given.instance_type.as_str().into(),
            zone: given.zone.as_deref().map(Name::from),
            market: given.market.as_deref().map(Name::from),
        };
        check(key.clone(), given).map_err(|refusal| refusal.within(format_args!("instance type \"{key}\"")))
    }
}

fn check(key: OfferingKey, mut given: wit::Offering) -> Result<Offering, Refusal> {
    let is_kept_idle = extensions::take_flag(&mut given.extensions, "keep-idle");
    extensions::refuse_any(&given.extensions)?;
    let (capacity, reserve) = (Resources::capacity(&given.resources)?, Resources::from_amounts(&given.reserve)?);
    let (labels, parameters) = (from_properties(given.labels), from_properties(given.parameters));
    if reserve.memory >= capacity.memory {
        return Err(refusal::invalid("the reserve takes all of its memory; give this type a smaller reserve"));
    }
    if given.price.is_some_and(|price| price > HIGHEST_PRICE) {
        return Err(refusal::invalid("its price is above a million an hour"));
    }
    if [&key.zone, &key.market].into_iter().flatten().any(|name| name.is_empty()) {
        return Err(refusal::invalid("its zone or market is empty; give it a name, or leave it out"));
    }
    if let Some(name) = ["type", "zone", "market"].into_iter().find(|name| labels.contains_key(*name)) {
        return Err(refusal::invalid(format!(
            "the label {name} comes from a setting of its own; take it out of `labels`"
        )));
    }
    Ok(Offering {
        name: key.to_string().into(),
        pool: 0,
        pool_rank: 0,
        key,
        allocatable: capacity.clone().minus(&reserve),
        capacity,
        reserve,
        price: given.price,
        weight: 0,
        labels,
        taints: given.taints,
        fingerprint: fingerprint(&parameters),
        parameters,
        limit: given.max_instances,
        tenant: given.tenant.as_deref().map(Tenant::from),
        ports: 0,
        can_be_warm: false,
        is_kept_idle,
    })
}

/// It is stored, so it must never change: every instance would seem to have drifted.
fn fingerprint(parameters: &Properties) -> u64 {
    let texts = parameters.iter().flat_map(|(name, value)| [name, value]);
    let symbols = texts.flat_map(|text| text.bytes().map(u64::from).chain([256]));
    symbols.fold(0, |hash, symbol| scramble(hash ^ symbol))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_are_the_ones_that_records_hold() {
        let of = |name: &str, value: &str| fingerprint(&[(name.to_owned(), value.to_owned())].into());
        assert_eq!((fingerprint(&Properties::new()), of("image", "ami-1")), (0, 12_170_652_307_672_904_617));
        assert_ne!(of("image", "ami-1"), of("imag", "eami-1"));
    }
}
