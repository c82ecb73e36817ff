//! Requests to the kernel, each with a typed reply.

use tokio::sync::oneshot;

use crate::engine::component::{Session, Trap};
use crate::model::error::Unanswered;

/// Where a request's reply arrives.
pub type Ticket<T> = oneshot::Receiver<Result<T, Unanswered>>;

pub struct Request {
    pub(super) is_write: bool,
    pub(super) ends_things: bool,
    job: Box<dyn Job>,
}

impl Request {
    /// A command. It may run more than once, each time on a guest that has not seen it.
    pub fn write<T: Send + 'static>(
        run: impl Fn(&mut Session) -> Result<T, Trap> + Send + 'static,
    ) -> (Self, Ticket<T>) {
        Self::new(true, run)
    }

    /// For a command that stops work or spending. It is tried even while others are refused.
    pub fn ending(self, ends_things: bool) -> Self {
        Self { ends_things, ..self }
    }

    /// A query. It sees its whole batch, and only once that is committed.
    pub fn read<T: Send + 'static>(
        run: impl Fn(&mut Session) -> Result<T, Trap> + Send + 'static,
    ) -> (Self, Ticket<T>) {
        Self::new(false, run)
    }

    fn new<T: Send + 'static>(
        is_write: bool,
        run: impl Fn(&mut Session) -> Result<T, Trap> + Send + 'static,
    ) -> (Self, Ticket<T>) {
        let (sender, ticket) = oneshot::channel();
        (Self { is_write, ends_things: false, job: Box::new(TypedJob { run, value: None, sender }) }, ticket)
    }

    pub(super) fn run(&mut self, session: &mut Session) -> Result<(), Trap> {
        self.job.run(session)
    }

    pub(super) fn answered(self) -> Reply {
        Reply { request: self, failure: None }
    }

    pub(super) fn failed(self, failure: Unanswered) -> Reply {
        Reply { request: self, failure: Some(failure) }
    }
}

/// An answer that has passed the commit gate.
pub struct Reply {
    request: Request,
    failure: Option<Unanswered>,
}

impl Reply {
    pub fn send(self) {
        self.request.job.finish(self.failure);
    }

    /// For an answer that a failed commit has made untrue. A command fails, and a query is handed back.
    pub(crate) fn revoke(self, failure: Unanswered) -> Option<Request> {
        if !self.request.is_write {
            return Some(self.request);
        }
        self.request.failed(failure).send();
        None
    }
}

trait Job: Send {
    fn run(&mut self, session: &mut Session) -> Result<(), Trap>;
    fn finish(self: Box<Self>, failure: Option<Unanswered>);
}

struct TypedJob<F, T> {
    run: F,
    value: Option<T>,
    sender: oneshot::Sender<Result<T, Unanswered>>,
}

impl<F: Fn(&mut Session) -> Result<T, Trap> + Send, T: Send> Job for TypedJob<F, T> {
    fn run(&mut self, session: &mut Session) -> Result<(), Trap> {
        self.value = Some((self.run)(session)?);
        Ok(())
    }

    fn finish(self: Box<Self>, failure: Option<Unanswered>) {
        if let Some(reply) = failure.map(Err).or(self.value.map(Ok)) {
            // The caller may have stopped waiting.
            let _ = self.sender.send(reply);
        }
    }
}
