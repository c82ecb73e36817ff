//! The thread that owns the kernel, and what becomes of its steps.

use std::time::Duration;

use anyhow::Result;
use tokio::runtime;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::counters::COUNTED;
use super::handle::Handle;
use super::watches::Watcher;
use super::writer::Writer;
use crate::backends::inbox::Inbox;
use crate::engine::kernel::{Input, Kernel, Step};
use crate::model::clock::Clock;
use crate::model::contract::actor_of;
use crate::model::effect::Effect;
use crate::util::sync::lock;

/// The most in one batch. A request waits for the batch before it, and for its own.
const MOST_REQUESTS: usize = 512;

/// More than the component makes calls in one batch, so that answers do not pile up.
const MOST_REPORTS: usize = 1250;

pub struct KernelThread {
    /// Before `writer`, which is dropped only once the kernel has let go of its store.
    kernel: Kernel,
    writer: Writer,
    clock: Clock,
    inbox: Inbox,
    handle: Handle,
    watcher: Watcher,
    runtime: runtime::Handle,
}

impl KernelThread {
    pub fn new<F: Future<Output = ()> + Send + 'static>(
        kernel: Kernel,
        clock: Clock,
        dispatch: impl Fn(Effect) -> F + Send + 'static,
        inbox: Inbox,
        handle: Handle,
    ) -> Result<Self> {
        let runtime = runtime::Handle::current();
        let (changes, workers) = (handle.changes.clone(), runtime.clone());
        let (news, mut calls) = (handle.news.clone(), JoinSet::new());
        let release = move |step: Step| {
            step.replies.into_iter().for_each(|reply| reply.send());
            for effect in step.effects {
                calls.spawn_on(dispatch(effect), &workers);
            }
            while calls.try_join_next().is_some() {}
            news.send_if_modified(|()| !step.events.is_empty());
            for event in step.events {
                let (code, tenant, cluster) = (&*event.code, event.tenant.as_deref(), event.cluster.as_deref());
                tracing::info!(code, tenant, cluster, actor = actor_of(&event), "{}", event.message);
                COUNTED.event(code);
                // An error only means that nobody is waiting.
                let _ = event.cluster.map(|cluster| changes.send(cluster.into()));
            }
        };
        let (writer, kernel) = kernel.with_store(|store| Writer::start(store, release))?;
        let watcher = Watcher::new(handle.watches.clone());
        Ok(Self { kernel, writer, clock, inbox, handle, watcher, runtime })
    }

    pub fn run(mut self, mut stop: oneshot::Receiver<()>) {
        let (mut requests, mut reports) = (Vec::new(), Vec::new());
        loop {
            // Requests have a queue of their own, so that none waits behind thousands of reports.
            requests.extend(std::iter::from_fn(|| self.inbox.requests.try_recv().ok()).take(MOST_REQUESTS));
            reports.extend(std::iter::from_fn(|| self.inbox.reports.try_recv().ok()).take(MOST_REPORTS));
            let now = self.clock.now();
            let step = self.kernel.step(now, requests.drain(..).flatten().chain(reports.drain(..).map(Input::Report)));
            *lock(&self.handle.trouble) = self.kernel.trouble(now).map(str::to_owned);
            let pause = self.clock.until(step.deadline).min(Duration::from_secs(3600));
            self.writer.release(step);
            let pause = self.watcher.check(&mut self.kernel, now).map_or(pause, |rest| rest.min(pause));

            let mut has_failed = false;
            let goes_on = self.runtime.block_on(async {
                tokio::select! {
                    biased;
                    _ = &mut stop => return false,
                    rung = self.writer.alarm.recv() => match rung {
                        Some(()) => has_failed = true,
                        None => return false,
                    },
                    _ = self.inbox.requests.recv_many(&mut requests, 1) => {}
                    _ = self.inbox.reports.recv_many(&mut reports, 1) => {}
                    () = async { if !pause.is_zero() { tokio::time::sleep(pause).await } } => {}
                }
                true
            });
            if !goes_on {
                return;
            }
            if has_failed && let Some(failure) = self.writer.recover() {
                self.kernel.pause(self.clock.now(), failure.cause);
                requests.push(failure.reads.into_iter().map(Input::Request).collect());
            }
        }
    }
}
