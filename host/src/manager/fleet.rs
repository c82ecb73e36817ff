//! What an operator can do to the fleet.

use super::Manager;
use super::access::AuditEntry;
use crate::model::error::Error;
use crate::model::units::Span;
use crate::model::views::{Consolidation, Instance};

impl Manager {
    /// The whole fleet.
    pub async fn instances(&self) -> Result<Vec<Instance>, Error> {
        Ok(self.handle.instances(None, u32::MAX).await?.into_iter().map(Instance::from).collect())
    }

    /// Terminates an instance or an orphan. One that has containers is drained first, or else refused.
    pub async fn release(&self, id: &str, drain: bool) -> Result<(), Error> {
        let (entry, id) = (AuditEntry::on_server("release", format!("released instance {id}")), id.to_owned());
        self.ending().order(entry, move |session| session.release(&id, drain)).await
    }

    pub(crate) async fn drain(&self, id: String) -> Result<(), Error> {
        let entry = AuditEntry::on_server("drain", format!("drained instance {id}"));
        self.order(entry, move |session| session.drain(&id)).await
    }

    pub(crate) async fn undrain(&self, id: String) -> Result<(), Error> {
        let entry = AuditEntry::on_server("undrain", format!("reopened instance {id}"));
        self.order(entry, move |session| session.undrain(&id)).await
    }

    pub(crate) async fn interrupt(&self, id: String, notice: Span) -> Result<(), Error> {
        let entry = AuditEntry::on_server("interrupt", format!("interrupted instance {id}"));
        self.ending().order(entry, move |session| session.interrupt(&id, notice.millis())).await
    }

    /// Begins every move that would be of use, without waiting for it to be due. Returns what there was to do.
    pub(crate) async fn consolidate(&self) -> Result<Consolidation, Error> {
        let entry = AuditEntry::on_server("consolidate", "asked for consolidation".to_owned());
        let survey = self.order(entry, |session| {
            let survey = session.get_survey()?;
            Ok(session.consolidate()?.map(|()| survey))
        });
        Ok(survey.await?.into())
    }

    pub(crate) async fn resume_launches(&self) -> Result<Vec<String>, Error> {
        let entry = AuditEntry::on_server("resume-launches", "resumed launches".to_owned());
        self.order(entry, |session| session.resume_launches().map(Ok)).await
    }

    /// A cluster or a job that a restore has paused, or without a name, all of them.
    pub(crate) async fn resume_paused(&self, name: Option<String>) -> Result<Vec<String>, Error> {
        let what = format!("resumed {} after a restore", name.as_deref().unwrap_or("everything"));
        self.order(AuditEntry::on_server("resume", what), move |session| session.resume_paused(name.as_deref())).await
    }
}
