//! The bounded queues that lead to the kernel, and the end of them that providers and runtimes hold.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::vault::Vault;
use crate::engine::kernel::{Input, Report, Request, Ticket};
use crate::model::contract::Exit;
use crate::model::error::Unanswered;
use crate::model::pools::{DEFAULT_POOL, qualify};

pub const QUEUE_DEPTH: usize = 16_384;

/// The receiving end of the queues, for [`Service::start`].
pub struct Inbox {
    /// The inputs of one item go into the same batch.
    pub(crate) requests: mpsc::Receiver<Vec<Input>>,
    pub(crate) reports: mpsc::Receiver<Report>,
    pub(crate) reporter: Reporter,
}

impl Default for Inbox {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl Inbox {
    pub(crate) fn new(vault: Arc<Vault>) -> Self {
        let ((request, requests), (report, reports)) = (mpsc::channel(QUEUE_DEPTH), mpsc::channel(QUEUE_DEPTH));
        Self {
            requests,
            reports,
            reporter: Reporter { requests: request, reports: report, vault, pool: DEFAULT_POOL.into() },
        }
    }

    pub fn reporter(&self) -> Reporter {
        self.reporter.clone()
    }
}

/// Lets a runtime tell the manager things without being asked.
#[derive(Clone)]
pub struct Reporter {
    pub(crate) requests: mpsc::Sender<Vec<Input>>,
    pub(crate) reports: mpsc::Sender<Report>,
    vault: Arc<Vault>,
    pool: Arc<str>,
}

impl Reporter {
    /// For that pool's provider.
    pub(crate) fn of_pool(&self, pool: &str) -> Self {
        Self { pool: pool.into(), ..self.clone() }
    }

    pub async fn container_exited(&self, container_id: String, exit: Exit) {
        let exit = Exit { log_tail: self.vault.mask(&container_id).hide(exit.log_tail), ..exit };
        self.send(Report::Exit { container_id, exit }).await;
    }

    /// The cloud will take the instance back within `notice`. Answers whether it is one of ours, once that is durable.
    pub async fn interrupted(&self, id: String, notice: Duration) -> Result<bool, Unanswered> {
        let (id, notice) = (qualify(&self.pool, &id), notice.as_millis().try_into().unwrap_or(u64::MAX));
        let (request, ticket) = Request::write(move |session| session.interrupt(&id, notice));
        // If the queue has closed, the ticket says so.
        let _ = self.requests.send(vec![Input::Request(request.ending(true))]).await;
        Ok(await_reply(ticket).await?.is_ok())
    }

    pub(crate) async fn send(&self, report: Report) {
        // Once the service has stopped nobody needs it: the next start asks again.
        let _ = self.reports.send(report).await;
    }
}

pub async fn await_reply<T>(ticket: Ticket<T>) -> Result<T, Unanswered> {
    ticket.await.map_err(|_| stopping())?
}

pub fn stopping() -> Unanswered {
    Unanswered::Unavailable("the server is stopping".to_owned())
}
