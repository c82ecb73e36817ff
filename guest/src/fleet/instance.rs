//! One instance, from the provider's acceptance to its end.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::config::describe_duration;
use crate::contract::Millis;
use crate::ids::{InstanceId, LaunchId, Name};
use crate::ledger::Standing;
use crate::manager::{Manager, counted};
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
    pub instance_type: Name,
    /// As it was at the launch, whatever the configuration says now.
    pub capacity: Resources,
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
    /// The last call made before the provider confirmed it.
    #[serde(skip)]
    pub confirmed: u64,
    /// The last call made before a container was last confirmed gone from it.
    #[serde(skip)]
    pub last_unplace: u64,
    /// Not stored, so that downtime never counts towards `missing_grace`.
    #[serde(skip)]
    pub missing_since: Option<Millis>,
}

impl Instance {
    pub fn is_ready(&self) -> bool {
        self.state == InstanceState::Ready
    }

    pub fn standing(&self) -> Standing {
        match self.state {
            InstanceState::Requested(_) | InstanceState::Booting => Standing::Coming,
            InstanceState::Ready if self.strays.is_empty() => Standing::Ready,
            InstanceState::Ready | InstanceState::Terminating => Standing::Closed,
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
        self.ledger.set_standing(id, instance.standing());
        if instance.is_ready() {
            self.fleet.ready.insert(id);
        } else {
            self.fleet.ready.remove(&id);
        }
        self.agenda.push(Work::Instance(id));
    }

    pub fn tend_instance(&mut self, id: InstanceId) {
        let Some(instance) = self.records.instances.get(&id) else { return };
        match instance.state {
            InstanceState::Requested(_) => {}
            InstanceState::Booting => {
                let deadline = self.deadline(instance.since, self.config.boot_timeout);
                if self.now >= deadline {
                    let limit = describe_duration(self.config.boot_timeout);
                    self.abandon_boot(id, &format!("it did not boot within boot_timeout = {limit}"));
                } else {
                    self.operations.ensure(Task::AwaitInstance(id), self.now);
                    self.agenda.push_at(Work::Instance(id), deadline);
                }
            }
            InstanceState::Ready => {
                while let Some(container) = self.ledger.broken_reservation(id) {
                    self.remove_container(container);
                }
                self.ledger.reservations_on(id).for_each(|container| self.agenda.push(Work::Container(container)));
            }
            InstanceState::Terminating => self.operations.ensure(Task::Terminate(id), self.now),
        }
    }

    pub fn booted(&mut self, id: InstanceId, address: String) {
        self.edit_instance(id, |instance| {
            instance.state = InstanceState::Ready;
            instance.address = Some(address.into());
        });
        self.trust_offering(&self.records.instances[&id].instance_type.clone());
    }

    pub fn boot_refused(&mut self, id: InstanceId, message: &str) {
        self.fail_new_clusters_on(&[id], &format!("an instance cannot boot: {message}"));
        self.abandon_boot(id, message);
    }

    fn abandon_boot(&mut self, id: InstanceId, cause: &str) {
        let instance = &self.records.instances[&id];
        let (instance_type, label) = (instance.instance_type.clone(), instance.label(id));
        self.cool_off(&instance_type, format!("instance {label} failed: {cause}"));
        self.log_event("boot-failed", None, format!("terminating instance {label}: {cause}"));
        self.retire_instance(id);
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
        self.retire_instance(id);
    }

    /// Gives up the instance's containers and terminates it, so that it cannot come back.
    fn retire_instance(&mut self, id: InstanceId) {
        self.vacate(id);
        self.operations.finish(&Task::AwaitInstance(id));
        self.operations.finish(&Task::Inspect(id));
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
        self.records.instances.remove(&id)
    }

    fn vacate(&mut self, id: InstanceId) {
        let containers: Vec<_> = self.ledger.claims_on(id).map(|(container, _)| container).collect();
        containers.into_iter().for_each(|container| self.remove_container(container));
    }
}
