//! The real component behind the real commit gate, with a simulated cloud, on a virtual clock.

mod disk;
mod elastic;
mod network;
mod scheduling;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use berth_host::Unanswered;
use berth_host::internals::config::ConfigFile;
use berth_host::internals::contract::{
    ClusterSpec, ClusterStatus, Config, ContainerStatus, Event, Exit, InstanceStatus, Millis, Refusal,
};
use berth_host::internals::effect::{Action, Effect};
use berth_host::internals::engine::{
    EMBEDDED_COMPONENT, Input, Kernel, Limits, Program, Report, Request, Session, Trap,
};
use berth_host::internals::sim::Cloud;
use berth_host::internals::units::Size;
pub use disk::{Disk, DiskMode};
pub use elastic::{load, run_spec, workload};
pub use network::{Fate, Network, method, take_pool};
pub use scheduling::{assignment, framework, job_spec, transaction};
use serde_json::{Value, json};

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const OWNER: &str = "us";

static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| Program::compile(EMBEDDED_COMPONENT, Limits::default(), Some(&crate::cache_dir())).unwrap());

/// The component's settings, from the text of a configuration file. By default instances have 60 GiB.
pub fn config(text: &str) -> Config {
    let file = ConfigFile::parse(&format!("data_dir = '.'\nprovider.kind = 'sim'\n{text}")).unwrap();
    file.resolve(Size(0)).unwrap().for_component(OWNER.to_owned())
}

/// A spec, from the body of a PUT. By default containers have 30 GiB.
pub fn spec(name: &str, body: Value) -> ClusterSpec {
    let spec: berth_host::ClusterSpec = serde_json::from_value(body).unwrap();
    spec.into_contract(name, Size(30 << 10)).unwrap()
}

pub fn workers(count: u32) -> Value {
    json!({"groups": [{"name": "worker", "count": count}]})
}

pub fn sized(count: u32, memory: &str) -> Value {
    json!({"groups": [{"name": "worker", "count": count, "resources": {"memory": memory}}]})
}

/// A tenant's cluster of `count` containers of this size, which starts with `min_count` of them.
pub fn owned(tenant: &str, count: u32, min_count: u32, resources: Value) -> Value {
    json!({"tenant": tenant, "groups": [{"name": "worker", "count": count, "min_count": min_count, "resources": resources}]})
}

pub type Chance = Box<dyn FnMut(&Action) -> Fate>;

pub struct World {
    pub now: Millis,
    pub cloud: Cloud,
    pub network: Network,
    pub disk: Disk,
    /// For the next start.
    pub config: Config,
    pub program: Program,
    /// By method. A call of any other goes through at once.
    pub fates: HashMap<&'static str, Fate>,
    /// Overrides `fates`.
    pub chance: Option<Chance>,
    /// Every call that the commit gate has released.
    pub calls: Vec<(Millis, Effect)>,
    pub events: Vec<Event>,
    kernel: Option<Kernel>,
    deadline: Millis,
    /// Since the clock last moved.
    ticks: u32,
    nonces: Arc<AtomicU64>,
}

impl Default for World {
    fn default() -> Self {
        Self::new("")
    }
}

impl World {
    pub fn new(config_text: &str) -> Self {
        let mut world = Self {
            now: 1_000_000 * SECOND,
            cloud: Cloud::new("vm", Default::default()),
            network: Network::default(),
            disk: Disk::default(),
            config: config(config_text),
            program: PROGRAM.clone(),
            fates: HashMap::new(),
            chance: None,
            calls: Vec::new(),
            events: Vec::new(),
            kernel: None,
            deadline: 0,
            ticks: 0,
            nonces: Arc::default(),
        };
        world.restart();
        world
    }

    /// Everything but the disk is lost. Calls that are on their way still reach the cloud.
    pub fn crash(&mut self) {
        self.kernel = None;
    }

    pub fn restart(&mut self) {
        self.try_restart().unwrap();
    }

    pub fn try_restart(&mut self) -> anyhow::Result<()> {
        self.crash();
        let (nonces, disk) = (self.nonces.clone(), Box::new(self.disk.clone()));
        let next_nonce = Box::new(move || nonces.fetch_add(1, Ordering::Relaxed));
        self.kernel = Some(Kernel::start(self.program.clone(), self.config.clone(), disk, next_nonce, self.now)?);
        self.deadline = self.now;
        Ok(())
    }

    /// As SIGSTOP does. When the manager goes on, it sees its clock before the answers that have piled up.
    pub fn suspend(&mut self, time: Millis) {
        let (end, mut reports) = (self.now + time, Vec::new());
        while let Some(at) = self.network.next_arrival().filter(|at| *at <= end) {
            self.now = self.now.max(at);
            reports.extend(self.network.deliver(self.now, &mut self.cloud));
        }
        self.now = end;
        self.step(Vec::new());
        reports.into_iter().for_each(|report| self.network.push(end, report));
    }

    /// Rises with each start, each commit, and each call that does more than look.
    pub fn changes(&self) -> u64 {
        self.starts() + self.disk.commits() + self.network.deeds
    }

    /// A failed commit starts the component again too.
    pub fn starts(&self) -> u64 {
        self.nonces.load(Ordering::Relaxed)
    }

    pub fn is_up(&self) -> bool {
        self.kernel.is_some()
    }

