//! A running manager, for the HTTP API and for programs that embed Berth.

pub mod access;
mod annotations;
pub mod clusters;
pub mod dispatch;
mod fingerprint;
mod fleet;
pub mod gather;
pub mod jobs;
pub mod logs;
mod naming;
pub mod output;
pub mod pages;
mod pools;
pub mod queue;
pub mod requests;
pub mod runs;
pub mod sampler;
pub mod schedulers;
pub mod schedules;
pub mod service;
pub mod sizing;
pub mod spending;
pub mod uploads;
pub mod vault;
pub mod waits;
pub mod webhooks;

use std::sync::Arc;

use access::{AuditEntry, Caller};
use service::Handle;

use crate::backends::client::RuntimeClient;
use crate::config::file::JobDefaults;
use crate::engine::component::{Session, Trap};
use crate::model::contract::{Event, Refusal, Template};
use crate::model::error::{Error, Unanswered};
use crate::model::units::Size;
use crate::spark::Platform;

/// Takes requests for a running manager. A change is durable once it has returned. Cheap to clone.
#[derive(Clone)]
pub struct Manager {
    /// Whom it acts for.
    pub(crate) caller: Caller,
    pub(crate) handle: Handle,
    pub(crate) runtime: RuntimeClient,
    pub(crate) container_memory: Size,
    pub(crate) job_defaults: JobDefaults,
    pub(crate) spark: Arc<Platform>,
    pub(crate) waits: Arc<waits::Waits>,
}

impl Manager {
    /// For commands that stop work or spending, which get through on a full disk.
    pub(crate) fn ending(&self) -> Self {
        Self { handle: self.handle.ending(true), ..self.clone() }
    }

    /// Runs a command, and unless it is refused, records it in the same commit.
    async fn order<T: Send + 'static>(
        &self,
        entry: AuditEntry,
        command: impl Fn(&mut Session) -> Result<Result<T, Refusal>, Trap> + Send + 'static,
    ) -> Result<T, Error> {
        let caller = self.caller.clone();
        let outcome =
            self.handle.write(move |session| Ok(command(session)?.inspect(|_| caller.audit(session, entry.clone()))));
        Ok(outcome.await??)
    }

    /// Even for a server's sole user. A fact of the host's is stored, or deleted, in the same commit.
    pub(crate) async fn record_always(
        &self,
        entry: AuditEntry,
        fact: Option<(String, Option<String>)>,
    ) -> Result<(), Unanswered> {
        let caller = self.caller.audited();
        let written = self.handle.write(move |session| {
            if let Some((name, value)) = fact.clone() {
                session.set_fact(name, value);
            }
            caller.audit(session, entry.clone());
            Ok(())
        });
        written.await
    }

    /// Stores or deletes facts of the host's, in one commit with the events that tell of them.
    async fn store_facts(&self, facts: Vec<(String, Option<String>)>, events: Vec<Event>) -> Result<(), Unanswered> {
        let written = self.handle.write(move |session| {
            facts.iter().for_each(|(name, value)| session.set_fact(name.clone(), value.clone()));
            events.iter().for_each(|event| session.record(Event { at: session.now(), ..event.clone() }));
            Ok(())
        });
        written.await
    }

    /// Refuses what the caller is not granted.
    fn check_grants(&self, template: &Template) -> Result<(), Refusal> {
        self.caller.check_runtime(&self.runtime)?;
        self.caller.check_template(template, &self.spark.options)
    }

    /// For what is done outside the component.
    pub(crate) async fn record(&self, entry: AuditEntry) -> Result<(), Error> {
        if self.caller.is_audited() { self.order(entry, |_| Ok(Ok(()))).await } else { Ok(()) }
    }
}
