//! Where containers may go, and where they would rather go.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::contract::{self, Refusal};
use crate::devices::{self, DeviceNeed};
use crate::extensions;
use crate::ids::Name;
use crate::offering::Offering;
use crate::refusal::invalid;
use crate::resources::Resources;
use crate::sharing::Partition;

const MOST_SELECTORS: usize = 100;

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
        contract::bytes_of_texts(selectors.chain(&self.tolerate))
    }

    /// Whether it matters how many of the group an instance has.
    pub fn is_tallied(&self) -> bool {
        self.spread || self.max_per_instance.is_some()
    }
}

/// The name that the ledger counts a group's containers under.
pub fn tag(cluster: &str, group: &str) -> Name {
    format!("{cluster}/{group}").into()
}

impl TryFrom<contract::Placement> for Placement {
    type Error = Refusal;

    fn try_from(given: contract::Placement) -> Result<Self, Refusal> {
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
        let selector = |contract::Selector { label, values, negated }| Selector {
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

/// How many containers of each tag an instance has. Holds no zeros.
pub type Tallies = BTreeMap<Name, u32>;

/// The part of the fleet that a cluster is confined to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub zone: Option<Name>,
    /// `None` for a tenant that has no offerings of its own, so that the pods of all such are alike.
    pub partition: Option<Rc<Partition>>,
    /// The names of the offerings whose room is held for another cluster.
    pub held: Option<Rc<BTreeSet<Name>>>,
}

impl Scope {
    pub fn objection<'a>(&'a self, offering: &'a Offering) -> Option<Objection<'a>> {
        let is_ours = match (&offering.tenant, &self.partition) {
            (Some(owner), partition) => partition.as_ref().is_some_and(|partition| partition.tenant == *owner),
            (None, partition) => partition.as_ref().is_none_or(|partition| partition.uses_shared),
        };
        if !is_ours || self.held.as_ref().is_some_and(|held| held.contains(&offering.name)) {
            return Some(Objection::SetAside);
        }
        let zone = self.zone.as_ref().filter(|ours| offering.key.zone.as_ref().is_some_and(|zone| zone != *ours));
        zone.map(|zone| Objection::Zone(zone))
    }
}

/// A placement as it applies at present.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    pub placement: Rc<Placement>,
    pub scope: Scope,
    pub tag: Option<Name>,
    /// How many the pod needs.
    pub ports: u32,
    /// In the order of the pod's containers.
    pub devices: Vec<DeviceNeed>,
}

/// Why an offering will not do, whatever its size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Objection<'a> {
    SetAside,
    Selector(&'a Selector),
    Taint(&'a str),
    Zone(&'a str),
}

/// Completes a sentence that begins with an instance.
impl fmt::Display for Objection<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::SetAside => out.write_str("not open to this tenant"),
            Self::Selector(selector) => write!(out, "ruled out by the need for {selector}"),
            Self::Taint(taint) => write!(out, "ruled out by the taint {taint}"),
            Self::Zone(zone) => write!(out, "outside the cluster's zone, {zone}"),
        }
    }
}

impl Rule {
    pub fn objection<'a>(&'a self, offering: &'a Offering) -> Option<Objection<'a>> {
        let selector = || self.placement.require.iter().find(|selector| !selector.matches(offering));
        let taint = || offering.taints.iter().find(|taint| !self.placement.tolerate.contains(*taint));
        (selector().map(Objection::Selector))
            .or_else(|| taint().map(|taint| Objection::Taint(taint)))
            .or_else(|| self.scope.objection(offering))
    }

    pub fn accepts(&self, offering: &Offering) -> bool {
        self.objection(offering).is_none()
    }

    /// Higher is better.
    pub fn preference(&self, offering: &Offering) -> usize {
        self.placement.prefer.iter().filter(|selector| selector.matches(offering)).count()
    }

    pub fn tally(&self, tallies: &Tallies) -> u32 {
        self.tag.as_ref().and_then(|tag| tallies.get(tag)).copied().unwrap_or(0)
    }

    /// How many the ports and the devices of a new instance are enough for.
    pub fn most_on(&self, offering: &Offering) -> u32 {
        offering
            .ports
            .checked_div(self.ports)
            .unwrap_or(u32::MAX)
            .min(devices::most_pods(&self.devices, &offering.room))
    }

    /// How many more an instance may get.
    pub fn allowance(&self, tallies: &Tallies) -> u32 {
        self.placement.max_per_instance.map_or(u32::MAX, |most| most.saturating_sub(self.tally(tallies)))
    }
}

/// What one pod needs of an instance. Pods with equal wants are interchangeable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Want {
    pub size: Resources,
    pub rule: Rule,
}

impl Want {
    /// How many a new instance of the offering holds.
    pub fn count_on(&self, offering: &Offering) -> u32 {
        match offering.room.count_of(&self.size) {
            count if count > 0 && self.rule.accepts(offering) => {
                count.min(self.rule.allowance(&Tallies::new())).min(self.rule.most_on(offering))
            }
            _ => 0,
        }
    }
}
