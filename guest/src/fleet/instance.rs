//! One instance, from the provider's acceptance to its end.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::release::Order;
use crate::config::{Config, describe_duration};
use crate::contract::{Amount, Millis};
use crate::ids::{InstanceId, LaunchId, Name};
use crate::journal::is_default;
use crate::ledger::{Intake, Standing};
use crate::manager::{Manager, counted};
use crate::offering::OfferingKey;
use crate::operations::Task;
use crate::resources::Resources;
use crate::work::Work;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstanceState {
    Requested(LaunchId),
    Booting,
    Ready,
    Terminating,
}

#[derive(Serialize, Deserialize)]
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
    pub provider_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Name>,
    /// Containers of ours that it runs and the journal does not know. Their size is unknown, so they close it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub strays: BTreeSet<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
    /// The job whose `max_instances` it counts against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launched_for: Option<Name>,
    /// Its launch has been given up, so it may never come.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_doubtful: bool,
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
    /// How many clusters are trying elsewhere what has failed here. Meanwhile it takes only replacements.
    #[serde(skip)]
    pub suspicions: u32,
    /// When it was last found unhealthy, and left open since other work ran well there.
    #[serde(skip)]
    pub spared_at: Option<Millis>,
    /// Its place in the configuration, unless it has been removed.
    #[serde(skip)]
    pub offering: Option<usize>,
    /// The last call made before the provider confirmed it.
    #[serde(skip)]
    pub confirmed: u64,
    /// The last call made before a container was last confirmed gone from it.
    #[serde(skip)]
    pub last_unplace: u64,
    /// Both listing its containers and changing them have failed. A failed listing alone changes nothing.
    #[serde(skip)]
    pub is_unresponsive: bool,
    /// Not stored, so that downtime never counts towards `missing_grace`.
    #[serde(skip)]
    pub missing_since: Option<Millis>,
    /// When its containers were last handed out to be measured.
    #[serde(skip)]
    pub measured_at: Millis,
    /// When it last evicted something for lack of memory.
    #[serde(skip)]
    pub pressed_at: Option<Millis>,
}

