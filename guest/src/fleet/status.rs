//! The fleet as users see it.

use super::release::Order;
use super::{Instance, InstanceState};
use crate::config::describe_duration;
use crate::contract::{FleetStatus, InstanceStatus, Reason, Refusal, to_properties};
use crate::ids::{InstanceId, LaunchId};
use crate::manager::{Manager, counted};
use crate::operations::Task;
use crate::refusal;

impl Manager {
    pub fn fleet_status(&self) -> FleetStatus {
        let halts = (0..self.config.offerings.len()).filter_map(|offering| self.halt_reason(offering));
        let blind = self.fleet.inspect_errors.values().next().map(|cause| {
            let instances = counted(self.fleet.inspect_errors.len(), "instance");
            format!("containers cannot be listed on {instances}, so their exits may go unnoticed: {cause}")
        });
        FleetStatus {
            price: self.billing.total_rate(),
            instances: self.records.instances.len() as u32,
            ready_instances: self.fleet.ready.len() as u32,
            containers: self.records.containers.len() as u32,
            max_instances: self.config.max_instances,
            orphans: self.fleet.orphans.iter().cloned().collect(),
            listing_error: self.fleet.listing_error.clone(),
            warnings: halts.map(|reason| reason.message).chain(blind).chain(self.restore_warnings()).collect(),
            extensions: Vec::new(),
        }
    }

    pub fn instance_page(&self, after: Option<&str>, limit: usize) -> Result<Vec<InstanceStatus>, Refusal> {
        let parse = |id| InstanceId::parse(id).ok_or_else(|| refusal::invalid(format!("{id:?} is not a valid cursor")));
        let page = self.records.instances.after(after.map(parse).transpose()?).take(limit);
        Ok(page.map(|(id, _)| self.instance_status(*id)).collect())
    }

    pub fn instance_state(&self, instance: &Instance) -> &'static str {
        match instance.state {
            InstanceState::Requested(_) => "requested",
            InstanceState::Booting => "booting",
            InstanceState::Ready
                if instance.order.is_some()
                    || instance.unhealthy.is_some()
                    || instance.drift(&self.config).is_some() =>
            {
                "draining"
            }
            InstanceState::Ready => "ready",
            InstanceState::Terminating => "terminating",
        }
    }

    fn instance_status(&self, id: InstanceId) -> InstanceStatus {
        let instance = &self.records.instances[&id];
        InstanceStatus {
            labels: instance
                .offering
                .map(|offering| to_properties(self.config.offerings[offering].labels.clone()))
                .unwrap_or_default(),
            zone: instance.key.zone.as_deref().map(str::to_owned),
            market: instance.key.market.as_deref().map(str::to_owned),
            price: instance.price(&self.config),
            id: id.to_string(),
            instance_type: instance.key.instance_type.to_string(),
            state: self.instance_state(instance).to_owned(),
            reason: self.instance_reason(id),
            token: instance.token.to_string(),
            provider_id: instance.provider_id.clone(),
            address: instance.address.as_deref().map(str::to_owned),
            capacity: self.ledger.standing(id).map(|standing| standing.capacity.to_amounts()).unwrap_or_default(),
            used: self.ledger.used(id).to_amounts(),
            containers: self.ledger.claims_on(id).count() as u32,
            extensions: Vec::new(),
        }
    }

    /// Why the instance takes no containers yet, or no longer.
    pub fn instance_reason(&self, id: InstanceId) -> Option<Reason> {
        let instance = &self.records.instances[&id];
        let label = instance.label(id);
        Some(match instance.state {
            InstanceState::Requested(launch) => self.launch_reason(launch),
            InstanceState::Booting if instance.is_unresponsive => {
                let waiting = format!(
                    "instance {label} was booting when the backup was made, and does not answer; it may be at work, \
                     so it is kept until `berth instances release {id} --drain`"
                );
                self.call_reason("unresponsive", waiting, &Task::AwaitInstance(id))
            }
            InstanceState::Booting => {
                let limit = describe_duration(self.config.boot_timeout);
                let waiting = format!("waiting for instance {label} to boot, for up to boot_timeout = {limit}");
                self.call_reason("booting", waiting, &Task::AwaitInstance(id))
            }
            InstanceState::Ready => match self.cause_of_closure(id) {
                Some((code, cause)) => Reason::new(code, format!("instance {label} takes no new containers: {cause}")),
                None => {
                    let cause = self.fleet.inspect_errors.get(&id)?;
                    Reason::new(
                        "listing-failed",
                        format!("the containers of instance {label} cannot be listed: {cause}"),
                    )
                }
            },
            InstanceState::Terminating => {
                let waiting = format!("waiting for the provider to terminate instance {label}");
                self.call_reason("terminating", waiting, &Task::Terminate(id))
            }
        })
    }

    fn cause_of_closure(&self, id: InstanceId) -> Option<(&'static str, String)> {
        let instance = &self.records.instances[&id];
        Some(if let Some(cause) = &instance.unreachable {
            let grace = describe_duration(self.config.missing_grace);
            ("unreachable", format!("it cannot be reached, and is lost after missing_grace = {grace} ({cause})"))
        } else if instance.may_be_gone() {
            ("restored", "the provider does not list it, so it may have been released since the backup".to_owned())
        } else if let Some(cause) = self.fleet.inspect_errors.get(&id).filter(|_| instance.is_unresponsive) {
            ("unresponsive", format!("its containers can be neither listed nor changed ({cause})"))
        } else if instance.is_interrupted() {
            ("interrupted", "the cloud is about to take it back".to_owned())
        } else if let Some(order) = instance.order {
            let fate =
                if order == Order::Release { "is terminated once it is empty" } else { "is kept until it is released" };
            ("drained", format!("an operator has drained it, and it {fate}"))
        } else if let Some(cause) = &instance.unhealthy {
            (
                "unhealthy",
                format!("{cause}, so it is terminated once it is empty; `berth instances drain --undo {id}` keeps it"),
            )
        } else if instance.suspicions > 0 {
            ("suspect", "containers keep failing there, and one is being tried elsewhere".to_owned())
        } else if let Some(stray) = instance.strays.first() {
            ("stray-container", format!("it runs {stray}, which is not in the journal"))
        } else {
            ("drifted", format!("{}, so it is terminated once it is empty", instance.drift(&self.config)?))
        })
    }

    fn launch_reason(&self, id: LaunchId) -> Reason {
        let launch = &self.records.launches[&id];
        let instance_type = &launch.key;
        if let Some(cause) = &launch.given_up {
            let grace = describe_duration(self.config.missing_grace);
            let message = format!(
                "a launch of type {instance_type} may or may not have happened ({cause}); \
                 waiting for listings to show it, or to miss it for missing_grace = {grace}"
            );
            return Reason::new("launch-unknown", message);
        }
        let mut waiting = format!("waiting for the provider to launch instances of type {instance_type}");
        if let Some(failure) =
            self.config.offering_of(instance_type).and_then(|index| self.fleet.supply[index].last_failure.as_ref())
        {
            waiting += &format!(" (last time: {failure})");
        }
        self.call_reason("launching", waiting, &Task::Launch(id))
    }

    /// A wait for a call, with the provider's message if the call is in trouble.
    pub fn call_reason(&self, code: &str, waiting: String, task: &Task) -> Reason {
        match self.operations.trouble(task, self.now) {
            Some(trouble) => Reason::new(code, format!("{waiting}: {trouble}")),
            None => Reason::new(code, waiting),
        }
    }
}
