//! An instance, from the request for it to its confirmed termination.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::batches::Batched;
use super::consolidation::{Cause, Consolidation, Stage};
use crate::base::{InstanceId, LaunchId, Millis, Name, is_default};
use crate::model::{Config, OfferingKey, Resources};
use crate::state::ledger::{Eligibility, InstanceInfo};
use crate::state::transient::InstanceTransient;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstanceState {
    Requested(LaunchId),
    Booting,
    Ready,
    Terminating,
}

/// What an operator or the cloud has asked for. Either way the instance's containers are replaced elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disruption {
    Drain,
    Release,
    /// The cloud takes it back at this time.
    Interrupt(Millis),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Instance {
    pub key: OfferingKey,
    /// As it was at the launch, whatever the configuration says now.
    pub capacity: Resources,
    /// What it turned out to have, if that is less.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Box<Resources>>,
    /// As it was at the launch. It counts once the offering is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch_price: Option<u64>,
    /// The fingerprint of the parameters that it was launched with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: u64,
    pub token: Name,
    pub state: InstanceState,
    /// When it entered that state.
    pub since: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Name>,
    /// Containers of ours that it runs and the journal does not know. Their size is unknown, so they close it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub strays: BTreeSet<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "order")]
    pub disruption: Option<Disruption>,
    /// The job whose `max_instances` it counts against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launched_for: Option<Name>,
    /// Its launch has been given up, so it may never come.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(rename = "is_doubtful")]
    pub is_unconfirmed: bool,
    /// Its containers have not been listed since a restore, so it may hold anything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unchecked: bool,
    /// Kept only while `release_idle_after` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_since: Option<Millis>,
    /// Why the latest listing could not reach it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreachable: Option<String>,
    /// What it has failed that ran well elsewhere. It takes no new containers, and goes once it is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unhealthy: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consolidation: Option<Box<Consolidation>>,
    /// How many clusters are trying elsewhere what has failed here. Meanwhile it takes only replacements.
    #[serde(skip)]
    pub suspicions: u32,

    /// Its place in the configuration, unless it has been removed.
    #[serde(skip)]
    pub offering: Option<usize>,

    /// Both listing its containers and changing them have failed. A failed listing alone changes nothing.
    #[serde(skip)]
    pub is_unresponsive: bool,
    /// Its runtime has lately found no room for a container, whatever the ledger says.
    #[serde(skip)]
    pub is_refusing: bool,
    /// Not stored, so that downtime never counts towards `missing_grace`.
    #[serde(skip)]
    pub missing_since: Option<Millis>,
    #[serde(skip)]
    pub transient: InstanceTransient,
}

impl Instance {
    pub fn new(key: OfferingKey, token: Name, state: InstanceState, now: Millis) -> Self {
        Self {
            key,
            capacity: Resources::default(),
            measured: None,
            launch_price: None,
            offering: None,
            settings: 0,
            token,
            state,
            since: now,
            provider_id: None,
            address: None,
            strays: BTreeSet::new(),
            disruption: None,
            launched_for: None,
            is_unconfirmed: false,
            is_unchecked: false,
            idle_since: None,
            unreachable: None,
            unhealthy: None,
            consolidation: None,
            suspicions: 0,

            is_unresponsive: false,
            is_refusing: false,
            missing_since: None,
            transient: InstanceTransient::default(),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.state == InstanceState::Ready
    }

    /// As users see it.
    pub fn state_name(&self, config: &Config) -> &'static str {
        let is_draining = || self.disruption.is_some() || self.is_being_emptied() || self.is_outdated(config);
        match self.state {
            InstanceState::Requested(_) => "requested",
            InstanceState::Booting => "booting",
            InstanceState::Ready if is_draining() => "draining",
            InstanceState::Ready => "ready",
            InstanceState::Terminating => "terminating",
        }
    }

    /// Whether it counts against the disruption budget.
    pub fn is_being_emptied(&self) -> bool {
        self.consolidation.as_ref().is_some_and(|own| own.stage != Stage::Queued && own.cause != Cause::Unneeded)
    }

    /// Whether it goes as soon as it is empty, because a new one would be better.
    pub fn is_outdated(&self, config: &Config) -> bool {
        self.unhealthy.is_some() || self.drift(config).is_some()
    }

    pub fn is_interrupted(&self) -> bool {
        matches!(self.disruption, Some(Disruption::Interrupt(_)))
    }

