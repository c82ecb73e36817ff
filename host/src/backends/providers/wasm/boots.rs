//! Waits for all booting instances together, by polling the plugin's `describe`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::bindings::provider::{BootState, Description};
use super::calls::describe;
use super::pool::Pool;
use crate::model::contract::{Amount, CallError, CallResult, ErrorKind};
use crate::model::effect::Booted;
use crate::util::sync::lock;

/// As the WIT promises.
const IDS_PER_CALL: usize = 200;

/// The waits for one launch's instances arrive together, but not at once.
const GATHERING: Duration = Duration::from_millis(20);

/// No plugin's word can suspend the polling for longer.
const LONGEST_REST: Duration = Duration::from_secs(300);

pub struct Boots {
    waiting: Arc<Waiting>,
    poller: JoinHandle<()>,
}

#[derive(Default)]
struct Waiting {
    by_id: Mutex<HashMap<String, Vec<oneshot::Sender<CallResult<Booted>>>>>,
    arrival: Notify,
}

impl Boots {
    pub fn start(pool: Arc<Pool>, poll_every: Duration) -> Self {
        let waiting = Arc::<Waiting>::default();
        Self { poller: tokio::spawn(waiting.clone().poll(pool, poll_every)), waiting }
    }

    pub async fn await_ready(&self, id: &str) -> CallResult<Booted> {
        let (sender, receiver) = oneshot::channel();
        lock(&self.waiting.by_id).entry(id.to_owned()).or_default().push(sender);
        self.waiting.arrival.notify_one();
        receiver.await.unwrap_or_else(|_| Err(CallError::unknown("the plugin has been shut down")))
    }
}

impl Drop for Boots {
    fn drop(&mut self) {
        self.poller.abort();
    }
}

impl Waiting {
    async fn poll(self: Arc<Self>, pool: Arc<Pool>, poll_every: Duration) {
        loop {
            let ids = self.still_wanted();
            if ids.is_empty() {
                self.arrival.notified().await;
                sleep(GATHERING).await;
                continue;
            }
            let rests = join_all(ids.chunks(IDS_PER_CALL).map(|ids| self.look_at(ids, &pool))).await;
            sleep(rests.into_iter().fold(poll_every, Duration::max)).await;
        }
    }

    /// Forgets the waits that have been dropped.
    fn still_wanted(&self) -> Vec<String> {
        let mut by_id = lock(&self.by_id);
        by_id.retain(|_, waiters| {
            waiters.retain(|waiter| !waiter.is_closed());
            !waiters.is_empty()
        });
        by_id.keys().cloned().collect()
    }

    /// Returns how long the cloud wants to be left alone.
    async fn look_at(&self, ids: &[String], pool: &Pool) -> Duration {
        match describe(pool, ids.to_vec()).await {
            Ok(descriptions) => descriptions.into_iter().for_each(|description| self.note(description, pool)),
            Err(error) if error.kind == ErrorKind::Throttled => {
                return Duration::from_millis(error.retry_after).min(LONGEST_REST);
            }
            // A failure of the whole call says nothing about any one instance, and must not get them all terminated.
            Err(error) => ids.iter().for_each(|id| self.answer(id, &Err(CallError::unknown(&error.message)))),
        }
        Duration::ZERO
    }

    fn note(&self, Description { id, state, resources, .. }: Description, pool: &Pool) {
        let measured = resources.into_iter().map(|amount| Amount { name: amount.name, value: amount.value }).collect();
        let outcome = match state {
            BootState::Booting => return,
            BootState::Ready(address) => Ok(Booted { address, measured }),
            BootState::Failed(reason) => Err(CallError::fatal(pool.scrub(&reason))),
            BootState::Gone => Err(CallError::new(ErrorKind::NotFound, format!("{id} ended before it was ready"))),
        };
        self.answer(&id, &outcome);
    }

    fn answer(&self, id: &str, outcome: &CallResult<Booted>) {
        for waiter in lock(&self.by_id).remove(id).unwrap_or_default() {
            let _ = waiter.send(outcome.clone());
        }
    }
}