    /// Runs one batch at the present time: these requests, and whatever answers have arrived.
    pub fn step(&mut self, requests: Vec<Request>) {
        let reports = self.network.deliver(self.now, &mut self.cloud);
        let Some(kernel) = &mut self.kernel else { return };
        let inputs = reports.into_iter().map(Input::Report).chain(requests.into_iter().map(Input::Request));
        let step = kernel.step(self.now, inputs);
        self.deadline = step.deadline;
        self.events.extend(step.events);
        step.replies.into_iter().for_each(|reply| reply.send());
        for effect in step.effects {
            let fate = match &mut self.chance {
                Some(chance) => chance(&effect.action),
                None => self.fates.get(method(&effect.action)).cloned().unwrap_or_default(),
            };
            self.calls.push((self.now, effect.clone()));
            self.network.send(self.now, effect, fate);
        }
    }

    /// Jumps to the next moment at which something happens, and steps. Stops short, with false, at `limit`.
    pub fn tick(&mut self, limit: Millis) -> bool {
        let deadline = self.is_up().then_some(self.deadline);
        let next = deadline.into_iter().chain(self.network.next_arrival()).min().filter(|next| *next <= limit);
        self.ticks = if next.is_some_and(|next| next <= self.now) { self.ticks + 1 } else { 0 };
        assert!(self.ticks < 2000, "the manager never comes to rest: {:#?}", (self.clusters(), self.instances()));
        self.now = self.now.max(next.unwrap_or(limit));
        next.map(|_| self.step(Vec::new())).is_some()
    }

    pub fn run_for(&mut self, time: Millis) {
        let limit = self.now + time;
        while self.tick(limit) {}
    }

    /// Returns how long it took.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut condition: impl FnMut(&mut Self) -> bool) -> Millis {
        let began = self.now;
        while !condition(self) {
            assert!(self.tick(began + 60 * MINUTE), "no {what} within an hour: {:#?}", self.clusters());
        }
        self.now - began
    }

    /// Returns how long it took.
    #[track_caller]
    pub fn wait(&mut self, name: &str, state: &str) -> Millis {
        self.run_until(&format!("{state} cluster {name}"), |world| world.cluster(name).state == state)
    }

    pub fn write<T: Send + 'static>(
        &mut self,
        command: impl Fn(&mut Session) -> Result<T, Trap> + Send + 'static,
    ) -> Result<T, Unanswered> {
        let (request, mut ticket) = Request::write(command);
        self.step(vec![request]);
        ticket.try_recv().expect("every request gets a reply within its step")
    }

    pub fn apply(&mut self, name: &str, body: Value, replace: bool) -> Result<(), Refusal> {
        let spec = spec(name, body);
        self.write(move |session| session.apply(&spec, replace)).unwrap()
    }

    #[track_caller]
    pub fn put(&mut self, name: &str, body: Value) {
        self.apply(name, body, false).unwrap();
    }

    /// Asks for `count` containers of 30 GiB.
    #[track_caller]
    pub fn up(&mut self, name: &str, count: u32) {
        self.put(name, workers(count));
    }

    #[track_caller]
    pub fn up_and_running(&mut self, name: &str, count: u32) {
        self.up(name, count);
        self.wait(name, "running");
    }

    #[track_caller]
    pub fn down(&mut self, name: &str) {
        let name = name.to_owned();
        self.write(move |session| session.stop(&name)).unwrap().unwrap();
    }

    /// Ends a container in the cloud. With `pushed`, the runtime reports it without being asked.
    pub fn kill(&mut self, container_id: &str, code: i32, pushed: bool) {
        self.cloud.exit(&self.network.started[container_id].0, container_id, code);
        self.network.mishaps.insert(self.network.started[container_id].0.clone());
        if pushed {
            let exit = Exit { code: Some(code), log_tail: "last words".to_owned(), extensions: Vec::new() };
            self.network.push(self.now, Report::Exit { container_id: container_id.to_owned(), exit });
        }
    }

    pub fn read<T>(&mut self, query: impl FnOnce(&mut Session) -> Result<T, Trap>) -> T {
        self.kernel.as_mut().expect("the manager is up").inspect(self.now, query).unwrap()
    }

    #[track_caller]
    pub fn cluster(&mut self, name: &str) -> ClusterStatus {
        self.read(|session| session.get_cluster(name)).expect("the cluster exists")
    }

    pub fn reason(&mut self, name: &str) -> String {
        self.cluster(name).reason.map(|reason| reason.message).unwrap_or_default()
    }

    pub fn clusters(&mut self) -> Vec<ClusterStatus> {
        self.read(|session| session.list_clusters(None, None, u32::MAX))
    }

    pub fn containers(&mut self) -> Vec<ContainerStatus> {
        self.read(|session| session.list_containers(None, None, None, u32::MAX)).unwrap()
    }

    pub fn instances(&mut self) -> Vec<InstanceStatus> {
        self.read(|session| session.list_instances(None, u32::MAX)).unwrap()
    }

    /// By the cloud's books: the ids of our instances that exist.
    pub fn alive(&self) -> Vec<String> {
        self.cloud.alive().filter(|(_, instance)| instance.owner == OWNER).map(|(id, _)| id.clone()).collect()
    }

    /// By the cloud's books: the ids of the cluster's containers that run, sorted.
    pub fn running(&self, cluster: &str) -> Vec<String> {
        let containers = self.cloud.alive().flat_map(|(id, _)| self.cloud.list_containers(id));
        let is_member =
            |id: &String| self.network.started.get(id).is_some_and(|(_, request)| request.cluster == cluster);
        let mut ids: Vec<_> = containers
            .filter(|container| container.exit.is_none())
            .map(|container| container.id)
            .filter(is_member)
            .collect();
        ids.sort();
        ids
    }

    /// When each call of a method was made.
    pub fn times_of(&self, name: &str) -> Vec<Millis> {
        self.calls.iter().filter(|(_, effect)| method(&effect.action) == name).map(|(at, _)| *at).collect()
    }

    pub fn count_events(&self, code: &str) -> usize {
        self.events.iter().filter(|event| event.code == code).count()
    }
}
