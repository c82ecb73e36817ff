//! The commit gate: one synchronous function from inputs and time to effects and replies.
//!
//! Nothing leaves [`Kernel::step`] unless the writes that justify it are in the store. Whenever the guest may
//! be ahead of the store, after a trap or a failed commit, it is thrown away and rebuilt from the store.

mod guard;
mod pages;
mod request;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};
use guard::Guard;
use pages::Listings;
pub(crate) use pages::MORE;
pub use request::{Reply, Request, Ticket};

use super::component::{Guest, Program, Trap};
use super::store::{Reserve, Store};
use crate::engine::component::Session;
use crate::model::contract::{CallResult, Config, Event, Exit, Millis};
use crate::model::effect::{Answer, Effect};
use crate::model::error::Unanswered;

const MAX_PAUSE: Millis = 30_000;
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_millis(MAX_PAUSE))
    .without_max_times();

/// After this long without a fault, the next one is treated as the first.
const FAULTS_FORGOTTEN_AFTER: Millis = 2 * MAX_PAUSE;

pub enum Input {
    Request(Request),
    Report(Report),
    /// New settings. The guest is rebuilt with them, as at a restart.
    Configure(Box<Config>),
}

/// News from a provider or runtime. A rebuilt guest asks again, so none of it needs replaying.
pub enum Report {
    Outcome { call: u64, result: CallResult<Answer> },
    Exit { container_id: String, exit: Exit },
}

/// What a step releases. All of it is backed by the store.
#[derive(Default)]
pub struct Step {
    pub effects: Vec<Effect>,
    pub replies: Vec<Reply>,
    pub events: Vec<Event>,
    /// When to step again at the latest.
    pub deadline: Millis,
}

enum Fault {
    Trap(Trap),
    Other(anyhow::Error),
}

impl From<Trap> for Fault {
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

/// A guest that has been restored and started, and the host's own records on it.
struct Running {
    guest: Guest,
    guard: Guard,
    /// Answers to effects that the guard refused.
    refusals: Vec<Report>,
    listings: Listings,
}

/// A fault that no request is to blame for. Writes are refused until `retry_at`.
struct Outage {
    cause: String,
    faults: u32,
    retry_at: Millis,
    /// The fault may have taken long, so the pause is counted again from the next step.
    uncounted_pause: Option<Millis>,
}

pub struct Kernel {
    program: Program,
    config: Config,
    store: Box<dyn Store>,
    reserve: Option<Arc<Reserve>>,
    /// Why only commands that end things are taken.
    shortage: Option<String>,
    next_nonce: Box<dyn FnMut() -> u64 + Send>,
    running: Option<Running>,
    outage: Option<Outage>,
}

impl Kernel {
    /// Restores the manager from the store, without writing to it. `next_nonce` must never repeat itself.
    pub fn start(
        program: Program,
        config: Config,
        store: Box<dyn Store>,
        next_nonce: Box<dyn FnMut() -> u64 + Send>,
        now: Millis,
    ) -> Result<Self> {
        let reserve = store.reserve();
        let mut kernel =
            Self { program, config, store, reserve, shortage: None, next_nonce, running: None, outage: None };
        kernel.running = Some(kernel.rebuild(now)?);
        Ok(kernel)
    }

    /// Puts something in front of the store. If that defers commits, it must hold back each step until they are done.
    pub(crate) fn with_store<T, S: Store + 'static>(
        self,
        wrap: impl FnOnce(Box<dyn Store>) -> Result<(T, S)>,
    ) -> Result<(T, Self)> {
        let (other, store) = wrap(self.store)?;
        Ok((other, Self { store: Box::new(store), ..self }))
    }

