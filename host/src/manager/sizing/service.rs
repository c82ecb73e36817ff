//! What a running manager does with its history.

use tokio::sync::Semaphore;

use super::entry::{Import, Imported};
use super::view::{Advice, Question};
use crate::manager::Manager;
use crate::manager::access::AuditEntry;
use crate::model::contract::{DEFAULT_TENANT, HistoryEntry, SizingEvidence};
use crate::model::error::{Error, Unanswered, invalid};

/// Each takes a core for up to a few seconds.
static PREDICTIONS: Semaphore = Semaphore::const_new(2);

impl Manager {
    pub(crate) async fn recommend(&self, tenant: Option<String>, question: &Question) -> Result<Advice, Error> {
        let tenant = self.caller.claim(tenant)?;
        let _permit = self.caller.lock_prediction().await;
        let permit = PREDICTIONS.acquire().await;
        let program = self.handle.read(|session| Ok(session.program())).await?;
        let (SizingEvidence { trials, catalog, .. }, goal) = (self.sizing_evidence(tenant).await?, question.to_goal());
        let predicted = tokio::task::spawn_blocking(move || {
            let _held = permit;
            program.recommend(&trials, &catalog, &goal)
        });
        let answer = predicted.await.map_err(|error| Unanswered::Unavailable(error.to_string()))?;
        Ok(answer.map_err(|trap| Unanswered::Trapped(trap.to_string()))??.into())
    }

    pub(crate) async fn sizing_evidence(&self, tenant: Option<String>) -> Result<SizingEvidence, Error> {
        Ok(self.handle.read(move |session| session.get_evidence(tenant.as_deref())).await??)
    }

    pub(crate) async fn history(
        &self,
        workload: Option<String>,
        after: u64,
        limit: u32,
    ) -> Result<Vec<HistoryEntry>, Error> {
        let caller = self.caller.clone();
        let page =
            self.handle.read(move |session| session.list_history(caller.tenant(), workload.as_deref(), after, limit));
        Ok(page.await?)
    }

    pub(crate) async fn import_history(&self, Import { tenant, runs }: Import) -> Result<Imported, Error> {
        let (caller, tenant) = (self.caller.clone(), self.caller.claim(tenant)?);
        let trials =
            runs.iter().zip(1..).map(|(run, number)| run.to_trial().map_err(|cause| format!("run {number}: {cause}")));
        let trials = trials.collect::<Result<Vec<_>, _>>().map_err(invalid)?;
        let imported = self.handle.write(move |session| {
            Ok(session.import_trials(tenant.as_deref(), &trials)?.inspect(|added| {
                if *added > 0 {
                    caller.audit(session, entry("import-history", format!("imported {added} runs"), &tenant));
                }
            }))
        });
        let added = imported.await??;
        Ok(Imported { added, skipped: (runs.len() as u32).saturating_sub(added) })
    }

    /// Returns how many runs there were.
    pub(crate) async fn forget_workload(&self, tenant: Option<String>, workload: String) -> Result<u32, Error> {
        let (caller, tenant) = (self.caller.clone(), self.caller.claim(tenant)?);
        let forgotten = self.handle.write(move |session| {
            Ok(session.forget_workload(tenant.as_deref(), &workload)?.inspect(|_| {
                caller.audit(session, entry("forget-history", format!("removed the history of {workload}"), &tenant));
            }))
        });
        Ok(forgotten.await??)
    }
}

fn entry(command: &'static str, what: String, tenant: &Option<String>) -> AuditEntry {
    AuditEntry {
        tenant: Some(tenant.as_deref().unwrap_or(DEFAULT_TENANT).to_owned()),
        ..AuditEntry::on_server(command, what)
    }
}
