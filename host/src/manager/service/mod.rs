//! Runs the kernel on a thread of its own, fed in batches from bounded queues.

pub mod counters;
mod handle;
mod owner;
mod queries;
mod watches;
mod writer;

use std::sync::Arc;

pub use handle::Handle;
use owner::KernelThread;
use tokio::sync::{broadcast, oneshot, watch};
use watches::Watches;

use crate::backends::inbox::Inbox;
use crate::engine::kernel::Kernel;
use crate::model::clock::Clock;
use crate::model::effect::Effect;

/// A running manager. Dropping it stops the manager, and leaves instances and containers as they are.
pub struct Service {
    handle: Handle,
    stop: oneshot::Sender<()>,
    stopped: oneshot::Receiver<()>,
}

impl Service {
    /// Must be called within a multi-threaded Tokio runtime, which then runs each `dispatch` in a task of its own.
    pub fn start<F: Future<Output = ()> + Send + 'static>(
        kernel: Kernel,
        clock: Clock,
        dispatch: impl Fn(Effect) -> F + Send + 'static,
        inbox: Inbox,
    ) -> anyhow::Result<Self> {
        let queue = inbox.reporter.requests.clone();
        let handle = Handle {
            queue,
            reports: inbox.reporter.reports.clone(),
            changes: broadcast::channel(4096).0,
            news: watch::Sender::default(),
            watches: Watches::default(),
            trouble: Arc::default(),
            ends_things: false,
        };
        let (stop, stop_signal) = oneshot::channel();
        let (alive, stopped) = oneshot::channel();
        let owner = KernelThread::new(kernel, clock, dispatch, inbox, handle.clone())?;
        std::thread::Builder::new().name("kernel".into()).spawn(move || {
            let _alive = alive;
            owner.run(stop_signal);
        })?;
        Ok(Self { handle, stop, stopped })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Resolves only if the kernel's thread dies.
    pub async fn crashed(&self) {
        self.handle.queue.closed().await;
    }

    /// Finishes the batch under way and closes the store.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.stopped.await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::backends::inbox::QUEUE_DEPTH;

    #[test]
    fn a_full_queue_refuses_at_once_and_takes_requests_again_when_it_has_room() {
        let mut inbox = Inbox::default();
        let (queue, changes) = (inbox.reporter.requests.clone(), broadcast::channel(1).0);
        let (reports, news) = (inbox.reporter.reports.clone(), watch::Sender::default());
        let handle = Handle {
            queue,
            reports,
            changes,
            news,
            watches: Watches::default(),
            trouble: Arc::default(),
            ends_things: false,
        };
        let ask = || handle.read(|_| Ok(())).now_or_never();
        assert!((0..QUEUE_DEPTH).all(|_| ask().is_none()));
        assert!(ask().unwrap().unwrap_err().to_string().contains("16384 requests are waiting"));
        inbox.requests.try_recv().unwrap();
        assert!(ask().is_none());
    }
}
