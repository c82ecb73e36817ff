//! Checks a reservation against what a sum of resources cannot show: single devices, and ports.
//!
//! One that fails is planned again. The room that it could not use is stranded until something changes there, or it
//! would be given the same again.

use super::{Container, ContainerState};
use crate::clusters::MAX_PORTS;
use crate::constraints::Want;
use crate::devices::{DeviceGrant, DeviceLoads, DeviceNeed};
use crate::ids::{ContainerId, InstanceId};
use crate::ledger::Hold;
use crate::manager::Manager;

pub enum Fit {
    Now(Vec<DeviceGrant>),
    /// Once containers that are leaving have gone.
    Later(Vec<DeviceGrant>),
    /// It needs this much of a resource, and cannot use what seems free.
    Never(String, u64),
}

impl Container {
    pub fn device_grants(&self) -> Vec<DeviceGrant> {
        let grant = |(resource, numbers): (&String, &Vec<u32>)| DeviceGrant {
            need: DeviceNeed { resource: resource.clone(), amount: self.size.get(resource) },
            numbers: numbers.clone(),
        };
        self.devices.iter().map(grant).collect()
    }
}

impl Manager {
    /// Of the containers whose claims `counts` accepts.
    pub fn device_loads(&self, instance: InstanceId, counts: impl Fn(ContainerId, Hold) -> bool) -> DeviceLoads {
        let capacity = self.ledger.standing(instance).map(|standing| standing.capacity.clone());
        let mut loads = DeviceLoads::new(capacity.unwrap_or_default());
        for (id, _) in self.ledger.claims_on(instance).filter(|(id, claim)| counts(*id, claim.hold)) {
            loads.add(&self.records.containers[&id].device_grants());
        }
        loads
    }

    /// For the main container of a pod that waits, on its own instance or another.
    pub fn fit_on(&self, instance: InstanceId, id: ContainerId, want: &Want) -> Fit {
        let is_other = |other| other != id && self.records.containers[&other].pod != Some(id);
        // Of the reservations, it is the newest that give way.
        let is_ahead = |other| other < id || self.records.containers[&id].instance != instance;
        if !self.has_ports_for(instance, want, |other| is_other(other) && is_ahead(other)) {
            // Ports are no resource of the ledger's, and every container needs memory.
            return Fit::Never("memory".to_owned(), want.size.memory);
        }
        let needs = &want.rule.devices;
        if needs.is_empty() {
            return Fit::Now(Vec::new());
        }
        let later = || {
            let staying = self.device_loads(instance, |other, hold| is_other(other) && hold != Hold::Freeing);
            let never = |need: &DeviceNeed| Fit::Never(need.resource.clone(), want.size.get(&need.resource));
            staying.choose(needs).map_or_else(never, Fit::Later)
        };
        self.device_loads(instance, |other, _| is_other(other)).choose(needs).map_or_else(|_| later(), Fit::Now)
    }

    /// Beside the containers that stay, and those of the reservations that `counts` accepts.
    pub fn has_ports_for(&self, instance: InstanceId, want: &Want, counts: impl Fn(ContainerId) -> bool) -> bool {
        let (wanted, range) = (want.rule.ports as usize, self.config.ports.len());
        if wanted == 0 || wanted + self.ledger.count_claims(instance) * MAX_PORTS <= range {
            return true;
        }
        let staying = self.ledger.claims_on(instance).filter(|(_, claim)| claim.hold != Hold::Freeing);
        let ports = staying.map(|(id, _)| match &self.records.containers[&id] {
            container if container.state != ContainerState::Waiting => container.ports.len(),
            container if counts(id) => self.template_of(container).ports.len(),
            _ => 0,
        });
        wanted + ports.sum::<usize>() <= range
    }

    /// Gives the pod its devices, or takes its reservation back. Returns whether they are free now.
    pub(super) fn assign_devices(&mut self, id: ContainerId, want: &Want) -> Option<bool> {
        let instance = self.records.containers[&id].instance;
        let (grants, are_free) = match self.fit_on(instance, id, want) {
            Fit::Now(grants) => (grants, true),
            Fit::Later(grants) => (grants, false),
            Fit::Never(resource, amount) => {
                self.evict(id);
                self.ledger.strand(instance, &resource, amount);
                return None;
            }
        };
        if !grants.is_empty() {
            // They come in the order of the pod's containers.
            let mut grants = grants.into_iter();
            for member in self.pod_of(id) {
                let own = grants.by_ref().take(self.template_of(&self.records.containers[&member]).devices.len());
                self.records.containers.edit(&member).devices =
                    own.map(|grant| (grant.need.resource, grant.numbers)).collect();
            }
        }
        Some(are_free)
    }
}
