//! Carries calls to the simulated cloud and answers back, as late and as wrong as a test wants.

use std::collections::{BTreeMap, HashMap, HashSet};

use berth_host::internals::contract::{CallError, CallResult, CheckResult, Exit, ExtensionValue, Millis, amount_of};
use berth_host::internals::effect::{Action, Answer, Booted, Effect};
use berth_host::internals::engine::Report;
use berth_host::internals::sim::Cloud;

/// What becomes of one call.
#[derive(Clone, Debug, Default)]
pub struct Fate {
    /// Until it reaches the cloud. It does so even if the manager crashes meanwhile.
    pub there: Millis,
    /// Until its answer is back.
    pub back: Millis,
    /// Answered with this, and without effect.
    pub refusal: Option<CallError>,
    /// It has its effect, and the answer never comes.
    pub loses_answer: bool,
}

impl Fate {
    pub fn taking(time: Millis) -> Self {
        Self { there: time, ..Self::default() }
    }

    pub fn refused(error: CallError) -> Self {
        Self { refusal: Some(error), ..Self::default() }
    }

    /// No effect and no answer.
    pub fn hanging() -> Self {
        Self { loses_answer: true, ..Self::refused(CallError::unknown("")) }
    }
}

/// The method's name in the plugin protocol.
pub fn method(action: &Action) -> &'static str {
    match action {
        Action::Launch(_) => "launch",
        Action::AwaitInstance { .. } => "await_instance",
        Action::Terminate { .. } => "terminate",
        Action::ListInstances { .. } => "list_instances",
        Action::Place { .. } => "place",
        Action::AwaitReady { .. } => "await_ready",
        Action::CheckLiveness { .. } => "check_liveness",
        Action::Signal { .. } => "signal",
        Action::Unplace { .. } => "unplace",
        Action::Inspect { .. } => "list_containers",
    }
}

fn only_looks(action: &Action) -> bool {
    matches!(action, Action::ListInstances { .. } | Action::Inspect { .. } | Action::CheckLiveness { .. })
}

/// The instance that must answer the call, unless the cloud does.
fn addressee(action: &Action) -> Option<&String> {
    match action {
        Action::Place { instance, .. }
        | Action::AwaitReady { instance, .. }
        | Action::CheckLiveness { instance, .. }
        | Action::Signal { instance, .. }
        | Action::Unplace { instance, .. }
        | Action::Inspect { instance, .. } => Some(&instance.id),
        _ => None,
    }
}

/// Leaves the action as that pool's provider or runtime gets it. `None` for the pool `default`.
pub fn take_pool(action: &mut Action) -> Option<String> {
    let id = match action {
        Action::Launch(request) => {
            let ExtensionValue::Text(pool) = request.extensions.pop()?.value else { return None };
            return Some(pool);
        }
        Action::AwaitInstance { id } | Action::Terminate { id } | Action::ListInstances { owner: id } => id,
        Action::Place { instance, .. }
        | Action::AwaitReady { instance, .. }
        | Action::CheckLiveness { instance, .. }
        | Action::Signal { instance, .. }
        | Action::Unplace { instance, .. }
        | Action::Inspect { instance, .. } => &mut instance.id,
    };
    let (pool, own) = id.split_once(':').map(|(pool, own)| (pool.to_owned(), own.to_owned()))?;
    *id = own;
    Some(pool)
}

enum Message {
    Call(Box<(Effect, Fate)>),
    Answer(Report),
}

#[derive(Default)]
pub struct Network {
    /// The clouds of the pools other than `default`.
    pub pools: BTreeMap<String, Cloud>,
    /// By when they arrive, and then in the order they were sent.
    in_transit: BTreeMap<(Millis, u64), Message>,
    sent: u64,
    /// How often a call that does more than look has been sent, or has arrived.
    pub deeds: u64,
    /// By instance: when a listing of its containers was last sent that is bound to fail.
    pub failed_inspections: HashMap<String, Millis>,

    /// Instances that the cloud lists, and that answer nothing.
    pub frozen: HashSet<String>,
    /// The instances on which, and the clusters of which, every new container exits with 1 at once.
    pub broken: HashSet<String>,
    /// Instances on which a container has been ended, or its start has gone wrong.
    pub mishaps: HashSet<String>,
    /// By container: what its liveness checks come to. Those of any other pass.
    pub unwell: HashMap<String, CheckResult>,
    /// Every container that the cloud has ever started, with its instance and its request.
    pub started: HashMap<String, (String, berth_host::internals::contract::ContainerRequest)>,
}

impl Network {
    pub fn send(&mut self, now: Millis, effect: Effect, mut fate: Fate) {
        if addressee(&effect.action).is_some_and(|instance| self.frozen.contains(instance)) {
            fate = Fate::hanging();
        }
        self.deeds += u64::from(!only_looks(&effect.action));
        let fails = fate.refusal.is_some() || fate.loses_answer || fate.there + fate.back >= effect.call.timeout;
        match &effect.action {
            Action::Inspect { instance, .. } if fails => _ = self.failed_inspections.insert(instance.id.clone(), now),
            Action::Place { instance, .. }
            | Action::AwaitReady { instance, .. }
            | Action::CheckLiveness { instance, .. }
                if fails =>
            {
                self.mishaps.insert(instance.id.clone());
            }
            _ => {}
        }
        self.schedule(now + fate.there, Message::Call(Box::new((effect, fate))));
    }

