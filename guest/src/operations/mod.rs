//! Turns tasks into calls, and results into what follows from them.

mod table;

pub use table::{Attempt, Operations, Task};

use crate::config::describe_duration;
use crate::containers::ANSWER_SLACK;
use crate::contract::{Amount, CallError, CheckResult, ErrorKind, InstanceRef, ListedContainer, ListedInstance};
use crate::ids::InstanceId;
use crate::manager::Manager;
use crate::outbox::{Outbox, Output, Request};
use crate::work::{Budget, Work};

/// Messages end up in records, reasons and events, so their size is bounded.
pub const LONGEST_MESSAGE: usize = 2000;

/// What a call that succeeded brought back.
pub enum Answer {
    Launched(Vec<String>),
    Booted(String, Vec<Amount>),
    Listed(Vec<ListedInstance>),
    Inspected(Vec<ListedContainer>),
    Checked(CheckResult),
    Done,
}

impl Manager {
    pub fn issue_calls(&mut self, budget: &mut Budget, outbox: Outbox) {
        while budget.remains()
            && let Some(task) = self.operations.pop_due(self.now)
        {
            budget.spend(1);
            let Some(request) = self.request_for(&task) else {
                self.operations.finish(&task);
                continue;
            };
            let timeout = match request {
                Request::AwaitInstance(_) => self.config.boot_timeout,
                Request::CheckLiveness(.., timeout) => timeout + ANSWER_SLACK,
                _ => self.config.call_timeout,
            };
            outbox(Output::Call(self.operations.begin(task, self.now, timeout), &request));
        }
    }

    /// `None` when the task is no longer needed.
    fn request_for(&mut self, task: &Task) -> Option<Request> {
        let owner = || self.config.owner.clone();
        Some(match task {
            Task::Launch(id) => Request::Launch(self.launch_request(*id)?),
            Task::AwaitInstance(id) => Request::AwaitInstance(self.records.instances[id].provider_id.clone()?),
            Task::Terminate(id) => Request::Terminate(self.records.instances[id].provider_id.clone()?),
            Task::ListInstances => Request::ListInstances { owner: owner() },
            Task::Inspect(id) => Request::Inspect { instance: self.instance_ref(*id)?, owner: owner() },
            Task::RemoveStray(id, name) => Request::Unplace(self.instance_ref(*id)?, name.to_string()),
            Task::Place(id) => self.place_request(*id)?,
            Task::AwaitReady(id) => self.probe_request(*id)?,
            Task::CheckLiveness(id) => self.liveness_request(*id)?,
            Task::Signal(id) | Task::AwaitDrained(id) => self.drain_request(*id)?,
            Task::Unplace(id) => {
                let container = &self.records.containers[id];
                Request::Unplace(self.instance_ref(container.instance)?, container.name.clone())
            }
        })
    }

    /// `None` unless the instance is ready.
    pub fn instance_ref(&self, id: InstanceId) -> Option<InstanceRef> {
        let instance = self.records.instances.get(&id).filter(|instance| instance.is_ready())?;
        Some(InstanceRef { id: instance.provider_id.clone()?, address: instance.address.as_deref()?.to_owned() })
    }

