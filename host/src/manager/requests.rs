//! The requests of runs and jobs, kept for as long as those are, so that they can be run again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Manager;
use super::fingerprint::Fingerprint;
use super::jobs::JobSpec;
use super::runs::RunSpec;
use crate::engine::store::EventReader;
use crate::model::error::{Error, Unanswered, refused};

const PREFIX: &str = "request/";
const SWEEP_EVERY: Duration = Duration::from_secs(3600);
const SWEPT_AT_ONCE: usize = 500;

#[derive(Serialize, Deserialize)]
pub(crate) struct KeptRun {
    pub spec: RunSpec,
    /// The tenant whose token has uploaded its files.
    pub uploader: Option<String>,
}

/// The fact to store with a new run or job. Secrets must not outlast their containers, so a request with any is not kept.
pub(super) fn fact(kind: &str, name: &str, request: &Fingerprint, kept: &impl Serialize) -> (String, Option<String>) {
    (format!("{PREFIX}{kind}/{name}"), serde_json::to_string(kept).ok().filter(|_| !request.has_secrets()))
}

async fn find<T: for<'a> Deserialize<'a>>(store: &EventReader, kind: &str, name: &str) -> Result<T, Error> {
    let text = store
        .fact(format!("{PREFIX}{kind}/{name}"))
        .await
        .map_err(|error| Unanswered::Unavailable(format!("{error:#}")))?;
    text.and_then(|text| serde_json::from_str(&text).ok()).ok_or_else(|| {
        let causes = "it held secrets, or came from an outside scheduler or an older Berth";
        refused("not-found", format!("the request of {kind} {name} is not kept, since {causes}; submit it anew"))
    })
}

impl Manager {
    pub(crate) async fn request_of_run(&self, store: &EventReader, name: &str) -> Result<KeptRun, Error> {
        self.caller.own(name, self.handle.run(name).await?)?;
        find(store, "run", name).await
    }

    pub(crate) async fn request_of_job(&self, store: &EventReader, name: &str) -> Result<JobSpec, Error> {
        let tenant = Some(self.job(name).await?.tenant);
        Ok(JobSpec { tenant, ..find(store, "job", name).await? })
    }
}

/// Until it is dropped.
pub(crate) async fn keep_sweeping(manager: Manager, store: EventReader) {
    loop {
        let kept = store.facts_under(PREFIX.to_owned()).await.unwrap_or_default();
        let names: Vec<_> = kept.into_iter().map(|(name, _)| name).collect();
        for names in names.chunks(SWEPT_AT_ONCE).map(<[_]>::to_vec) {
            // In one step with the check, since a name may be used again. After a failure, the next round will do.
            let swept = manager.handle.write(move |session| {
                for key in &names {
                    let is_gone = match key.split_once('/') {
                        Some(("run", name)) => session.get_run(name)?.is_none(),
                        Some(("job", name)) => session.get_job(name)?.is_none(),
                        _ => false,
                    };
                    if is_gone {
                        session.set_fact(format!("{PREFIX}{key}"), None);
                    }
                }
                Ok(())
            });
            let _ = swept.await;
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}
