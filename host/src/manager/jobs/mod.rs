//! Jobs, as a [`Manager`] takes and answers them. The component runs them, and `logs` saves their tasks' output.

mod commands;
mod spec;
mod view;

use std::time::Duration;

pub use spec::JobSpec;
pub use view::{Job, Task};

use super::Manager;
use crate::manager::gather::gather;
use crate::model::error::Error;
use crate::model::names::CLUSTER_PREFIX;
use crate::model::views::is_final;

impl Manager {
    pub async fn job(&self, name: &str) -> Result<Job, Error> {
        Ok(self.caller.own(name, self.handle.job(name).await?)?.into())
    }

    /// Answers when the job is in `state`, when it has ended, or at the timeout.
    pub async fn wait_for_job(&self, name: &str, state: &str, timeout: Duration) -> Result<Job, Error> {
        let pending = || async {
            let job = self.handle.job(name).await.ok().flatten()?;
            let is_pending = self.caller.sees(&job.tenant) && job.state != state && !is_final(&job.state);
            is_pending.then(|| format!("{CLUSTER_PREFIX}{name}"))
        };
        self.handle.wait_while(timeout, pending).await;
        self.job(name).await
    }

    /// Up to `limit` jobs whose names sort after `after`; with `ended`, only those that have, or have not.
    pub async fn jobs(&self, ended: Option<bool>, after: Option<String>, limit: u32) -> Result<Vec<Job>, Error> {
        let caller = self.caller.clone();
        let page = self.handle.read(move |session| session.list_jobs(caller.tenant(), ended, after.as_deref(), limit));
        Ok(page.await?.into_iter().map(Job::from).collect())
    }

    /// Up to `limit` of a job's tasks, from the one with index `first`; with `state`, only those that are in it.
    pub async fn tasks(&self, job: &str, state: Option<&str>, first: u32, limit: u32) -> Result<Vec<Task>, Error> {
        let page_after = |last: Option<&Task>, size| {
            let (caller, job, first) = (self.caller.clone(), job.to_owned(), last.map_or(first, |task| task.index + 1));
            let page = self.handle.read(move |session| match caller.own(&job, session.get_job(&job)?) {
                Ok(_) => session.list_tasks(&job, first, size),
                Err(refusal) => Ok(Err(refusal)),
            });
            async { Ok(page.await??.into_iter().map(Task::from).collect()) }
        };
        gather(limit, page_after, |task| state.is_none_or(|state| state == task.state)).await
    }
}
