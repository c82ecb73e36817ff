//! Lets a container hand over its work before it is unplaced: a signal, then a probe, for up to a grace period.

use super::ContainerState;
use crate::config::describe_duration;
use crate::ids::ContainerId;
use crate::manager::Manager;
use crate::operations::Task;
use crate::outbox::Request;
use crate::work::Work;

impl Manager {
    /// Ends a pod that is no longer wanted, gracefully if it runs and its template says how.
    pub fn retire(&mut self, id: ContainerId) {
        let pod = self.pod_of(id);
        let Some(main) = pod.first().map(|main| &self.records.containers[main]) else { return };
        let are_all = |state| pod.iter().all(|member| self.records.containers[member].state == state);
        if are_all(ContainerState::Running) && self.template_of(main).drain.is_some() {
            pod.into_iter()
                .for_each(|id| self.edit_container(id, |container| container.state = ContainerState::Draining));
        } else if main.state != ContainerState::Draining {
            self.dismiss(id);
        }
    }

    /// For a pod whose instance is about to be taken. Without a drain step, it runs until its replacement does.
    pub fn hand_over(&mut self, id: ContainerId) {
        let pod = self.pod_of(id);
        if pod.iter().all(|member| self.records.containers[member].state == ContainerState::Running) {
            pod.into_iter()
                .for_each(|id| self.edit_container(id, |container| container.state = ContainerState::Draining));
        } else {
            self.retire(id);
        }
    }

    /// Like `retire`, for a pod that is still wanted. Its room can be reserved at once. `cause` completes "it was".
    pub fn preempt(&mut self, id: ContainerId, cause: &str) {
        let Some(container) = self.records.containers.get(&id).filter(|container| !container.state.is_leaving()) else {
            return;
        };
        if self.template_of(container).drain.is_none() {
            return self.expel(id, "preempted", cause);
        }
        self.note_shortfall(&container.cluster.clone());
        self.retire(id);
        for member in self.pod_of(id) {
            self.edit_container(member, |container| container.is_preempted = true);
        }
    }

    pub(super) fn tend_draining(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        if container.pod.is_some_and(|main| main != id) {
            return;
        }
        let Some(drain) = &self.template_of(container).drain else {
            // Otherwise its cluster ends it, as a surplus.
            if container.is_preempted || !self.records.instances[&container.instance].is_interrupted() {
                self.dismiss(id);
            }
            return;
        };
        let deadline = self.deadline(container.since, drain.grace);
        if self.now >= deadline {
            let cause = format!("its grace of {} is over", describe_duration(drain.grace));
            return self.cut_drain_short(id, &cause);
        }
        self.operations
            .ensure(if container.is_signalled { Task::AwaitDrained(id) } else { Task::Signal(id) }, self.now);
        self.agenda.push_at(Work::Container(id), deadline);
    }

    pub fn cut_drain_short(&mut self, id: ContainerId, cause: &str) {
        let container = &self.records.containers[&id];
        if container.state == ContainerState::Draining {
            let message =
                format!("container {} is stopped before it has handed over its work: {cause}", container.name);
            self.log_event("drain-cut-short", Some(&container.cluster.clone()), message);
            self.dismiss(id);
        }
    }

    pub fn signalled(&mut self, id: ContainerId) {
        self.records.containers.edit_unstored(&id).is_signalled = true;
        self.agenda.push(Work::Container(id));
    }

    /// The call for the step that the drain has come to.
    pub fn drain_request(&self, id: ContainerId) -> Option<Request> {
        let container =
            Some(&self.records.containers[&id]).filter(|container| container.state == ContainerState::Draining)?;
        let drain = self.template_of(container).drain.as_ref()?;
        if container.is_signalled {
            return self.await_probe(container, &drain.until);
        }
        Some(Request::Signal(self.instance_ref(container.instance)?, container.name.clone(), drain.signal.clone()))
    }
}
