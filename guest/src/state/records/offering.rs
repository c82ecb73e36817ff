//! What has been learnt about an offering, and must outlast a restart.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{Millis, Name};
use crate::model::{Resources, describe_amount};

/// Stored, so that restarting the server does not start the spending again.
#[derive(Serialize, Deserialize)]
pub struct BootFailures {
    /// The offering's fingerprint. Changed settings deserve a new try.
    pub settings: u64,
    pub tokens: Vec<Name>,
    pub cause: String,
}

/// Instances that are smaller than their type promises. If that were forgotten, a container that fits only the promise
/// would have instance after instance launched for it.
#[derive(Serialize, Deserialize)]
pub struct Undersize {
    /// The offering's fingerprint and size. If either changes, the type gets a new chance.
    pub settings: u64,
    pub promised: Resources,
    /// The least that any instance has reported.
    pub actual: Resources,
    pub witness: String,
}

impl fmt::Display for Undersize {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let short = self.promised.limited().filter(|(name, promised)| self.actual.get(name) < *promised);
        let amounts = short.map(|(name, promised)| {
            format!("{name} = {} of {}", describe_amount(name, self.actual.get(name)), describe_amount(name, promised))
        });
        let amounts = amounts.collect::<Vec<_>>().join(" and ");
        write!(out, "instance {} reported only {amounts}; `berth instances resume-launches` forgets that", self.witness)
    }
}

/// A back-off or a throttle. Stored, so that neither a restart nor a takeover hammers a provider that has asked for rest.
#[derive(Serialize, Deserialize)]
pub struct Pause {
    pub until: Millis,
    pub failures: u32,
    pub cause: String,
}