impl Instance {
    pub(super) fn new(key: OfferingKey, token: Name, state: InstanceState, now: Millis) -> Self {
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
            order: None,
            launched_for: None,
            is_doubtful: false,
            is_unchecked: false,
            idle_since: None,
            unreachable: None,
            unhealthy: None,
            suspicions: 0,
            spared_at: None,
            confirmed: 0,
            last_unplace: 0,
            is_unresponsive: false,
            missing_since: None,
            measured_at: 0,
            pressed_at: None,
        }
    }

    pub fn is_ready(&self) -> bool {
        self.state == InstanceState::Ready
    }

    pub fn is_interrupted(&self) -> bool {
        matches!(self.order, Some(Order::Interrupt(_)))
    }

    /// A restored instance that listings miss has most likely been released since the backup.
    pub(super) fn may_be_gone(&self) -> bool {
        self.is_unchecked && self.missing_since.is_some()
    }

    /// A drifted instance keeps its reservations, or a change of settings in mid-launch would launch twice.
    pub fn standing(&self, config: &Config) -> Standing {
        let is_closed = self.state == InstanceState::Terminating
            || self.order.is_some()
            || self.unreachable.is_some()
            || self.unhealthy.is_some()
            || self.is_unresponsive
            || self.may_be_gone()
            || !self.strays.is_empty();
        let current = self.offering.filter(|_| self.drift(config).is_none());
        let intake = match current {
            _ if is_closed => Intake::None,
            Some(offering) if !self.is_doubtful && self.suspicions == 0 => Intake::Any(offering),
            _ => Intake::Reserved,
        };
        let capacity = match current.filter(|_| self.address.is_none()) {
            Some(offering) => config.offerings[offering].room.clone(),
            None => {
                let size = self.measured.as_deref().unwrap_or(&self.capacity).clone();
                self.offering.iter().fold(size, |size, offering| size.minus(&config.offerings[*offering].reserve))
            }
        };
        Standing {
            capacity,
            has_booted: self.is_ready(),
            intake,
            can_be_warm: !is_closed && current.is_some_and(|offering| config.offerings[offering].can_be_warm),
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

impl Manager {
    /// Changes an instance, and brings everything that is derived from it up to date.
    pub fn edit_instance(&mut self, id: InstanceId, change: impl FnOnce(&mut Instance)) {
        let instance = self.records.instances.edit(&id);
        let before = instance.state;
        change(instance);
        if instance.state != before {
            instance.since = self.now;
            self.agenda.cancel_deadline(&Work::Instance(id));
        }
        self.ledger.set_standing(id, instance.standing(&self.config));
        if instance.is_ready() {
            self.fleet.ready.insert(id);
        } else {
            self.fleet.ready.remove(&id);
        }
        self.agenda.push(Work::Instance(id));
    }

    /// After a restore. It may have booted and been filled since the backup, and an order may have been taken back.
    pub fn doubt_instance(&mut self, id: InstanceId) {
        let now = self.now;
        self.edit_instance(id, |instance| {
            (instance.is_unchecked, instance.idle_since) = (true, None);
            if instance.order == Some(Order::Release) {
                instance.order = Some(Order::Drain);
            }
            if instance.state == InstanceState::Booting {
                instance.since = now;
            }
        });
    }

    pub fn tend_instance(&mut self, id: InstanceId) {
        if !self.records.instances.contains(&id) {
            return;
        }
        while let Some(container) = self.ledger.broken_reservation(id) {
            self.evict(container);
        }
        self.tend_release(id);
        let instance = &self.records.instances[&id];
        match instance.state {
            InstanceState::Requested(_) => {}
            InstanceState::Booting => {
                let deadline = self.deadline(instance.since, self.config.boot_timeout);
                self.operations.ensure(Task::AwaitInstance(id), self.now);
                if self.now >= deadline {
                    let limit = describe_duration(self.config.boot_timeout);
                    self.boot_failed(id, &format!("it did not boot within boot_timeout = {limit}"));
                } else {
                    self.agenda.push_at(Work::Instance(id), deadline);
                }
            }
            InstanceState::Ready => {
                self.ledger.reservations_on(id).for_each(|container| self.agenda.push(Work::Container(container)));
            }
            InstanceState::Terminating => self.operations.ensure(Task::Terminate(id), self.now),
        }
    }

    pub fn booted(&mut self, id: InstanceId, address: String, reported: &[Amount]) {
        let measured = self.take_measure(id, reported);
        self.edit_instance(id, |instance| {
            instance.measured = measured.map(Box::new);
            instance.state = InstanceState::Ready;
            instance.address = Some(address.into());
            instance.is_unresponsive = false;
        });
        self.note_boot(id);
    }

    pub fn boot_refused(&mut self, id: InstanceId, message: &str) {
        if !self.records.instances[&id].is_unchecked {
            self.fail_new_clusters_on(&[id], true, &format!("an instance cannot boot: {message}"));
        }
        self.boot_failed(id, message);
    }

    /// A restored instance may have booted long ago, and be at work. It is only closed, and awaited further.
    fn boot_failed(&mut self, id: InstanceId, cause: &str) {
        if self.records.instances[&id].is_unchecked {
            self.set_responsive(id, false);
        } else {
            self.abandon_boot(id, cause);
        }
    }

    fn abandon_boot(&mut self, id: InstanceId, cause: &str) {
        self.note_boot_failure(id, cause);
        let label = self.records.instances[&id].label(id);
        self.log_event("boot-failed", None, format!("terminating instance {label}: {cause}"));
        self.retire_instance(id, cause);
    }

    pub fn lose_instance(&mut self, id: InstanceId, cause: &str) {
        let instance = &self.records.instances[&id];
        if instance.state == InstanceState::Booting {
            // An image that shuts itself down must not cause a tight loop of launches.
            return self.abandon_boot(id, cause);
        }
        let containers = counted(self.ledger.claims_on(id).count(), "container");
        let message = format!("instance {} is lost, with {containers}: {cause}", instance.label(id));
        self.log_event("instance-lost", None, message);
        if !self.records.instances[&id].is_interrupted() {
            self.note_reclaim(id, self.now);
        }
        self.note_loss(id, cause);
        self.retire_instance(id, cause);
    }

    /// Gives up the instance's containers and terminates it, so that it cannot come back.
    pub(super) fn retire_instance(&mut self, id: InstanceId, cause: &str) {
        self.end_runs_on(id, cause);
        self.vacate(id);
        self.operations.finish(&Task::AwaitInstance(id));
        self.operations.finish(&Task::Inspect(id));
        self.fleet.inspect_errors.remove(&id);
        self.fleet.silence.forget(id);
        for stray in self.records.instances[&id].strays.clone() {
            self.operations.finish(&Task::RemoveStray(id, stray));
        }
        self.edit_instance(id, |instance| instance.state = InstanceState::Terminating);
    }

    pub fn terminated(&mut self, id: InstanceId) {
        self.operations.finish(&Task::Terminate(id));
        if let Some(provider_id) = self.remove_instance(id).provider_id {
            self.fleet.by_provider_id.remove(&provider_id);
            self.fleet.terminated.set(provider_id, self.now + self.config.missing_grace);
        }
    }

    pub(super) fn remove_instance(&mut self, id: InstanceId) -> Instance {
        self.vacate(id);
        self.ledger.remove(id);
        self.fleet.spared.remove(&id);
        self.metering.forget(id);
        let instance = self.records.instances.remove(&id);
        if let Some(offering) = instance.offering {
            self.fleet.supply[offering].in_use -= 1;
        }
        instance.launched_for.iter().for_each(|job| self.count_launched(job, -1));
        instance
    }

    fn vacate(&mut self, id: InstanceId) {
        self.ledger.reservations_on(id).collect::<Vec<_>>().into_iter().for_each(|container| self.evict(container));
        self.ledger.containers_on(id).into_iter().for_each(|container| self.remove_container(container));
    }
}