    pub fn push(&mut self, at: Millis, report: Report) {
        self.schedule(at, Message::Answer(report));
    }

    pub fn next_arrival(&self) -> Option<Millis> {
        self.in_transit.first_key_value().map(|((at, _), _)| *at)
    }

    /// Lets everything arrive that is due, and returns what is for the manager.
    pub fn deliver(&mut self, now: Millis, cloud: &mut Cloud) -> Vec<Report> {
        let mut reports = Vec::new();
        while let Some(entry) = self.in_transit.first_entry().filter(|entry| entry.key().0 <= now) {
            let (mut effect, fate) = match entry.remove() {
                Message::Call(call) => *call,
                Message::Answer(report) => {
                    reports.push(report);
                    continue;
                }
            };
            let (sent, pool) = (effect.clone(), take_pool(&mut effect.action));
            let mut pools = std::mem::take(&mut self.pools);
            let cloud = pool.as_ref().map_or(&mut *cloud, |pool| pools.get_mut(pool).unwrap());
            if let (Action::AwaitInstance { id }, None) = (&effect.action, &fate.refusal)
                && let Some(ready_at) = cloud.find(id).ok().map(|instance| instance.ready_at).filter(|at| *at > now)
            {
                self.schedule(ready_at, Message::Call(Box::new((sent, fate))));
                self.pools = pools;
                continue;
            }
            let doomed = match &effect.action {
                Action::Place { instance, container }
                    if [&instance.id, &container.cluster].iter().any(|name| self.broken.contains(*name))
                        && !self.started.contains_key(&container.id) =>
                {
                    Some((instance.id.clone(), container.id.clone()))
                }
                _ => None,
            };
            let mut result = fate.refusal.map_or_else(|| self.perform(now, cloud, effect.action), Err);
            match (&pool, &mut result) {
                (Some(pool), Ok(Answer::Launched(ids))) => ids.iter_mut().for_each(|id| *id = format!("{pool}:{id}")),
                (Some(pool), Ok(Answer::Listed(all))) => {
                    all.iter_mut().for_each(|one| one.id = format!("{pool}:{}", one.id))
                }
                _ => {}
            }
            if let Some((instance, container_id)) = doomed.filter(|_| result.is_ok()) {
                cloud.exit(&instance, &container_id, 1);
                self.mishaps.insert(instance);
                let exit = Exit { code: Some(1), log_tail: "no space left".to_owned(), extensions: Vec::new() };
                self.push(now + fate.back + 100, Report::Exit { container_id, exit });
            }
            self.pools = pools;
            if !fate.loses_answer {
                self.push(now + fate.back, Report::Outcome { call: effect.call.id, result });
            }
        }
        reports
    }

    fn perform(&mut self, now: Millis, cloud: &mut Cloud, action: Action) -> CallResult<Answer> {
        self.deeds += u64::from(!only_looks(&action));
        Ok(match action {
            Action::Launch(request) => Answer::Launched(cloud.launch(now, &request)?),
            Action::AwaitInstance { id } => {
                Answer::Booted(Booted { measured: cloud.measure(&id)?, address: format!("{id}.example") })
            }
            Action::Terminate { id } => cloud.terminate(now, &id).map(|()| Answer::Done)?,
            Action::ListInstances { owner } => Answer::Listed(cloud.list_instances(now, &owner)?),
            Action::Place { instance, container } => {
                assert!(cloud.find(&instance.id)?.ready_at <= now, "{} got a container while booting", instance.id);
                cloud.place(&instance.id, &container.id)?;
                let placed = (instance.id, *container);
                let first = self.started.entry(placed.1.id.clone()).or_insert_with(|| placed.clone());
                assert_eq!(*first, placed, "a repeated place differs from the first");
                Answer::Done
            }
            Action::AwaitReady { .. } | Action::Signal { .. } => Answer::Done,
            Action::CheckLiveness { container_id, .. } => {
                Answer::Checked(self.unwell.get(&container_id).cloned().unwrap_or(CheckResult::Passed))
            }
            Action::Unplace { instance, container_id } => {
                cloud.find(&instance.id)?;
                cloud.unplace(now, &instance.id, &container_id);
                Answer::Done
            }
            Action::Inspect { instance, .. } => {
                cloud.find(&instance.id)?;
                Answer::Inspected(cloud.list_containers(&instance.id))
            }
        })
    }

    /// How much of a resource the containers on an instance hold, exited ones included.
    pub fn held(&self, cloud: &Cloud, instance: &str, resource: &str) -> u64 {
        let sizes = cloud.list_containers(instance).into_iter().filter_map(|container| self.started.get(&container.id));
        sizes.filter_map(|(_, request)| amount_of(&request.resources, resource)).sum()
    }

    fn schedule(&mut self, at: Millis, message: Message) {
        self.sent += 1;
        self.in_transit.insert((at, self.sent), message);
    }
}
