//! The native host, with a note of everything that goes in and comes out.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::Result;
use berth_host::internals::contract::{ClusterSpec, Config, Millis, Refusal, StoredRecord};
use berth_host::internals::engine::{
    EMBEDDED_COMPONENT, Input, Kernel, Limits, Program, Reply, Report, Request, Session, Step, Store, Trap, Writes,
};
use serde_json::{Value, json};

use crate::wire::{Wire, as_decision, wire};

static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| Program::compile(EMBEDDED_COMPONENT, Limits::default(), Some(&berth_tests::cache_dir())).unwrap());

pub enum Command {
    Apply { spec: ClusterSpec, replace: bool },
    Resize { cluster: &'static str, group: &'static str, count: u32 },
    Stop { cluster: &'static str },
}

impl Command {
    fn run(&self, session: &mut Session) -> Result<Result<(), Refusal>, Trap> {
        match self {
            Self::Apply { spec, replace } => session.apply(spec, *replace),
            Self::Resize { cluster, group, count } => session.resize(cluster, group, *count),
            Self::Stop { cluster } => session.stop(cluster),
        }
    }
}

impl Wire for Command {
    fn wire(&self) -> Value {
        match self {
            Self::Apply { spec, replace } => wire!["clusters", "apply", spec, replace],
            Self::Resize { cluster, group, count } => wire!["clusters", "resize", cluster, group, count],
            Self::Stop { cluster } => wire!["clusters", "stop", cluster],
        }
    }
}

/// One run of a host, from its start to its kill.
#[derive(Clone)]
pub struct Life {
    pub script: Value,
    /// One for each batch of the script.
    pub decisions: Vec<Value>,
}

pub struct Native {
    kernel: Kernel,
    store: RecordingStore,
    pub life: Life,
}

impl Native {
    /// The first step must be at `now`, since that is when the examples start their guest.
    pub fn start(config: Config, store: RecordingStore, nonce: u64, now: Millis) -> Self {
        let script = json!({ "config": config.wire(), "nonce": nonce.wire(), "batches": [] });
        let mut nonces = nonce..;
        let next_nonce = Box::new(move || nonces.next().unwrap());
        let kernel = Kernel::start(PROGRAM.clone(), config, Box::new(store.clone()), next_nonce, now).unwrap();
        Self { kernel, store, life: Life { script, decisions: Vec::new() } }
    }

    pub fn step(&mut self, now: Millis, reports: Vec<Report>, commands: Vec<Command>) -> Step {
        let batch = json!({ "now": now.wire(), "reports": reports.wire(), "commands": commands.wire() });
        self.life.script["batches"].as_array_mut().unwrap().push(batch);

        let (requests, tickets): (Vec<_>, Vec<_>) =
            commands.into_iter().map(|command| Request::write(move |session| command.run(session))).unzip();
        let inputs = reports.into_iter().map(Input::Report).chain(requests.into_iter().map(Input::Request));
        let mut step = self.kernel.step(now, inputs);
        step.replies.drain(..).for_each(Reply::send);
        let replies: Vec<_> = tickets.into_iter().map(|mut ticket| ticket.try_recv().unwrap().unwrap().err()).collect();

        self.life.decisions.push(as_decision(json!({
            "calls": step.effects.wire(),
            "commits": std::mem::take(&mut self.store.0.lock().unwrap().commits).wire(),
            "events": step.events.wire(),
            "replies": replies.wire(),
            "deadline": step.deadline.wire(),
        })));
        step
    }
}

/// Its clones share their contents, so it outlives a kernel.
#[derive(Clone, Default)]
pub struct RecordingStore(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    records: BTreeMap<String, Vec<u8>>,
    commits: Vec<Writes>,
}

impl Store for RecordingStore {
    fn load(&mut self, take: &mut dyn FnMut(&[StoredRecord]) -> Result<()>) -> Result<()> {
        let records = self.0.lock().unwrap().records.clone();
        take(&Vec::from_iter(records.into_iter().map(|(key, value)| StoredRecord { key, value })))
    }

    fn commit(&mut self, _now: Millis, writes: &Writes) -> Result<()> {
        let mut contents = self.0.lock().unwrap();
        for (key, value) in writes.records.iter().cloned() {
            match value {
                Some(value) => contents.records.insert(key, value),
                None => contents.records.remove(&key),
            };
        }
        contents.commits.push(writes.clone());
        Ok(())
    }
}
