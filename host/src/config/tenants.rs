//! A `[tenants.NAME]` table.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::backends::runtimes::docker::AllowedMount;
use crate::model::contract;
use crate::model::units::{Quantity, Resources};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tenant {
    pub weight: Quantity,
    pub quota: Resources,
    pub guarantee: Resources,
    /// For a tenant that has instance types of its own.
    pub use_shared_types: bool,
    /// The only ones that it may use.
    pub pools: Option<Vec<String>>,

    // What its own tokens are granted. None of it binds an admin.
    pub max_priority: i32,
    /// Besides the runtime's own. A last `*` stands for any ending.
    pub images: Vec<String>,
    pub mounts: Vec<AllowedMount>,
    /// For each other option of the runtime, its values, as in `images`.
    #[serde(deserialize_with = "other_options")]
    pub options: BTreeMap<String, Vec<String>>,
    pub allow_process_runtime: bool,
    #[serde(deserialize_with = "above_zero")]
    pub requests_per_second: Quantity,
    pub request_burst: NonZeroU32,
    pub max_requests_in_flight: NonZeroU16,
}

impl Default for Tenant {
    fn default() -> Self {
        Self {
            weight: Quantity(1000),
            quota: Resources::default(),
            guarantee: Resources::default(),
            use_shared_types: false,
            pools: None,
            max_priority: 0,
            images: Vec::new(),
            mounts: Vec::new(),
            options: BTreeMap::new(),
            allow_process_runtime: false,
            requests_per_second: Quantity(100_000),
            request_burst: const { NonZeroU32::new(200).unwrap() },
            max_requests_in_flight: const { NonZeroU16::new(100).unwrap() },
        }
    }
}

impl Tenant {
    pub(super) fn to_contract(&self, name: &str) -> contract::Tenant {
        contract::Tenant {
            name: name.to_owned(),
            weight: self.weight.0,
            quota: self.quota.to_amounts(),
            guarantee: self.guarantee.to_amounts(),
            use_shared_types: self.use_shared_types,
            extensions: Vec::from_iter(self.pools.as_ref().map(|pools| contract::Extension::texts("pools", pools))),
        }
    }
}

fn above_zero<'de, D: Deserializer<'de>>(input: D) -> Result<Quantity, D::Error> {
    Some(Quantity::deserialize(input)?).filter(|rate| rate.0 > 0).ok_or_else(|| D::Error::custom("it must be above 0"))
}

fn other_options<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    let options = BTreeMap::deserialize(input)?;
    if options.contains_key("image") || options.contains_key("mounts") {
        return Err(D::Error::custom("grant images with `images`, and mounts with `mounts`, beside `options`"));
    }
    Ok(options)
}
