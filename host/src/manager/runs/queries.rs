//! Reading runs, and sweeping the uploads that none needs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::view::Run;
use crate::backends::logs::LogStart;
use crate::manager::Manager;
use crate::manager::access::Caller;
use crate::manager::logs::LogArchive;
use crate::manager::uploads::{self, Uploads};
use crate::model::attachments::Attachments;
use crate::model::contract::RunStatus;
use crate::model::error::{Error, invalid};
use crate::model::views::is_final;
use crate::spark::{SparkState, failure};
use crate::util::digest::Digest;

const SWEEP_EVERY: Duration = Duration::from_secs(3600);
const PAGE: u32 = 1000;

/// Takes requests about runs. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Runs {
    pub manager: Manager,
    pub uploads: Arc<Uploads>,
    pub archive: Arc<LogArchive>,
    /// The tenant whose uploads a request names.
    pub uploader: Option<String>,
}

impl Runs {
    pub fn on_behalf_of(&self, caller: Caller) -> Self {
        let mut runs = self.clone();
        runs.uploader = caller.tenant().map(str::to_owned);
        runs.manager.caller = caller;
        runs
    }

    /// What the caller's upload is stored under. To know a file's hash gives no tenant another's file.
    pub fn upload_key(&self, content: &Digest) -> Digest {
        let own = self.uploader.as_ref().map(|tenant| Digest::of(format!("{tenant}/{content}").as_bytes()));
        own.unwrap_or_else(|| content.clone())
    }

    pub fn check_takes_files(&self) -> Result<(), Error> {
        self.manager.caller.check_runtime(&self.manager.runtime)?;
        let refusal = "this server's runtime cannot put files into a container, as only `process`, `docker` and `kubernetes` can; \
            name them by URL, such as s3a://bucket/app.py, or local:/path/app.py for one that is there already";
        if self.manager.runtime.takes_files() { Ok(()) } else { Err(invalid(refusal.to_owned())) }
    }

    pub async fn get(&self, name: &str) -> Result<Run, Error> {
        Ok(self.view(self.manager.caller.own(name, self.manager.handle.run(name).await?)?).await)
    }

    /// Answers when the run is in `state`, when it has ended, or at the timeout.
    pub async fn wait(&self, name: &str, state: &str, timeout: Duration) -> Result<Run, Error> {
        let pending = || async {
            let run = self.manager.handle.run(name).await.ok().flatten()?;
            (self.manager.caller.sees(&run.tenant) && run.state != state && !is_final(&run.state))
                .then_some(run.cluster)
        };
        self.manager.handle.wait_while(timeout, pending).await;
        self.get(name).await
    }

    pub async fn list(
        &self,
        cluster: Option<String>,
        ended: Option<bool>,
        after: Option<String>,
        limit: u32,
    ) -> Result<Vec<RunStatus>, Error> {
        let caller = self.manager.caller.clone();
        let list = self.manager.handle.read(move |session| {
            session.list_runs(caller.tenant(), cluster.as_deref(), ended, after.as_deref(), limit)
        });
        Ok(list.await?)
    }

    pub(super) async fn view(&self, status: RunStatus) -> Run {
        let mut run = self.manager.waits.told_of_run(status.into());
        if let Some(container) = run.container.as_ref().filter(|_| run.has_ended()) {
            run.logs = self.archive.of_run(container).await;
        }
        run.cause = self.cause_of(&run).await;
        run
    }

    pub async fn cause_of(&self, run: &Run) -> Option<String> {
        if run.reason_code.as_deref() == Some("leader-lost") {
            let cluster = self.manager.handle.cluster(&run.cluster).await.ok()??;
            return SparkState::of(&cluster.annotations).map(|_| failure::MASTER_DIED.to_owned());
        }
        // A cause that the runtime has named is better than any in the output.
        let is_bare = run.reason.as_ref()?.ends_with(&format!("exited with code {}", run.exit_code?));
        let container = run.container.as_ref().filter(|_| is_bare && run.has_ended())?;
        let end = self.archive.read(&self.manager.caller, container, "", LogStart::TailBytes(failure::SEARCHED_BYTES));
        failure::cause(&end.await.ok()??.chunk.text)
    }

    /// Removes the uploads that have lain unused for this long.
    pub async fn sweep_uploads(&self, age: Duration) -> Result<(), Error> {
        if self.uploads.older_than(age).is_empty() {
            return Ok(());
        }
        let everybodys = self.on_behalf_of(Caller::sole_user());
        let (mut needed, mut after) = (HashSet::new(), None);
        loop {
            let mut page = everybodys.list(None, Some(false), after, PAGE).await?;
            for run in &mut page {
                needed.extend(Attachments::take(&mut run.extensions).map_err(invalid)?.uploads.into_values());
            }
            let Some(last) = page.last() else { break };
            after = Some(last.name.clone());
        }
        tokio::task::block_in_place(|| self.uploads.remove_older_than(age, &needed));
        Ok(())
    }

    pub async fn keep_sweeping(self) {
        loop {
            // If the manager cannot answer now, the next round will do.
            let _ = self.sweep_uploads(uploads::KEPT_FOR).await;
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }
}
