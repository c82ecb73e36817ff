//! Where containers may go, and where they would rather go. `scheduler::filter` and `scheduler::rank` apply them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::devices::DeviceNeed;
use super::offering::Offering;
use super::refusal::invalid;
use super::resources::Resources;
use super::tenant::Partition;
use super::wit::Refusal;
use super::zone::Zone;
use super::{extensions, wit};
use crate::base::{Millis, Name, bytes_of_texts};

pub const MOST_SELECTORS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Selector {
    label: String,
    values: BTreeSet<String>,
    negated: bool,
}

impl Selector {
    pub fn matches(&self, offering: &Offering) -> bool {
        let has =
            offering.label(&self.label).is_some_and(|value| self.values.is_empty() || self.values.contains(value));
        has != self.negated
    }
}

/// `disk = ssd or nvme`, `no label gpu`.
impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let values = self.values.iter().cloned().collect::<Vec<_>>().join(" or ");
        match (self.values.is_empty(), self.negated) {
            (true, false) => write!(out, "a label {}", self.label),
            (true, true) => write!(out, "no label {}", self.label),
            (false, false) => write!(out, "{} = {values}", self.label),
            (false, true) => write!(out, "{} other than {values}", self.label),
        }
    }
}

/// As a group's spec gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    pub require: BTreeSet<Selector>,
    pub prefer: BTreeSet<Selector>,
    pub tolerate: BTreeSet<String>,
    pub max_per_instance: Option<u32>,
    pub spread: bool,
}

impl Placement {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn bytes(&self) -> usize {
        let selectors = self
            .require
            .iter()
            .chain(&self.prefer)
            .flat_map(|selector| selector.values.iter().chain([&selector.label]));
        bytes_of_texts(selectors.chain(&self.tolerate))
    }

    /// Checks the placement of an outside scheduler, which chooses the instance itself.
    pub fn without_ranking(given: wit::Placement) -> Result<Self, Refusal> {
        let placement = Self::try_from(given)?;
        if placement.is_tallied() || !placement.prefer.is_empty() {
            return Err(invalid(
                "placement: the scheduler chooses the instance, so prefer, spread and max_per_instance are its own job",
            ));
        }
        Ok(placement)
    }

    /// Whether it matters how many of the group an instance has.
    pub fn is_tallied(&self) -> bool {
        self.spread || self.max_per_instance.is_some()
    }
}

impl TryFrom<wit::Placement> for Placement {
    type Error = Refusal;

    fn try_from(given: wit::Placement) -> Result<Self, Refusal> {
        extensions::refuse_any(&given.extensions)?;
        if given.max_per_instance == Some(0) {
            return Err(invalid("max_per_instance must be at least 1"));
        }
        if given.require.len() + given.prefer.len() > MOST_SELECTORS {
            return Err(invalid(format!("a placement can have {MOST_SELECTORS} selectors")));
        }
        if given.require.iter().chain(&given.prefer).any(|selector| selector.label.is_empty()) {
            return Err(invalid("placement: a selector needs the name of a label"));
        }
        let selector = |wit::Selector { label, values, negated }| Selector {
            label,
            values: values.into_iter().collect(),
            negated,
        };
        Ok(Self {
            require: given.require.into_iter().map(selector).collect(),
            prefer: given.prefer.into_iter().map(selector).collect(),
            tolerate: given.tolerate.into_iter().collect(),
            max_per_instance: given.max_per_instance,
            spread: given.spread,
        })
    }
}

/// The name that the ledger counts a group's containers under.
pub fn tag(cluster: &str, group: &str) -> Name {
    format!("{cluster}/{group}").into()
}

/// How many containers of each tag an instance has. Holds no zeros.
pub type Tallies = BTreeMap<Name, u32>;

/// The part of the fleet that a cluster is confined to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub zone: Option<Zone>,
    /// The only pools that its tenant may use, if it may not use all.
    pub pools: Option<Rc<BTreeSet<Name>>>,
    /// `None` for a tenant that has no offerings of its own, so that the pods of all such are alike.
    pub partition: Option<Rc<Partition>>,
    /// The names of the offerings that are reserved for another cluster.
    pub reserved: Option<Rc<BTreeSet<Name>>>,
    /// It is for a pod that has a place already, so instances that are being emptied are closed to it.
    pub is_move: bool,
}

/// A placement as it applies at present.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constraints {
    pub placement: Rc<Placement>,
    pub scope: Scope,
    pub tag: Option<Name>,
    /// How many the pod needs.
    pub ports: u32,
    /// In the order of the pod's containers.
    pub devices: Vec<DeviceNeed>,
}

impl Constraints {
    /// How many containers of its group are among these.
    pub fn tally(&self, tallies: &Tallies) -> u32 {
        self.tag.as_ref().and_then(|tag| tallies.get(tag)).copied().unwrap_or(0)
    }
}

/// What one pod asks of an instance. Pods with equal asks are interchangeable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ask {
    pub size: Resources,
    pub constraints: Constraints,
    /// How long it is expected to last, if that is known.
    pub lifetime: Option<Millis>,
}
