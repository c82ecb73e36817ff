//! Carries calls to the fake cloud and answers back, as late and as wrong as a test wants.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use berth_guest::wit::{CallError, CheckResult, ContainerRequest, Exit};
use berth_guest::{Answer, Request};

use super::{Cloud, Fate, Millis};

/// The method's name in the plugin protocol.
pub fn method(request: &Request) -> &'static str {
    match request {
        Request::Launch(_) => "launch",
        Request::AwaitInstance(_) => "await_instance",
        Request::Terminate(_) => "terminate",
        Request::ListInstances { .. } => "list_instances",
        Request::Place(..) => "place",
        Request::AwaitReady(..) => "await_ready",
        Request::CheckLiveness(..) => "check_liveness",
        Request::Signal(..) => "signal",
        Request::Unplace(..) => "unplace",
        Request::Inspect { .. } => "list_containers",
    }
}

/// The instance that must answer the call, unless the cloud does.
fn addressee(request: &Request) -> Option<&String> {
    match request {
        Request::Place(instance, _)
        | Request::AwaitReady(instance, ..)
        | Request::CheckLiveness(instance, ..)
        | Request::Signal(instance, ..)
        | Request::Unplace(instance, _)
        | Request::Inspect { instance, .. } => Some(&instance.id),
        _ => None,
    }
}

/// News for the manager.
pub enum Report {
    Outcome(u64, Result<Answer, CallError>),
    Exit(String, Exit),
}

enum Message {
    Call(u64, Rc<Request>, Fate),
    Report(Report),
}

#[derive(Default)]
pub struct Network {
    /// By when they arrive, and then in the order they were sent.
    in_transit: BTreeMap<(Millis, u64), Message>,
    sent: u64,
    /// Instances that listings flag as out of reach.
    pub unreachable: HashSet<String>,
    /// Instances that the cloud lists, and that answer nothing.
    pub frozen: HashSet<String>,
    /// The instances on which, and the clusters of which, every new container exits with 1 at once.
    pub broken: HashSet<String>,
    /// By container: what its liveness checks come to. Those of any other pass.
    pub unwell: HashMap<String, CheckResult>,
    /// Every container that the cloud has ever started, with its instance and its request.
    pub started: HashMap<String, (String, ContainerRequest)>,
}

impl Network {
    pub fn send(&mut self, now: Millis, call: u64, request: Rc<Request>, mut fate: Fate) {
        if addressee(&request).is_some_and(|instance| self.frozen.contains(instance)) {
            fate = Fate::hanging();
        }
        self.schedule(now + fate.there, Message::Call(call, request, fate));
    }

    pub fn push(&mut self, at: Millis, report: Report) {
        self.schedule(at, Message::Report(report));
    }

    pub fn next_arrival(&self) -> Option<Millis> {
        self.in_transit.first_key_value().map(|((at, _), _)| *at)
    }

    /// Lets everything arrive that is due, and returns what is for the manager.
    pub fn deliver(&mut self, now: Millis, cloud: &mut Cloud) -> Vec<Report> {
        let mut reports = Vec::new();
        while let Some(entry) = self.in_transit.first_entry().filter(|entry| entry.key().0 <= now) {
            match entry.remove() {
                Message::Call(call, request, fate) => self.arrive(now, cloud, call, request, fate),
                Message::Report(report) => reports.push(report),
            }
        }
        reports
    }

    fn arrive(&mut self, now: Millis, cloud: &mut Cloud, call: u64, request: Rc<Request>, fate: Fate) {
        if let (Request::AwaitInstance(id), None) = (&*request, &fate.refusal)
            && let Some(ready_at) = cloud.find(id).ok().map(|instance| instance.ready_at).filter(|at| *at > now)
        {
            return self.schedule(ready_at, Message::Call(call, request, fate));
        }
        let answered_at = now + fate.back;
        let result = fate.refusal.map_or_else(|| self.perform(now, answered_at, cloud, &request), Err);
        if !fate.loses_answer {
            self.push(answered_at, Report::Outcome(call, result));
        }
    }

    fn perform(
        &mut self,
        now: Millis,
        answered_at: Millis,
        cloud: &mut Cloud,
        request: &Request,
    ) -> Result<Answer, CallError> {
        Ok(match request {
            Request::Launch(request) => Answer::Launched(cloud.launch(now, request)?),
            Request::AwaitInstance(id) => Answer::Booted(format!("{id}.example"), cloud.measure(id)?),
            Request::Terminate(id) => {
                cloud.lose(now, id);
                Answer::Done
            }
            Request::ListInstances { owner } => {
                let mut listing = cloud.list_instances(now, owner);
                for instance in listing.iter_mut().filter(|instance| self.unreachable.contains(&instance.id)) {
                    instance.unreachable = Some("no route".to_owned());
                }
                Answer::Listed(listing)
            }
            Request::Place(instance, container) => {
                cloud.place(now, &instance.id, container)?;
                self.start(answered_at, cloud, &instance.id, container);
                Answer::Done
            }
            Request::AwaitReady(..) | Request::Signal(..) => Answer::Done,
            Request::CheckLiveness(_, container, ..) => {
                Answer::Checked(self.unwell.get(container).cloned().unwrap_or(CheckResult::Passed))
            }
            Request::Unplace(instance, container) => {
                cloud.unplace(&instance.id, container)?;
                Answer::Done
            }
            Request::Inspect { instance, .. } => {
                cloud.find(&instance.id)?;
                Answer::Inspected(cloud.list_containers(&instance.id))
            }
        })
    }

    fn start(&mut self, answered_at: Millis, cloud: &mut Cloud, instance: &str, container: &ContainerRequest) {
        let placed = (instance.to_owned(), container.clone());
        if let Some(first) = self.started.get(&container.id) {
            return assert_eq!(*first, placed, "a repeated place differs from the first");
        }
        self.started.insert(container.id.clone(), placed);
        if self.broken.contains(instance) || self.broken.contains(&container.cluster) {
            cloud.exit(instance, &container.id, 1);
            let exit = Exit { code: Some(1), log_tail: "no space left".to_owned(), extensions: Vec::new() };
            self.push(answered_at + 100, Report::Exit(container.id.clone(), exit));
        }
    }

    fn schedule(&mut self, at: Millis, message: Message) {
        self.sent += 1;
        self.in_transit.insert((at, self.sent), message);
    }
}
