//! Gathers calls about single instances into calls about many.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use crate::model::contract::{CallError, CallResult};

/// The manager's calls for one launch arrive within moments of each other.
const BATCH_WINDOW: Duration = Duration::from_millis(50);

type Waiter<T> = oneshot::Sender<CallResult<T>>;

pub struct Batcher<T> {
    /// No longer than the number of calls that the manager has in flight.
    queue: mpsc::UnboundedSender<(String, Waiter<T>)>,
}

impl<T: Clone + Send + 'static> Batcher<T> {
    /// `serve` gets up to `max_size` distinct ids, and answers for each in their order. It runs once at a time,
    /// so a slow cloud gets fewer, larger calls. The task ends with the batcher.
    pub fn start<F>(max_size: usize, serve: impl Fn(Vec<String>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = CallResult<Vec<CallResult<T>>>> + Send,
    {
        let (queue, mut waiting) = mpsc::unbounded_channel::<(String, Waiter<T>)>();
        tokio::spawn(async move {
            while let Some(first) = waiting.recv().await {
                if waiting.len() < max_size {
                    tokio::time::sleep(BATCH_WINDOW).await;
                }
                let mut batch = BTreeMap::<_, Vec<_>>::new();
                let queued = std::iter::once(first).chain(std::iter::from_fn(|| waiting.try_recv().ok()));
                for (id, waiter) in queued.filter(|(_, waiter)| !waiter.is_closed()).take(max_size) {
                    batch.entry(id).or_default().push(waiter);
                }
                if batch.is_empty() {
                    continue;
                }
                let answers = serve(batch.keys().cloned().collect()).await;
                let answers = answers.unwrap_or_else(|error| vec![Err(error); batch.len()]);
                for (waiters, answer) in batch.into_values().zip(answers) {
                    waiters.into_iter().for_each(|waiter| drop(waiter.send(answer.clone())));
                }
            }
        });
        Self { queue }
    }

    pub async fn call(&self, id: &str) -> CallResult<T> {
        let (waiter, answer) = oneshot::channel();
        let _ = self.queue.send((id.to_owned(), waiter));
        answer.await.unwrap_or_else(|_| Err(CallError::unknown("the ec2 provider has stopped")))
    }
}
