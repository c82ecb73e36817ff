//! What the host does for runs: their files, and what they leave behind. The component decides the rest.

mod attended;
mod commands;
pub mod evidence;
mod fingerprint;
mod names;
pub(crate) mod output;
mod sizing;
mod spec;
pub mod uploads;
mod view;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use attended::Attended;
use evidence::Evidence;
pub(crate) use fingerprint::Fingerprint;
pub use names::{Digest, FileName};
pub use output::ClientFolder;
pub use spec::{InheritedFiles, RunSpec, SparkApplication};
pub(crate) use spec::{fresh_name, program_name};
use uploads::Uploads;
pub use view::Run;
pub(crate) use view::is_final;

use crate::access::Caller;
use crate::contract::{RunStatus, property};
use crate::manager::{Error, Manager, invalid};

/// The component names a run's group like this, followed by the run's name.
const GROUP_PREFIX: &str = "run.";
/// What an outside scheduler places is a run, in a cluster whose name is this and the run's.
pub(crate) const PLACEMENT_PREFIX: &str = "placed.";

/// A template's option, and a run's annotation: the uploads that it needs, by their names in its working folder.
const FILES: &str = "berth.files";
/// Annotations: what tells one request from another, and what a list shows of it.
pub(crate) const REQUEST: &str = "request";
pub(crate) const APPLICATION: &str = "application";
/// An annotation of a run that an outside scheduler has placed.
const INSTANCE: &str = "instance";
/// Annotations: what the component records the run under, and what size was chosen for it.
pub(crate) const WORKLOAD: &str = "workload";
const SIZING: &str = "sizing";

/// An annotation of a cluster that exists only to hold one run.
pub(crate) const RUN_ALONE: &str = "run-alone";

const SWEEP_EVERY: Duration = Duration::from_secs(3600);
const PAGE: u32 = 1000;

type Files = BTreeMap<FileName, Digest>;

/// Takes requests about runs. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Runs {
    pub manager: Manager,
    pub uploads: Arc<Uploads>,
    pub evidence: Arc<Evidence>,
}

impl Runs {
    pub fn on_behalf_of(&self, caller: Caller) -> Self {
        let mut runs = self.clone();
        runs.manager.caller = caller;
        runs
    }

    /// What the caller's upload is stored under. To know a file's hash gives no tenant another's file.
    pub fn upload_key(&self, content: &Digest) -> Digest {
        let own = self.manager.caller.tenant().map(|tenant| Digest::of(format!("{tenant}/{content}").as_bytes()));
        own.unwrap_or_else(|| content.clone())
    }

    pub fn check_takes_files(&self) -> Result<(), Error> {
        self.manager.caller.check_runtime(&*self.manager.runtime)?;
        let refusal = "this server's runtime cannot put files into a container, as only `process` and `docker` can; \
            name them by URL, such as s3a://bucket/app.py, or local:/path/app.py for one that is there already";
        if self.manager.runtime.takes_files() { Ok(()) } else { Err(invalid(refusal.to_owned())) }
    }

    pub async fn get(&self, name: &str) -> Result<Run, Error> {
        Ok(self.view(self.manager.caller.own(name, self.status(name).await?)?).await)
    }

    /// Answers when the run is in `state`, when it has ended, or at the timeout.
    pub async fn wait(&self, name: &str, state: &str, timeout: Duration) -> Result<Run, Error> {
        let pending = || async {
            let run = self.status(name).await.ok().flatten()?;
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
            session.guest.list_runs(caller.tenant(), cluster.as_deref(), ended, after.as_deref(), limit)
        });
        Ok(list.await?)
    }

    async fn status(&self, name: &str) -> Result<Option<RunStatus>, Error> {
        let name = name.to_owned();
        Ok(self.manager.handle.read(move |session| session.guest.get_run(&name)).await?)
    }

    async fn view(&self, status: RunStatus) -> Run {
        let mut run = Run::from(status);
        if let Some(container) = run.container.as_ref().filter(|_| run.has_ended()) {
            run.logs = self.evidence.of_run(container).await;
        }
        run
    }

    /// Removes the uploads that have lain unused for this long.
    pub async fn sweep_uploads(&self, age: Duration) -> Result<(), Error> {
        if self.uploads.older_than(age).is_empty() {
            return Ok(());
        }
        let everybodys = self.on_behalf_of(Caller::sole_user());
        let (mut needed, mut after) = (HashSet::new(), None);
        loop {
            let page = everybodys.list(None, Some(false), after, PAGE).await?;
            let lists = page.iter().filter_map(|run| annotation(run, FILES));
            needed.extend(lists.filter_map(|list| serde_json::from_str(list).ok()).flat_map(Files::into_values));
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

/// The annotations of an outside scheduler's run.
pub(crate) fn notes_on_placement(command: &[String], instance: &str) -> BTreeMap<String, String> {
    let application = spec::program_name(command.first().map_or("", String::as_str));
    BTreeMap::from([(APPLICATION.into(), application.into()), (INSTANCE.into(), instance.into())])
}

fn annotation<'a>(run: &'a RunStatus, name: &str) -> Option<&'a String> {
    property(&run.annotations, name)
}
