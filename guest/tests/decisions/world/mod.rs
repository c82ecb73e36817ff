//! A manager, with all that surrounds it: a journal in memory, a fake cloud, a faulty network and a virtual clock.

mod bodies;
mod cloud;
mod commands;
mod decayed;
mod faults;
mod network;
mod observations;
mod settings;
mod spec;
mod units;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use berth_guest::wit::{Config, Event, Exit, Refusal, RunStatus, StoredRecord};
use berth_guest::{Journal, Manager, Output, Request};
pub use bodies::*;
use cloud::Cloud;
pub use decayed::{PRICED, SIZES, movable};
pub use faults::{Fate, error, fatal, throttled, unknown};
pub use network::method;
use network::{Network, Report};
pub use settings::{config, extension};
pub use spec::spec;
pub use units::{HOUR, MINUTE, Millis, SECOND, amount_of};

pub const OWNER: &str = "us";

/// By key. A clone is a backup.
pub type Records = BTreeMap<String, Vec<u8>>;

type Chance = Box<dyn FnMut(&Request) -> Fate>;

pub struct World {
    pub now: Millis,
    pub cloud: Cloud,
    pub network: Network,
    pub journal: Records,
    /// For the next start.
    pub config: Config,
    /// By method. A call of any other goes through at once.
    pub fates: HashMap<&'static str, Fate>,
    /// Overrides `fates`.
    pub chance: Option<Chance>,
    /// Every call that the manager has made.
    pub calls: Vec<(Millis, Rc<Request>)>,
    pub events: Vec<Event>,
    manager: Option<Manager>,
    deadline: Millis,
    /// Since the clock last moved.
    ticks: u32,
    starts: u64,
}

impl Default for World {
    fn default() -> Self {
        Self::new("")
    }
}

impl World {
    pub fn new(settings: &str) -> Self {
        let mut world = Self {
            now: 1_000_000 * SECOND,
            cloud: Cloud::default(),
            network: Network::default(),
            journal: Records::new(),
            config: config(settings),
            fates: HashMap::new(),
            chance: None,
            calls: Vec::new(),
            events: Vec::new(),
            manager: None,
            deadline: 0,
            ticks: 0,
            starts: 0,
        };
        world.restart();
        world
    }

    #[track_caller]
    pub fn manager(&self) -> &Manager {
        self.manager.as_ref().expect("the manager is up")
    }

    #[track_caller]
    pub fn manager_mut(&mut self) -> &mut Manager {
        self.manager.as_mut().expect("the manager is up")
    }

    /// Everything but the journal is lost. Calls that are on their way still reach the cloud.
    pub fn crash(&mut self) {
        self.manager = None;
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.try_restart().unwrap();
    }

    pub fn try_restart(&mut self) -> Result<(), Refusal> {
        self.crash();
        let records = self.journal.clone().into_iter().map(|(key, value)| StoredRecord { key, value });
        let mut journal = Journal::default();
        journal.restore(&Vec::from_iter(records))?;
        self.manager = Some(Manager::start(journal, self.now, self.starts, self.config.clone())?);
        self.cloud.offer(&self.config.offerings);
        self.starts += 1;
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
        self.step();
        reports.into_iter().for_each(|report| self.network.push(end, report));
    }

    /// Ends a container in the cloud. With `pushed`, the runtime reports it without being asked.
    pub fn kill(&mut self, container: &str, code: i32, pushed: bool) {
        self.cloud.exit(&self.network.started[container].0, container, code);
        if pushed {
            let exit = Exit { code: Some(code), log_tail: "last words".to_owned(), extensions: Vec::new() };
            self.network.push(self.now, Report::Exit(container.to_owned(), exit));
        }
    }

    /// One turn at the present time, in the host's order: the answers that have arrived, `commands`, and an `advance`.
    pub fn batch<T>(&mut self, commands: impl FnOnce(&mut Manager, Millis) -> T) -> T {
        let now = self.now;
        let manager = self.manager.as_mut().expect("the manager is up");
        for report in self.network.deliver(now, &mut self.cloud) {
            match report {
                Report::Outcome(call, Ok(answer)) => manager.succeeded(now, call, answer),
                Report::Outcome(call, Err(error)) => manager.failed(now, call, error),
                Report::Exit(container, exit) => manager.container_exited(now, &container, exit),
            }
        }
        let reply = commands(manager, now);
        self.deadline = manager.advance(now, &mut |output| match output {
            Output::Put(key, value) => drop(self.journal.insert(key.to_owned(), value.to_vec())),
            Output::Delete(key) => drop(self.journal.remove(key)),
            Output::Event(event) => self.events.push(event),
            Output::Call(call, request) => {
                let fate = match &mut self.chance {
                    Some(chance) => chance(request),
                    None => self.fates.get(method(request)).cloned().unwrap_or_default(),
                };
                let request = Rc::new(request.clone());
                self.calls.push((now, request.clone()));
                self.network.send(now, call.id, request, fate);
            }
        });
        reply
    }

    /// A turn with no commands. While the manager is down, its answers are lost.
    pub fn step(&mut self) {
        match self.manager {
            Some(_) => self.batch(|_, _| ()),
            None => drop(self.network.deliver(self.now, &mut self.cloud)),
        }
    }

    /// Jumps to the next moment at which something happens, and steps. Stops short, with false, at `limit`.
    pub fn tick(&mut self, limit: Millis) -> bool {
        let deadline = self.manager.is_some().then_some(self.deadline);
        let next = deadline.into_iter().chain(self.network.next_arrival()).min().filter(|next| *next <= limit);
        self.ticks = if next.is_some_and(|next| next <= self.now) { self.ticks + 1 } else { 0 };
        assert!(self.ticks < 2000, "the manager never comes to rest: {:#?}", (self.clusters(), self.instances()));
        self.now = self.now.max(next.unwrap_or(limit));
        next.map(|_| self.step()).is_some()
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

    #[track_caller]
    pub fn wait_for_run(&mut self, name: &str, state: &str) -> RunStatus {
        self.run_until(&format!("{state} run {name}"), |world| world.run(name).state == state);
        self.run(name)
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