    /// A restored instance that listings miss has most likely been released since the backup.
    pub fn may_be_gone(&self) -> bool {
        self.is_unchecked && self.missing_since.is_some()
    }

    /// What the ledger needs to know. A drifted instance keeps what is bound to it, or a change of settings in mid-launch would launch twice.
    pub fn info(&self, config: &Config, category: usize) -> InstanceInfo {
        let is_closed = self.state == InstanceState::Terminating
            || self.disruption.is_some()
            || self.unreachable.is_some()
            || self.unhealthy.is_some()
            || self.is_unresponsive
            || self.may_be_gone()
            || !self.strays.is_empty();
        let current = self.offering.filter(|_| self.drift(config).is_none());
        let eligibility = match current {
            _ if is_closed => Eligibility::Ineligible,
            Some(offering) if !self.is_unconfirmed && self.suspicions == 0 && !self.is_refusing => {
                Eligibility::Eligible(offering)
            }
            _ => Eligibility::BoundOnly,
        };
        let capacity = match current.filter(|_| self.address.is_none()) {
            Some(offering) => config.offerings[offering].allocatable.clone(),
            None => {
                let size = self.measured.as_deref().unwrap_or(&self.capacity).clone();
                self.offering.iter().fold(size, |size, offering| size.minus(&config.offerings[*offering].reserve))
            }
        };
        InstanceInfo {
            category: Some(category),
            capacity,
            has_booted: self.is_ready(),
            eligibility,
            is_emptying: self.consolidation.is_some(),
            can_be_warm: !is_closed
                && self.consolidation.is_none()
                && current.is_some_and(|offering| config.offerings[offering].can_be_warm),
            price: self.price(config).filter(|_| self.provider_id.is_some()).unwrap_or(0),
        }
    }

    pub fn price(&self, config: &Config) -> Option<u64> {
        self.offering.map_or(self.launch_price, |offering| config.offerings[offering].price)
    }

    pub fn idle_limit(&self, config: &Config) -> Option<Millis> {
        let is_kept = self.offering.is_some_and(|offering| config.offerings[offering].is_kept_idle);
        config.release_idle_after.filter(|_| !is_kept)
    }

    /// How it differs from what would be launched now.
    pub fn drift(&self, config: &Config) -> Option<&'static str> {
        match self.offering.map(|offering| &config.offerings[offering]) {
            None => Some("its type has been removed"),
            Some(offering) if offering.fingerprint != self.settings => Some("its type's settings have changed"),
            Some(offering) if offering.capacity != self.capacity => Some("its type's size has changed"),
            Some(_) => None,
        }
    }

    /// Both of its ids, once it has two.
    pub fn label(&self, id: InstanceId) -> String {
        self.provider_id.as_ref().map_or_else(|| id.to_string(), |provider_id| format!("{id} ({provider_id})"))
    }
}

impl Batched for Instance {
    type Id = InstanceId;
    type Own = (InstanceState, Millis, Option<Name>, Option<Name>, Option<Millis>);

    fn own(&self) -> Self::Own {
        (self.state, self.since, self.provider_id.clone(), self.address.clone(), self.idle_since)
    }

    fn is_like(&self, other: &Self) -> bool {
        // With no `..`, so that a new field cannot be forgotten.
        let Self {
            key,
            capacity,
            measured,
            launch_price,
            settings,
            token,
            strays,
            disruption,
            launched_for,
            is_unconfirmed,
            is_unchecked,
            unreachable,
            unhealthy,
            consolidation,
            state: _,
            since: _,
            provider_id: _,
            address: _,
            idle_since: _,
            suspicions: _,
            offering: _,
            is_unresponsive: _,
            is_refusing: _,
            missing_since: _,
            transient: _,
        } = other;
        (&self.token, &self.key, &self.capacity, &self.measured) == (token, key, capacity, measured)
            && (&self.launch_price, &self.settings, &self.launched_for) == (launch_price, settings, launched_for)
            && (&self.strays, &self.disruption, &self.unreachable) == (strays, disruption, unreachable)
            && (&self.unhealthy, &self.is_unconfirmed, &self.is_unchecked) == (unhealthy, is_unconfirmed, is_unchecked)
            && self.consolidation == *consolidation
    }

    fn sibling(&self, _: InstanceId, own: &Self::Own) -> Self {
        let (state, since, provider_id, address, idle_since) = own.clone();
        Self { state, since, provider_id, address, idle_since, ..self.clone() }
    }
}
