//! Commits on a thread of its own, so that the guest can decide the next batch meanwhile.
//!
//! The commit gate holds by order alone. The kernel's writes and each finished step go down one queue, and a step is
//! released only when every write ahead of it is in the store. After a failed commit nothing is stored or released
//! until [`Writer::recover`], whose caller throws away the guest that is now ahead of the store.

#[cfg(test)]
mod tests;

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result};
use tokio::sync::mpsc;

use super::counters::COUNTED;
use crate::engine::kernel::{Request, Step};
use crate::engine::store::{Store, Writes};
use crate::model::contract::{Millis, StoredRecord};
use crate::model::error::Unanswered;
use crate::util::sync::lock;

/// How far the guest may run ahead. A request's answer waits for all of that to be written.
const QUEUE_DEPTH: usize = 8;

type SharedStore = Arc<Mutex<Box<dyn Store>>>;

enum Message {
    Commit(Millis, Writes),
    Release(Step),
    /// Answered once everything ahead of it is done.
    Flush(SyncSender<()>),
    Recover(SyncSender<Option<Failure>>),
}

pub struct Failure {
    pub cause: String,
    /// Queries that saw what was never stored, and are to be run again.
    pub reads: Vec<Request>,
}

/// Dropping it, after its [`QueuedStore`], waits for what is in the queue.
pub struct Writer {
    queue: SyncSender<Message>,
    /// Rings when a commit has failed, and closes if the thread dies.
    pub alarm: mpsc::Receiver<()>,
    _thread: Joined,
}

/// What the kernel has in place of the store.
pub struct QueuedStore {
    queue: SyncSender<Message>,
    store: SharedStore,
}

impl Writer {
    pub fn start(store: Box<dyn Store>, release: impl FnMut(Step) + Send + 'static) -> Result<(Self, QueuedStore)> {
        let (queue, messages) = sync_channel(QUEUE_DEPTH);
        let (ring, alarm) = mpsc::channel(1);
        let store = Arc::new(Mutex::new(store));
        let gate = Gate { store: store.clone(), release: Box::new(release), ring, failure: None };
        let thread = std::thread::Builder::new().name("writer".into()).spawn(move || gate.run(&messages))?;
        Ok((Self { queue: queue.clone(), alarm, _thread: Joined(Some(thread)) }, QueuedStore { queue, store }))
    }

    pub fn release(&self, step: Step) {
        if !(step.replies.is_empty() && step.effects.is_empty() && step.events.is_empty()) {
            // If the thread has died, the alarm says so.
            let _ = self.queue.send(Message::Release(step));
        }
    }

    /// Call it between steps, and if it gives a failure, rebuild the guest from the store before the next one.
    pub fn recover(&self) -> Option<Failure> {
        ask(&self.queue, Message::Recover).ok().flatten()
    }
}

fn ask<T>(queue: &SyncSender<Message>, question: fn(SyncSender<T>) -> Message) -> Result<T> {
    let (reply, answer) = sync_channel(1);
    let _ = queue.send(question(reply));
    answer.recv().context("the database's thread has stopped")
}

impl Store for QueuedStore {
    fn load(&mut self, take: &mut dyn FnMut(&[StoredRecord]) -> Result<()>) -> Result<()> {
        ask(&self.queue, Message::Flush)?;
        lock(&self.store).load(take)
    }

    fn commit(&mut self, now: Millis, writes: &Writes) -> Result<()> {
        self.queue.send(Message::Commit(now, writes.clone())).ok().context("the database's thread has stopped")
    }
}

struct Gate {
    store: SharedStore,
    release: Box<dyn FnMut(Step) + Send>,
    ring: mpsc::Sender<()>,
    failure: Option<Failure>,
}

impl Gate {
    fn run(mut self, messages: &Receiver<Message>) {
        while let Ok(first) = messages.recv() {
            // Whatever has piled up during one commit shares the next.
            let (mut now, mut writes, mut waiting) = (0, Writes::default(), Vec::new());
            for message in [first].into_iter().chain(messages.try_iter().take(QUEUE_DEPTH)) {
                let is_recovery = matches!(message, Message::Recover(_));
                match message {
                    Message::Commit(at, more) => {
                        now = at;
                        writes.append(more);
                    }
                    // Its writes are stored already, so a later commit must neither delay nor fail it.
                    other if writes.is_empty() => self.pass(other),
                    other => waiting.push(other),
                }
                if is_recovery {
                    break;
                }
            }
            self.commit(now, &writes);
            waiting.into_iter().for_each(|message| self.pass(message));
        }
    }

    fn commit(&mut self, now: Millis, writes: &Writes) {
        if self.failure.is_some() || writes.is_empty() {
            return;
        }
        let began = Instant::now();
        let outcome = lock(&self.store).commit(now, writes);
        COUNTED.commit(outcome.is_err(), began.elapsed());
        if let Err(error) = outcome {
            self.failure =
                Some(Failure { cause: format!("cannot write to the database: {error:#}"), reads: Vec::new() });
            let _ = self.ring.try_send(());
        }
    }

    fn pass(&mut self, message: Message) {
        match (message, &mut self.failure) {
            (Message::Release(step), None) => (self.release)(step),
            (Message::Release(step), Some(Failure { cause, reads })) => {
                reads.extend(step.replies.into_iter().filter_map(|reply| reply.revoke(Unanswered::paused(cause))));
            }
            (Message::Flush(reply), _) => drop(reply.send(())),
            (Message::Recover(reply), failure) => drop(reply.send(failure.take())),
            (Message::Commit(..), _) => {}
        }
    }
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}