    pub fn succeed(&mut self, call: u64, answer: Answer) {
        let Some(attempt) = self.operations.attempt(call).cloned() else { return };
        if let Task::Place(id) | Task::Unplace(id) = &attempt.task {
            let instance = self.records.containers[id].instance;
            self.set_responsive(instance, true);
            self.note_answer(instance);
        }
        match (&attempt.task, answer) {
            (Task::Launch(id), Answer::Launched(ids)) => self.launched(*id, ids),
            (Task::AwaitInstance(id), Answer::Booted(address, measured)) => self.booted(*id, address, &measured),
            (Task::Terminate(id), Answer::Done) => self.terminated(*id),
            (Task::ListInstances, Answer::Listed(instances)) => self.listed(&attempt, instances),
            (Task::Place(id), Answer::Done) => self.placed(*id),
            (Task::AwaitReady(id), Answer::Done) => self.became_ready(*id),
            (Task::CheckLiveness(id), Answer::Checked(result)) => self.checked(*id, &attempt, Some(result)),
            (Task::Signal(id), Answer::Done) => self.signalled(*id),
            (Task::AwaitDrained(id), Answer::Done) => self.dismiss(*id),
            (Task::Unplace(id), Answer::Done) => self.remove_container(*id),
            (Task::RemoveStray(id, name), Answer::Done) => self.stray_removed(*id, name),
            (Task::Inspect(id), Answer::Inspected(containers)) => self.inspected(*id, &attempt, containers),
            (task, _) => {
                let message = format!("the host answered {} with the result of another method", task.method());
                return self.fail(call, unknown_outcome(message));
            }
        }
        self.operations.finish(&attempt.task);
    }

    pub fn expire_calls(&mut self) {
        while let Some(call) = self.operations.pop_timed_out(self.now) {
            let Some(attempt) = self.operations.attempt(call) else { continue };
            let message = match attempt.task {
                Task::AwaitInstance(_) => "it has not booted yet".to_owned(),
                Task::AwaitReady(_) => "its readiness check has not passed yet".to_owned(),
                Task::AwaitDrained(_) => "it is still at work".to_owned(),
                _ => format!("no reply within call_timeout = {}", describe_duration(self.config.call_timeout)),
            };
            self.fail(call, unknown_outcome(message));
        }
    }

    /// Every failure is retried, unless what follows from it ends the task.
    pub fn fail(&mut self, call: u64, mut error: CallError) {
        let Some(attempt) = self.operations.attempt(call).cloned() else { return };
        error.message.truncate(error.message.floor_char_boundary(LONGEST_MESSAGE));
        self.operations.retry(&attempt, &error, self.now);

        let CallError { kind, message, .. } = error;
        if let (Task::Place(id) | Task::Unplace(id), ErrorKind::Unknown) = (&attempt.task, kind) {
            self.change_unanswered(*id);
        }
        match (attempt.task.clone(), kind) {
            (Task::Launch(id), _) => self.launch_failed(id, kind, message),
            (Task::ListInstances, _) => self.listing_failed(message),
            (Task::Terminate(id), ErrorKind::NotFound) => self.terminated(id),
            (Task::AwaitInstance(id) | Task::Inspect(id) | Task::RemoveStray(id, _), ErrorKind::NotFound) => {
                self.lose_instance(id, &message);
            }
            (
                Task::Place(id) | Task::AwaitReady(id) | Task::Signal(id) | Task::AwaitDrained(id) | Task::Unplace(id),
                ErrorKind::NotFound,
            ) => {
                self.lose_instance(self.records.containers[&id].instance, &message);
            }
            (Task::AwaitInstance(id), ErrorKind::Fatal) => self.boot_refused(id, &message),
            (Task::Place(id) | Task::AwaitReady(id), ErrorKind::Fatal) => self.start_refused(id, &message),
            (Task::Signal(id) | Task::AwaitDrained(id), ErrorKind::Fatal) => self.cut_drain_short(id, &message),
            (Task::CheckLiveness(id), _) => {
                // Its period sets the pace.
                self.operations.finish(&attempt.task);
                self.checked(id, &attempt, None);
            }
            // An unplace may be waiting for this call to end.
            (Task::Place(id), _) => self.agenda.push(Work::Container(id)),
            (Task::Inspect(id), _) => self.inspect_failed(id, &attempt, kind, message),
            // Giving up on an unplace or a terminate would forget something that runs, so even `fatal` is retried.
            _ => {}
        }
    }
}

fn unknown_outcome(message: String) -> CallError {
    CallError { kind: ErrorKind::Unknown, message, retry_after: 0 }
}
