//! Runs each call on an instance of its own, under the deadline, and keeps sound instances for later calls.

use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use super::bindings::{Interfaces, types};
use super::console::Console;
use super::guards::Overstep;
use super::instance::{Instance, MOST_HANDLES, Template};
use crate::contract::{CallError, CallResult, ErrorKind};
use crate::lock;

/// After a burst the rest are dropped, which gives their memory back.
const MOST_IDLE: usize = 16;

/// So that a slow leak in a plugin never reaches a cap.
const CALLS_PER_INSTANCE: u32 = 100;

/// How much of a stopped plugin's output goes into the error. The log has more.
const LAST_LINES: usize = 5;

/// A call into an instance. The outer error is a trap, and the inner one is the plugin's own.
pub type Reply<'a, T> = BoxFuture<'a, wasmtime::Result<Result<T, types::CallError>>>;

pub struct Pool {
    shared: Arc<Shared>,
    turns: Arc<Semaphore>,
    threads: Threads,
}

struct Shared {
    template: Template,
    idle: Mutex<Vec<Member>>,
}

struct Member {
    instance: Instance,
    console: Console,
    calls: u32,
}

impl Pool {
    pub fn new(template: Template, concurrency: NonZeroU16) -> Result<Self> {
        Ok(Self {
            shared: Arc::new(Shared { template, idle: Mutex::default() }),
            turns: Arc::new(Semaphore::new(concurrency.get().into())),
            threads: Threads::start()?,
        })
    }

    pub fn interfaces(&self) -> &Interfaces {
        &self.shared.template.interfaces
    }

    pub async fn start_one(&self) -> Result<()> {
        let nothing = self.call("start-up", |_| Box::pin(async { Ok(Ok(())) }));
        nothing.await.map_err(|error| anyhow!(error.message))
    }

    /// Dropping the future ends the call, and its instance with it.
    pub async fn call<T: Send + 'static>(
        &self,
        function: &'static str,
        call: impl FnOnce(&mut Instance) -> Reply<T> + Send + 'static,
    ) -> CallResult<T> {
        let turn = self.turns.clone().acquire_owned().await.map_err(CallError::unknown)?;
        let shared = self.shared.clone();
        let mut task = JoinSet::new();
        let run = async move {
            let _turn = turn;
            shared.run(function, call).await
        };
        task.spawn_on(run, &self.threads.handle);
        let outcome = task.join_next().await.and_then(Result::ok);
        outcome.unwrap_or_else(|| Err(CallError::unknown(format!("the plugin's {function} was cut off"))))
    }

    pub fn scrub(&self, text: &str) -> String {
        self.shared.template.grants.scrub(text)
    }
}

impl Shared {
    async fn run<T>(&self, function: &str, call: impl FnOnce(&mut Instance) -> Reply<T>) -> CallResult<T> {
        let grants = &self.template.grants;
        let (mut instance, console, calls) = match lock(&self.idle).pop() {
            Some(Member { instance, console, calls }) => (Some(instance), console, calls + 1),
            None => (None, Console::default(), 1),
        };
        let attempt = async {
            match &mut instance {
                Some(instance) => call(instance).await,
                None => call(instance.insert(self.template.instantiate(&console).await?)).await,
            }
        };
        let outcome = match tokio::time::timeout(grants.deadline.0, attempt).await {
            Ok(outcome) => outcome.map_err(|error| cause_of(&error)),
            Err(_) => Err(format!("it ran past {}.deadline = {}", grants.section, grants.deadline)),
        };

        let output = grants.scrub(&console.take());
        output.lines().for_each(|line| tracing::info!("{} plugin, {function}: {line}", grants.section));
        let looked_for_folders =
            instance.as_mut().is_some_and(|instance| std::mem::take(&mut instance.store.data_mut().looked_for_folders));
        let hint = |message: &str| {
            let message = grants.scrub(message);
            let folders = grants.describe_folders();
            let is_news = looked_for_folders && !message.contains(&folders);
            if is_news { format!("{message} (it looked for a folder, and {folders})") } else { message }
        };
        match outcome {
            Ok(reply) => {
                if let Some(instance) = instance {
                    self.keep(Member { instance, console, calls });
                }
                reply.map_err(|error| classify(error.kind, hint(&error.message)))
            }
            Err(cause) => {
                let message = format!("the {} plugin was stopped in {function}: {}", grants.section, hint(&cause));
                tracing::warn!("{message}");
                // Whatever stopped it, it may have had its effect by then. After `fatal`, a launch would be
                // forgotten while its instances ran on.
                Err(CallError::unknown(message + &last_words(&output)))
            }
        }
    }

    fn keep(&self, member: Member) {
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE && member.calls < CALLS_PER_INSTANCE {
            idle.push(member);
        }
    }
}

fn classify(kind: types::ErrorKind, message: String) -> CallError {
    match kind {
        types::ErrorKind::Throttled(retry_after) => CallError::throttled(message, retry_after),
        types::ErrorKind::NoCapacity => CallError::new(ErrorKind::NoCapacity, message),
        types::ErrorKind::NotFound => CallError::new(ErrorKind::NotFound, message),
        types::ErrorKind::Fatal => CallError::fatal(message),
        types::ErrorKind::Unknown => CallError::unknown(message),
    }
}

fn cause_of(error: &wasmtime::Error) -> String {
    if let Some(overstep) = error.downcast_ref::<Overstep>() {
        overstep.to_string()
    } else if let Some(trap) = error.downcast_ref::<Trap>() {
        format!("it crashed ({trap})")
    } else if let Some(I32Exit(status)) = error.downcast_ref() {
        format!("it exited with status {status}")
    } else if let Some(ResourceTableError::Full) = error.downcast_ref() {
        format!("it held more than {MOST_HANDLES} files, streams and other WASI handles open")
    } else if error.is::<wasmtime::WasmBacktrace>() {
        error.root_cause().to_string()
    } else {
        format!("{error:#}")
    }
}

fn last_words(output: &str) -> String {
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    match &lines[lines.len().saturating_sub(LAST_LINES)..] {
        [] => String::new(),
        last => format!("; its last output: {}", last.join(" ")),
    }
}

/// A plugin's code runs only here, so that however busy it is, it holds up none of the server's tasks.
struct Threads {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Threads {
    fn start() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("wasm-plugin").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A plain drop would wait, which is not allowed within another runtime.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
