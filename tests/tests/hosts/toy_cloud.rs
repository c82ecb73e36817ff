//! Answers the native host's calls while a script is being made, and goes wrong when it is told to.

use std::collections::BTreeMap;

use berth_host::internals::contract::{
    Amount, CallError, CallResult, CheckResult, ErrorKind, Exit, ListedContainer, ListedInstance,
};
use berth_host::internals::effect::{Action, Answer, Booted, Effect};
use berth_host::internals::engine::Report;

use crate::wire::Wire;

#[derive(Default)]
pub struct ToyCloud {
    ids_by_token: BTreeMap<String, Vec<String>>,
    instances: BTreeMap<String, Instance>,
    /// How many liveness checks it has answered. It gives each result in turn.
    checks: usize,
    /// Each is used up by the next call of that name. `None` is silence.
    faults: Vec<(&'static str, Option<ErrorKind>)>,
}

#[derive(Default)]
struct Instance {
    token: String,
    containers: BTreeMap<String, Option<Exit>>,
}

impl ToyCloud {
    pub fn fail_next(&mut self, call: &'static str, kind: ErrorKind) {
        self.faults.push((call, Some(kind)));
    }

    pub fn ignore_next(&mut self, call: &'static str) {
        self.faults.push((call, None));
    }

    pub fn has_faults_left(&self) -> bool {
        !self.faults.is_empty()
    }

    /// Ends a running container, and gives the report that a runtime could push.
    pub fn end_container(&mut self, id_prefix: &str, exit: Exit) -> Report {
        let mut containers = self.instances.values_mut().flat_map(|instance| &mut instance.containers);
        let (id, end) = containers.find(|(id, end)| id.starts_with(id_prefix) && end.is_none()).unwrap();
        *end = Some(exit.clone());
        Report::Exit { container_id: id.clone(), exit }
    }

    pub fn lose_busiest_instance(&mut self) {
        let id = self.instances.iter().max_by_key(|(_, instance)| instance.containers.len()).unwrap().0.clone();
        self.instances.remove(&id);
    }

    pub fn perform(&mut self, effect: Effect) -> Option<Report> {
        let name = effect.wire()[0].take();
        let result = match self.faults.iter().position(|(call, _)| name == *call) {
            Some(index) => Err(match self.faults.remove(index).1? {
                ErrorKind::Throttled => CallError::throttled("slow down", 1500),
                kind => CallError::new(kind, "the cloud said “no” 🌩"),
            }),
            None => self.answer(effect.action),
        };
        Some(Report::Outcome { call: effect.call.id, result })
    }

    fn answer(&mut self, action: Action) -> CallResult<Answer> {
        match action {
            Action::Launch(request) => return Ok(Answer::Launched(self.launch(request.token, request.count))),
            Action::AwaitInstance { id } => {
                // One fewer than the offerings promise.
                let measured = vec![Amount { name: "cpus".into(), value: 15_000 }];
                return self
                    .find(&id)
                    .map(|_| Answer::Booted(Booted { address: format!("{id}.toy.invalid"), measured }));
            }
            Action::ListInstances { .. } => {
                let listing = self.instances.iter().map(|(id, instance)| ListedInstance {
                    id: id.clone(),
                    token: instance.token.clone(),
                    extensions: Vec::new(),
                    unreachable: None,
                });
                return Ok(Answer::Listed(listing.collect()));
            }
            Action::Inspect { instance, .. } => {
                let containers = self.find(&instance.id)?.containers.clone().into_iter();
                let listing = containers.map(|(id, exit)| ListedContainer { id, exit, extensions: Vec::new() });
                return Ok(Answer::Inspected(listing.collect()));
            }
            Action::Terminate { id } => _ = self.instances.remove(&id),
            Action::Place { instance, container } => {
                self.find(&instance.id)?.containers.entry(container.id).or_default();
            }
            Action::AwaitReady { instance, .. } | Action::Signal { instance, .. } => _ = self.find(&instance.id)?,
            Action::CheckLiveness { .. } => {
                self.checks += 1;
                let results =
                    [CheckResult::Passed, CheckResult::Silent("no route".into()), CheckResult::Failed("no".into())];
                return Ok(Answer::Checked(results[self.checks % results.len()].clone()));
            }
            Action::Unplace { instance, container_id } => _ = self.find(&instance.id)?.containers.remove(&container_id),
        }
        Ok(Answer::Done)
    }

    fn launch(&mut self, token: String, count: u32) -> Vec<String> {
        let launch = self.ids_by_token.len();
        let ids = self.ids_by_token.entry(token.clone()).or_insert_with(|| {
            let ids = Vec::from_iter((0..count).map(|index| format!("toy-{launch}-{index}")));
            let fresh = |id: &String| (id.clone(), Instance { token: token.clone(), ..Instance::default() });
            self.instances.extend(ids.iter().map(fresh));
            ids
        });
        ids.clone()
    }

    fn find(&mut self, id: &str) -> CallResult<&mut Instance> {
        self.instances.get_mut(id).ok_or_else(|| CallError::new(ErrorKind::NotFound, format!("{id} is gone")))
    }
}
