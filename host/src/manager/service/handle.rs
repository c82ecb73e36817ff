//! The way to a running kernel.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{broadcast, mpsc, watch};

use super::watches::Watches;
use crate::backends::inbox::{QUEUE_DEPTH, await_reply, stopping};
use crate::engine::component::{Session, Trap};
use crate::engine::kernel::{Input, Report, Request, Ticket};
use crate::model::contract::Config;
use crate::model::error::Unanswered;
use crate::util::sync::lock;

/// Sends requests to a running manager. Cheap to clone.
#[derive(Clone)]
pub struct Handle {
    pub(super) queue: mpsc::Sender<Vec<Input>>,
    pub(super) reports: mpsc::Sender<Report>,
    /// The names of clusters that have had an event.
    pub(super) changes: broadcast::Sender<Arc<str>>,
    pub(super) news: watch::Sender<()>,
    pub(super) watches: Watches,
    pub(super) trouble: Arc<Mutex<Option<String>>>,
    pub(super) ends_things: bool,
}

impl Handle {
    /// For commands that stop work or spending, which get through on a full disk.
    pub(crate) fn ending(&self, ends_things: bool) -> Self {
        Self { ends_things, ..self.clone() }
    }
    /// Runs a command. Its answer comes once what it did is durable.
    pub(in crate::manager) async fn write<T: Send + 'static>(
        &self,
        command: impl Fn(&mut Session) -> Result<T, Trap> + Send + 'static,
    ) -> Result<T, Unanswered> {
        self.submit(Request::write(command)).await
    }

    pub(in crate::manager) async fn read<T: Send + 'static>(
        &self,
        query: impl Fn(&mut Session) -> Result<T, Trap> + Send + 'static,
    ) -> Result<T, Unanswered> {
        self.submit(Request::read(query)).await
    }

    /// Runs a command, and in the same batch a query that sees what was planned for it.
    pub(in crate::manager) async fn write_then_read<T: Send + 'static, U: Send + 'static>(
        &self,
        command: impl Fn(&mut Session) -> Result<T, Trap> + Send + 'static,
        query: impl Fn(&mut Session) -> Result<U, Trap> + Send + 'static,
    ) -> Result<(T, U), Unanswered> {
        let ((command, outcome), (query, answer)) = (Request::write(command), Request::read(query));
        self.enqueue(vec![Input::Request(command.ending(self.ends_things)), Input::Request(query)])?;
        Ok((await_reply(outcome).await?, await_reply(answer).await?))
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
    pub(in crate::manager) async fn until(
        &self,
        condition: impl Fn(&mut Session) -> Result<bool, Trap> + Send + 'static,
    ) -> Result<(), Unanswered> {
        let woken = self.watches.post(Box::new(condition));
        // It may hold already.
        self.enqueue(Vec::new())?;
        let _ = woken.await;
        Ok(())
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
        await_reply(ticket).await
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
