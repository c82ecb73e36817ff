//! Containers as users see them.

use std::ops::Bound;

use super::{Container, ContainerState, Fit, PortNumbers};
use crate::contract::{Amount, ContainerStatus, Endpoint, Port, Reason, Refusal};
use crate::ids::ContainerId;
use crate::manager::{Manager, counted};
use crate::operations::Task;
use crate::refusal;
use crate::usage::class_of;

pub(super) fn to_ports(ports: &PortNumbers) -> Vec<Port> {
    ports.iter().map(|(name, number)| Port { name: name.clone(), number: *number }).collect()
}

impl ContainerState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Placing => "placing",
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Draining => "draining",
            Self::Stopping | Self::Dead => "stopping",
        }
    }
}

impl Container {
    /// Runtimes expect every request to name its memory.
    pub(super) fn request_amounts(&self) -> Vec<Amount> {
        if self.is_best_effort() {
            vec![Amount { name: "memory".to_owned(), value: 0 }]
        } else {
            self.size.to_amounts()
        }
    }
}

impl Manager {
    pub fn container_page(
        &self,
        tenant: Option<&str>,
        cluster: Option<&str>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ContainerStatus>, Refusal> {
        let parse =
            |id| ContainerId::parse(id).ok_or_else(|| refusal::invalid(format!("{id:?} is not a valid cursor")));
        let after = after.map(parse).transpose()?;
        let in_cluster = |name: &str| {
            let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
            self.rosters[name].all.range(range).take(limit).copied()
        };
        let mut page: Vec<ContainerId> = match (cluster, tenant) {
            (Some(name), _) => {
                let known = self.records.clusters.get(name);
                let seen = known.filter(|known| tenant.is_none_or(|tenant| tenant == &*known.terms.tenant));
                seen.ok_or_else(|| crate::clusters::unknown(name))?;
                in_cluster(name).collect()
            }
            (None, Some(tenant)) => {
                let clusters = self.tenancy.book(&tenant.into()).into_iter().flat_map(|book| &book.clusters);
                clusters.flat_map(|name| in_cluster(name)).collect()
            }
            (None, None) => self.records.containers.after(after).take(limit).map(|(id, _)| *id).collect(),
        };
        page.sort();
        Ok(page.into_iter().take(limit).map(|id| self.container_status(id)).collect())
    }

    pub fn container_status(&self, id: ContainerId) -> ContainerStatus {
        let container = &self.records.containers[&id];
        ContainerStatus {
            id: container.name.clone(),
            cluster: container.cluster.to_string(),
            group: container.group.to_string(),
            state: container.state.name().to_owned(),
            instance: container.instance.to_string(),
            provider_id: self.records.instances[&container.instance].provider_id.clone(),
            tenant: self.tenant_of(&container.cluster).to_string(),
            resources: container.request_amounts(),
            limits: container.limits().to_amounts(),
            class: class_of(&container.size, container.limits.as_deref()).to_owned(),
            endpoint: self.endpoint_of(id),
            extensions: Vec::new(),
        }
    }

    pub fn endpoint_of(&self, id: ContainerId) -> Option<Endpoint> {
        let container = &self.records.containers[&id];
        Some(Endpoint { address: self.address_of(container)?.to_string(), ports: to_ports(&container.ports) })
    }

    /// What a container that does not run is waiting for.
    pub fn container_reason(&self, id: ContainerId) -> Reason {
        let container = &self.records.containers[&id];
        let waiting = |goal: &str| format!("waiting for container {} to {goal}", container.name);
        match container.state {
            ContainerState::Waiting => self.reservation_reason(container.pod.unwrap_or(id)),
            ContainerState::Draining if self.template_of(container).drain.is_none() => {
                Reason::new("draining", format!("container {} runs until its replacement does", container.name))
            }
            ContainerState::Draining => self.call_reason("draining", waiting("hand over its work"), &Task::Signal(id)),
            ContainerState::Placing => self.call_reason("placing", waiting("start"), &Task::Place(id)),
            ContainerState::Starting | ContainerState::Running => {
                self.call_reason("not-ready", waiting("become ready"), &Task::AwaitReady(id))
            }
            ContainerState::Stopping | ContainerState::Dead => {
                self.call_reason("unplacing", waiting("stop"), &Task::Unplace(id))
            }
        }
    }

    fn reservation_reason(&self, id: ContainerId) -> Reason {
        let container = &self.records.containers[&id];
        let group = &container.group;
        if self.now < container.since {
            let deaths = counted(container.failures as usize, "death");
            let death = self.records.clusters[&container.cluster].last_death.as_ref();
            let cause = death.map(|death| format!("; the last one {}", death.cause)).unwrap_or_default();
            let message = format!("restarting a container of group {group} after {deaths}{cause}");
            return Reason::new("back-off", message);
        }
        let has_booted = self.records.instances[&container.instance].is_ready();
        if let Some(reason) = self.instance_reason(container.instance).filter(|_| !has_booted) {
            return reason;
        }
        let instance = self.records.instances[&container.instance].label(container.instance);
        if self.records.instances[&container.instance].is_unchecked {
            let message = format!("waiting for the containers of instance {instance} to be listed, after a restore");
            return Reason::new("restored", message);
        }
        if !self.ledger.can_start(container.instance, &self.want_of(container)) {
            return Reason::new("room-being-freed", format!("waiting for containers on instance {instance} to stop"));
        }
        if self.is_quota_being_freed(&container.cluster, &self.want_of(container).size) {
            let tenant = self.tenant_of(&container.cluster);
            return Reason::new(
                "quota",
                format!("waiting for containers that fill the quota of tenant {tenant} to stop"),
            );
        }
        let template = self.template_of(container);
        match &template.after {
            Some(first) if self.leader_of(&container.cluster, first).is_none() => {
                Reason::new("after", format!("group {group} starts once group {first} runs"))
            }
            _ if self.is_placing_enough(container) => {
                Reason::new("placing", format!("waiting for other containers of group {group} to start first"))
            }
            _ if !container.devices.is_empty()
                && !matches!(self.fit_on(container.instance, id, &self.want_of(container)), Fit::Now(_)) =>
            {
                Reason::new("room-being-freed", format!("waiting for devices on instance {instance} to come free"))
            }
            _ if !template.ports.is_empty() => {
                Reason::new("ports", format!("waiting for free ports on instance {instance}; see the setting `ports`"))
            }
            _ => Reason::new("placing", format!("about to start container {}", container.name)),
        }
    }
}