    /// Runs one batch. `now` must never go back.
    pub fn step(&mut self, now: Millis, inputs: impl IntoIterator<Item = Input>) -> Step {
        let (mut reports, mut writes, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        for input in inputs {
            match input {
                Input::Report(report) => reports.push(report),
                Input::Configure(config) => (self.config, self.running) = (*config, None),
                Input::Request(request) if request.is_write => writes.push(request),
                Input::Request(request) => reads.push(request),
            }
        }
        if let Some(outage) = &mut self.outage
            && let Some(pause) = outage.uncounted_pause.take()
        {
            outage.retry_at = now + pause;
        }
        let mut step = Step::default();
        self.shortage = self.reserve.as_ref().and_then(|reserve| reserve.shortage());
        if let Some(refusal) = self.trouble(now).map(Unanswered::paused) {
            let others = writes.extract_if(.., |request| !request.ends_things);
            step.replies.extend(others.map(|request| request.failed(refusal.clone())));
        }
        if let Some(outage) = self.outage.as_mut().filter(|_| !writes.is_empty()) {
            outage.retry_at = outage.retry_at.min(now);
        }
        self.write(now, reports, writes, &mut step);
        for request in reads {
            let reply = self.read(now, request, &mut step);
            step.replies.push(reply);
        }
        if let Some(outage) = self.outage_at(now) {
            step.deadline = if outage.uncounted_pause.is_some() { now } else { outage.retry_at };
        }
        step
    }

    /// Why writes are being refused, if they are.
    pub fn trouble(&self, now: Millis) -> Option<&str> {
        self.shortage.as_deref().or(self.outage_at(now).map(|outage| outage.cause.as_str()))
    }

    /// Runs a query outside a step.
    pub fn inspect<T>(&mut self, now: Millis, query: impl FnOnce(&mut Session) -> Result<T, Trap>) -> Result<T> {
        let mut running = self.take_running(now)?;
        let answer = query(&mut Session::new(&mut running.guest, now))?;
        self.running = Some(running);
        Ok(answer)
    }

    fn write(&mut self, now: Millis, reports: Vec<Report>, mut requests: Vec<Request>, step: &mut Step) {
        if self.outage_at(now).is_none() {
            match self.transact(now, reports, &mut requests, step) {
                Ok(()) => return step.replies.extend(requests.into_iter().map(Request::answered)),
                Err(Fault::Trap(trap)) => return self.replay_singly(now, &trap, requests, step),
                Err(Fault::Other(error)) => self.pause(now, format!("{error:#}")),
            }
        }
        step.replies.extend(requests.into_iter().map(|request| request.failed(self.unavailable())));
    }

    /// Finds out who is to blame for a trap, so that only they fail.
    fn replay_singly(&mut self, now: Millis, trap: &Trap, requests: Vec<Request>, step: &mut Step) {
        let mut blamed = false;
        self.resume(now, step);
        for request in requests {
            if self.outage_at(now).is_some() {
                step.replies.push(request.failed(self.unavailable()));
                continue;
            }
            let mut alone = [request];
            let outcome = self.transact(now, Vec::new(), &mut alone, step);
            let [request] = alone;
            let reply = match outcome {
                Ok(()) => request.answered(),
                Err(Fault::Trap(trap)) => {
                    blamed = true;
                    self.resume(now, step);
                    request.failed(Unanswered::Trapped(trap.to_string()))
                }
                Err(Fault::Other(error)) => {
                    self.pause(now, format!("{error:#}"));
                    request.failed(self.unavailable())
                }
            };
            step.replies.push(reply);
        }
        if !blamed && self.outage_at(now).is_none() {
            // A report did it, and will come again when its call is repeated.
            self.pause(now, trap.to_string());
        }
    }

    /// Runs a batch with no input.
    fn resume(&mut self, now: Millis, step: &mut Step) {
        match self.transact(now, Vec::new(), &mut [], step) {
            Ok(()) => {}
            Err(Fault::Trap(trap)) => self.pause(now, trap.to_string()),
            Err(Fault::Other(error)) => self.pause(now, format!("{error:#}")),
        }
    }

    /// Decides, commits, and only then adds to `step`. On a fault the guest is dropped.
    fn transact(
        &mut self,
        now: Millis,
        reports: Vec<Report>,
        requests: &mut [Request],
        step: &mut Step,
    ) -> Result<(), Fault> {
        let mut running = self.take_running(now).map_err(Fault::Other)?;
        running.guard.catch_up(&mut Session::new(&mut running.guest, now)).map_err(Fault::Other)?;
        let deadline = running.decide(now, reports, requests).inspect_err(log_trap)?;
        let mut output = running.guest.take_output();
        output.writes.ends_things = requests.iter().any(|request| request.ends_things);
        if !output.writes.is_empty() {
            self.store.commit(now, &output.writes).context("cannot write to the database").map_err(Fault::Other)?;
        }

        step.events.extend(output.writes.events);
        for effect in output.effects {
            match running.guard.admit(now, &effect) {
                Ok(()) => step.effects.push(effect),
                Err(error) => {
                    tracing::error!("{}", error.message);
                    running.refusals.push(Report::Outcome { call: effect.call.id, result: Err(error) });
                }
            }
        }
        let is_behind = !running.refusals.is_empty() || !running.listings.is_empty() || running.guard.is_catching_up();
        step.deadline = if is_behind { now } else { deadline };
        self.running = Some(running);
        Ok(())
    }

    fn read(&mut self, now: Millis, mut request: Request, step: &mut Step) -> Reply {
        let mut running = match self.take_running(now) {
            Ok(running) => running,
            Err(error) => return request.failed(Unanswered::Unavailable(format!("{error:#}"))),
        };
        match request.run(&mut Session::new(&mut running.guest, now)) {
            Ok(()) => {
                self.running = Some(running);
                request.answered()
            }
            Err(trap) => {
                log_trap(&trap);
                // The next guest has calls to repeat.
                step.deadline = now;
                request.failed(Unanswered::Trapped(trap.to_string()))
            }
        }
    }

    fn take_running(&mut self, now: Millis) -> Result<Running> {
        self.running.take().map_or_else(|| self.rebuild(now), Ok)
    }

    fn rebuild(&mut self, now: Millis) -> Result<Running> {
        let mut guest = Guest::new(&self.program)?;
        self.store.load(&mut |records| guest.restore(records)?.map_err(|refusal| anyhow!(refusal.message)))?;
        guest.start(now, (self.next_nonce)(), &self.config)?.map_err(|refusal| anyhow!(refusal.message))?;
        let guard = Guard::new(&self.config, &mut Session::new(&mut guest, now))?;
        Ok(Running { guest, guard, refusals: Vec::new(), listings: Listings::default() })
    }

    /// Backs off. The guest goes too, since it will miss the reports that arrive meanwhile.
    pub(crate) fn pause(&mut self, now: Millis, cause: String) {
        let recent = self.outage.as_ref().filter(|outage| now < outage.retry_at + FAULTS_FORGOTTEN_AFTER);
        let faults = recent.map_or(0, |outage| outage.faults + 1);
        let pause = BACKOFF.build().nth(faults as usize).map_or(MAX_PAUSE, |pause| pause.as_millis() as Millis);
        tracing::error!("refusing changes for {pause} ms: {cause}");
        self.outage = Some(Outage { cause, faults, retry_at: now + pause, uncounted_pause: Some(pause) });
        self.running = None;
    }

    fn outage_at(&self, now: Millis) -> Option<&Outage> {
        self.outage.as_ref().filter(|outage| now < outage.retry_at)
    }

    fn unavailable(&self) -> Unanswered {
        Unanswered::paused(self.outage.as_ref().map_or("", |outage| &outage.cause))
    }
}

impl Running {
    fn decide(&mut self, now: Millis, reports: Vec<Report>, requests: &mut [Request]) -> Result<Millis, Trap> {
        for report in self.refusals.drain(..).chain(reports) {
            match report {
                Report::Outcome { call, result } => {
                    self.guard.observe(now, call, &result);
                    match result {
                        Ok(Answer::Listed(listing)) if listing.len() > pages::PAGE => self.listings.push(call, listing),
                        whole => self.guest.deliver(now, call, &whole)?,
                    }
                }
                Report::Exit { container_id, exit } => self.guest.container_exited(now, &container_id, &exit)?,
            }
        }
        if let Some((call, page)) = self.listings.next_page() {
            self.guest.deliver(now, call, &Ok(Answer::Listed(page)))?;
        }
        for request in requests {
            request.run(&mut Session::new(&mut self.guest, now))?;
        }
        self.guest.advance(now)
    }
}

fn log_trap(trap: &Trap) {
    tracing::error!("{trap}\n{}", trap.details);
}
