//! Runs the kernel on a thread of its own, fed in batches from bounded queues.

mod clock;
mod dispatch;
mod lookouts;
mod owner;
mod writer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use clock::Clock;
pub use dispatch::{Backends, persist, within};
use lookouts::Lookouts;
use owner::Owner;
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use crate::contract::{ClusterStatus, Config, Exit, Millis};
use crate::engine::{Guest, Trap};
use crate::kernel::{Input, Kernel, Report, Request, Session, Ticket, Unanswered};
use crate::lock;
use crate::secrets::Vault;

const QUEUE_DEPTH: usize = 16_384;

/// The receiving end of the queues, for [`Service::start`].
pub struct Inbox {
    /// The inputs of one item go into the same batch.
    requests: mpsc::Receiver<Vec<Input>>,
    reports: mpsc::Receiver<Report>,
    reporter: Reporter,
}

impl Default for Inbox {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl Inbox {
    pub(crate) fn new(vault: Arc<Vault>) -> Self {
        let ((request, requests), (report, reports)) = (mpsc::channel(QUEUE_DEPTH), mpsc::channel(QUEUE_DEPTH));
        Self { requests, reports, reporter: Reporter { requests: request, reports: report, vault } }
    }

    pub fn reporter(&self) -> Reporter {
        self.reporter.clone()
    }
}

/// Lets a runtime tell the manager things without being asked.
#[derive(Clone)]
pub struct Reporter {
    requests: mpsc::Sender<Vec<Input>>,
    reports: mpsc::Sender<Report>,
    vault: Arc<Vault>,
}

impl Reporter {
    pub async fn container_exited(&self, container_id: String, exit: Exit) {
        let exit = Exit { log_tail: self.vault.mask(&container_id).hide(exit.log_tail), ..exit };
        self.send(Report::Exit { container_id, exit }).await;
    }

    /// The cloud will take the instance back within `notice`. Answers whether it is one of ours, once that is durable.
    pub async fn interrupted(&self, id: String, notice: Duration) -> Result<bool, Unanswered> {
        let notice = notice.as_millis().try_into().unwrap_or(u64::MAX);
        let (request, ticket) = Request::write(move |session| session.guest.interrupt(session.now, &id, notice));
        // If the queue has closed, the ticket says so.
        let _ = self.requests.send(vec![Input::Request(request.ending(true))]).await;
        Ok(redeem(ticket).await?.is_ok())
    }

