//! A container and its sidecars are reserved, moved and ended as one. Most pods are a single container.

use std::collections::BTreeMap;

use super::{Choice, Container, ContainerState, Legacy, PortNumbers};
use crate::clusters::want_of_group;
use crate::constraints::Want;
use crate::ids::{ContainerId, InstanceId, Name};
use crate::jobs::Ending;
use crate::manager::Manager;
use crate::runs::{Outcome, run_of};

impl Manager {
    /// Creates a pod of the group, with a reservation on the instance.
    pub fn reserve(&mut self, cluster: &Name, group: &Name, instance: InstanceId, choice: Choice) {
        let mut legacy = self.roster_mut(cluster).legacies.get_mut(group).and_then(Vec::pop).unwrap_or_default();
        let sidecars = self.records.clusters[cluster].groups[group].sidecars.clone();
        let mut pod = None;
        for name in [group].into_iter().chain(&sidecars) {
            let id = ContainerId(self.records.next_serial(|serials| &mut serials.container));
            let spec = &self.records.clusters[cluster].groups[name];
            let (size, limits) = spec.template.request_and_limits();
            let container = Container {
                name: self.nonce.container_name(cluster, name, id),
                cluster: cluster.clone(),
                group: name.clone(),
                instance,
                size,
                limits: limits.map(Box::new),
                state: ContainerState::Waiting,
                since: self.now.max(legacy.not_before),
                failures: legacy.failures,
                ports: std::mem::take(&mut legacy.ports),
                leader: None,
                devices: BTreeMap::new(),
                pod: (!sidecars.is_empty()).then(|| *pod.get_or_insert(id)),
                is_tallied: spec.placement.is_tallied(),
                choice,
                task: None,
                is_preempted: false,
                usage: None,
                health: None,
                confirmed: 0,
                is_signalled: false,
            };
            self.records.containers.insert(id, container);
            self.track_container(id);
        }
    }

    /// What is left of the container's pod, the main container first. Empty if the container is gone.
    pub fn pod_of(&self, id: ContainerId) -> Vec<ContainerId> {
        match self.records.containers.get(&id).map(|container| container.pod) {
            None => Vec::new(),
            Some(None) => vec![id],
            Some(Some(main)) => {
                // They were numbered in a row.
                let from_main = self.records.containers.after(Some(ContainerId(main.0 - 1)));
                from_main.take_while(|(_, container)| container.pod == Some(main)).map(|(id, _)| *id).collect()
            }
        }
    }

    /// Only for the main container of a pod that is not leaving.
    pub fn want_of(&self, container @ Container { cluster, group, .. }: &Container) -> Want {
        let want = want_of_group(&self.records.clusters[cluster].groups, cluster, group, self.scope_of(cluster));
        if container.is_best_effort() { Want { size: container.size.clone(), ..want } } else { want }
    }

    /// Takes back a pod's reservation. Its record of failures stays, or moving would end any crash loop.
    pub fn evict(&mut self, id: ContainerId) {
        let pod = self.pod_of(id);
        let Some(main) = pod.first() else { return };
        let Container { cluster, group, failures, since, .. } = &self.records.containers[main];
        if *failures > 0 {
            let legacy = Legacy { failures: *failures, not_before: *since, ports: PortNumbers::new() };
            self.bequeath(&cluster.clone(), &group.clone(), legacy);
        }
        pod.into_iter().for_each(|member| self.remove_container(member));
    }

    /// Ends a pod that is still wanted, at once and through no fault of its own. `cause` completes "it was".
    pub fn expel(&mut self, id: ContainerId, code: &str, cause: &str) {
        let Some(container) = self.records.containers.get(&id) else { return };
        let cluster = container.cluster.clone();
        match run_of(&container.group).filter(|_| container.state.is_active()).map(Name::from) {
            Some(run) => self.conclude_run(&run, Outcome::failed(code, format!("it was {cause}"))),
            None => {
                self.end_attempt(id, Ending::Interrupted, Outcome::failed(code, format!("it was {cause}")));
                self.dismiss(id);
            }
        }
        self.note_shortfall(&cluster);
    }

    /// Ends a pod that is no longer wanted, at once.
    pub fn dismiss(&mut self, id: ContainerId) {
        for member in self.pod_of(id) {
            if self.records.containers[&member].task.is_some() {
                self.end_attempt(member, Ending::Interrupted, Outcome::cancelled());
            }
            let container = &self.records.containers[&member];
            // The end of a run must not show as a change of its cluster's size.
            let ending =
                if run_of(&container.group).is_some() { ContainerState::Dead } else { ContainerState::Stopping };
            match container.state {
                ContainerState::Waiting => self.remove_container(member),
                state if state.is_leaving() => {}
                _ => self.edit_container(member, |container| container.state = ending),
            }
        }
    }
}
