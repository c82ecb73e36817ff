//! Runs each call on an instance of its own, under the deadline, and keeps sound instances for later calls.

use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::bindings::{Interfaces, types};
use super::console::Console;
use super::errors::Explainer;
use super::instance::{Instance, Template};
use crate::model::contract::{CallError, CallResult};
use crate::util::sync::lock;

/// After a burst the rest are dropped, which gives their memory back.
const MOST_IDLE: usize = 16;

/// So that a slow leak in a plugin never reaches a cap.
const CALLS_PER_INSTANCE: u32 = 100;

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
            let _permit = turn;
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
        let outcome = tokio::time::timeout(grants.deadline.0, attempt).await.unwrap_or_else(|_| {
            super::violation::stop(format!("it ran past {}.deadline = {}", grants.section, grants.deadline))
        });

        let output = grants.scrub(&console.take());
        for line in output.lines().filter(|line| !line.trim().is_empty()) {
            tracing::info!("{} plugin, {function}: {line}", grants.section);
        }
        let looked_for_folders =
            instance.as_mut().is_some_and(|instance| std::mem::take(&mut instance.store.data_mut().looked_for_folders));
        let explainer = Explainer { grants, looked_for_folders };
        let reply = outcome.map_err(|stop| explainer.stopped(function, &stop, &output))?;
        if let Some(instance) = instance {
            self.keep(Member { instance, console, calls });
        }
        reply.map_err(|error| explainer.failed(&error))
    }

    fn keep(&self, member: Member) {
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE && member.calls < CALLS_PER_INSTANCE {
            idle.push(member);
        }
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