    async fn send(&self, report: Report) {
        // Once the service has stopped nobody needs it: the next start asks again.
        let _ = self.reports.send(report).await;
    }
}

/// A running manager. Dropping it stops the manager, and leaves instances and containers as they are.
pub struct Service {
    handle: Handle,
    stop: oneshot::Sender<()>,
    stopped: oneshot::Receiver<()>,
}

impl Service {
    /// Must be called within a multi-threaded Tokio runtime, which then makes the provider and runtime calls.
    pub fn start(kernel: Kernel, clock: Clock, backends: Backends, inbox: Inbox) -> anyhow::Result<Self> {
        let queue = inbox.reporter.requests.clone();
        let handle = Handle {
            queue,
            reports: inbox.reporter.reports.clone(),
            changes: broadcast::channel(4096).0,
            news: watch::Sender::default(),
            lookouts: Lookouts::default(),
            trouble: Arc::default(),
            ends_things: false,
        };
        let (stop, stop_signal) = oneshot::channel();
        let (alive, stopped) = oneshot::channel();
        let owner = Owner::new(kernel, clock, backends, inbox, handle.clone())?;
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

/// Sends requests to a running manager. Cheap to clone.
#[derive(Clone)]
pub struct Handle {
    queue: mpsc::Sender<Vec<Input>>,
    reports: mpsc::Sender<Report>,
    /// The names of clusters that have had an event.
    changes: broadcast::Sender<Arc<str>>,
    news: watch::Sender<()>,
    lookouts: Lookouts,
    trouble: Arc<Mutex<Option<String>>>,
    ends_things: bool,
}

impl Handle {
    /// For commands that stop work or spending, which get through on a full disk.
    pub(crate) fn ending(&self, ends_things: bool) -> Self {
        Self { ends_things, ..self.clone() }
    }
    /// Runs a command. Its answer comes once what it did is durable.
    pub async fn write<T: Send + 'static>(
        &self,
        command: impl Fn(Session) -> Result<T, Trap> + Send + 'static,
    ) -> Result<T, Unanswered> {
        self.submit(Request::write(command)).await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl Fn(Session) -> Result<T, Trap> + Send + 'static,
    ) -> Result<T, Unanswered> {
        self.submit(Request::read(query)).await
    }

    /// Runs a command, and in the same batch a query that sees what was planned for it.
    pub async fn write_then_read<T: Send + 'static, U: Send + 'static>(
        &self,
        command: impl Fn(Session) -> Result<T, Trap> + Send + 'static,
        query: impl Fn(Session) -> Result<U, Trap> + Send + 'static,
    ) -> Result<(T, U), Unanswered> {
        let ((command, outcome), (query, answer)) = (Request::write(command), Request::read(query));
        self.enqueue(vec![Input::Request(command.ending(self.ends_things)), Input::Request(query)])?;
        Ok((redeem(outcome).await?, redeem(answer).await?))
    }

    /// The names of clusters, as they have events.
    pub fn changes(&self) -> broadcast::Receiver<Arc<str>> {
        self.changes.subscribe()
    }

    /// Changes whenever more events have become durable.
    pub(crate) fn news(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    /// Resolves when `condition` holds between two steps. It runs again and again, so it must be cheap, and store nothing.
    /// It also sees what is not yet durable: take it as a hint, and ask again.
    pub async fn until(
        &self,
        condition: impl Fn(&mut Guest, Millis) -> Result<bool, Trap> + Send + 'static,
    ) -> Result<(), Unanswered> {
        let woken = self.lookouts.post(Box::new(condition));
        // It may hold already.
        self.enqueue(Vec::new())?;
        let _ = woken.await;
        Ok(())
    }

    pub async fn cluster(&self, name: &str) -> Result<Option<ClusterStatus>, Unanswered> {
        let name = name.to_owned();
        self.read(move |session| session.guest.get_cluster(&name)).await
    }

    /// Answers when the cluster is in `state`, when it has failed, or at the timeout.
    pub async fn wait_for(
        &self,
        name: &str,
        state: &str,
        timeout: Duration,
    ) -> Result<Option<ClusterStatus>, Unanswered> {
        let mut changes = self.changes();
        let arrival = async {
            loop {
                let cluster = self.cluster(name).await?;
                if cluster.as_ref().is_none_or(|cluster| cluster.state == state || cluster.state == "failed") {
                    return Ok(cluster);
                }
                // An error means that changes were missed, and ours may be among them.
                while changes.recv().await.is_ok_and(|changed| *changed != *name) {}
                changes = changes.resubscribe();
            }
        };
        match tokio::time::timeout(timeout, arrival).await {
            Ok(arrived) => arrived,
            Err(_) => self.cluster(name).await,
        }
    }

    /// Asks again at each event of the cluster that `pending` names, until it names none or the time is up.
    pub async fn wait_while<F: Future<Output = Option<String>>>(&self, timeout: Duration, pending: impl Fn() -> F) {
        let mut changes = self.changes();
        let arrival = async {
            while let Some(cluster) = pending().await {
                // An error means that changes were missed, and ours may be among them.
                while changes.recv().await.is_ok_and(|changed| *changed != *cluster) {}
                changes = changes.resubscribe();
            }
        };
        let _ = tokio::time::timeout(timeout, arrival).await;
    }

    /// Answers once the component runs with the new settings.
    pub async fn reconfigure(&self, config: Config) -> Result<(), Unanswered> {
        // If the queue has closed, the read says so.
        let _ = self.queue.send(vec![Input::Configure(Box::new(config))]).await;
        self.read(|_| Ok(())).await
    }

    pub(crate) fn queue_lengths(&self) -> [(&'static str, usize); 2] {
        [("requests", QUEUE_DEPTH - self.queue.capacity()), ("reports", QUEUE_DEPTH - self.reports.capacity())]
    }

    /// Why changes are being refused, if they are.
    pub fn trouble(&self) -> Option<String> {
        lock(&self.trouble).clone()
    }

    async fn submit<T>(&self, (request, ticket): (Request, Ticket<T>)) -> Result<T, Unanswered> {
        self.enqueue(vec![Input::Request(request.ending(self.ends_things))])?;
        redeem(ticket).await
    }

    fn enqueue(&self, inputs: Vec<Input>) -> Result<(), Unanswered> {
        self.queue.try_send(inputs).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => Unanswered::Unavailable(format!(
                "the server is overloaded: {QUEUE_DEPTH} requests are waiting, and this one changed nothing"
            )),
            mpsc::error::TrySendError::Closed(_) => stopping(),
        })
    }
}

async fn redeem<T>(ticket: Ticket<T>) -> Result<T, Unanswered> {
    ticket.await.map_err(|_| stopping())?
}

fn stopping() -> Unanswered {
    Unanswered::Unavailable("the server is stopping".to_owned())
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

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
            lookouts: Lookouts::default(),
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
