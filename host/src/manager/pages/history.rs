//! History servers. Each is a cluster of its run's tenant, so quotas, grants and the bill apply as to any other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::entry::Entry;
use crate::manager::Manager;
use crate::manager::annotations::HISTORY_OF;
use crate::manager::clusters::spec::ClusterSpec;
use crate::manager::gather::gather;
use crate::manager::logs::EventLog;
use crate::manager::runs::{RunSpec, Runs};
use crate::model::attachments::Attachments;
use crate::model::contract::{ClusterStatus, RunStatus, property, running, to_properties};
use crate::model::error::{Error, Unanswered, invalid, refused};
use crate::spark::SparkState;
use crate::spark::event_log::{HISTORY, application_of};
use crate::util::random;
use crate::util::sync::lock;

const CHECK_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Histories {
    /// By cluster.
    used_at: Mutex<HashMap<String, Instant>>,
    /// So that two requests do not start one with two secrets.
    turn: tokio::sync::Mutex<()>,
}

pub(super) fn cluster_of(run: &RunStatus) -> String {
    RunSpec::name_for_key(&format!("history/{}/{}", run.name, run.container.as_deref().unwrap_or_default()))
}

impl Histories {
    pub(super) fn note_use(&self, cluster: &str) {
        lock(&self.used_at).get_mut(cluster).into_iter().for_each(|at| *at = Instant::now());
    }

    pub(super) async fn entry(&self, runs: &Runs, run: &RunStatus, installation: SparkState) -> Result<Entry, Error> {
        let (name, handle, _permit) = (cluster_of(run), &runs.manager.handle, self.turn.lock().await);
        let known = handle.cluster(&name).await?.filter(|cluster| cluster.tenant == run.tenant);
        let reason = known.as_ref().and_then(|cluster| cluster.reason.as_ref());
        let reason = reason.map(|reason| format!(": {}", reason.message)).unwrap_or_default();
        // Told once, so that the next request tries again.
        if known.as_ref().is_some_and(|cluster| cluster.state == "failed")
            && lock(&self.used_at).remove(&name).is_some()
        {
            return Err(invalid(format!("the history server, cluster {name}, has failed{reason}")));
        }
        let Some(cluster) = known.filter(|cluster| !cluster.has_ended()) else {
            start(runs, &name, run, installation).await?;
            lock(&self.used_at).insert(name, Instant::now());
            return Ok(Entry::Waiting("its history server is starting".to_owned()));
        };
        self.note_use(&name);
        let containers = handle.all_containers(&name).await?;
        Ok(match (running(&containers, HISTORY).first(), property(&cluster.annotations, HISTORY_OF)) {
            (Some(server), Some(application)) if cluster.state == "running" => {
                Entry::Open { container: server.id.clone(), path: format!("history/{application}/jobs/") }
            }
            _ => Entry::Waiting(format!("its history server is {}{reason}", cluster.state)),
        })
    }

    /// Until it is dropped.
    pub async fn stop_idle_ones(self: Arc<Self>, manager: Manager) {
        let page_after = |last: Option<&ClusterStatus>, size| {
            let page = manager.handle.clusters(None, last.map(|last| last.name.clone()), size);
            async { Ok(page.await?) }
        };
        let is_one =
            |cluster: &ClusterStatus| property(&cluster.annotations, HISTORY_OF).is_some() && !cluster.has_ended();
        let from_before = loop {
            match gather(u32::MAX, page_after, is_one).await {
                Ok(found) => break found,
                Err(_) => tokio::time::sleep(CHECK_EVERY).await,
            }
        };
        lock(&self.used_at).extend(from_before.into_iter().map(|cluster| (cluster.name, Instant::now())));
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let _permit = self.turn.lock().await;
            let idle: Vec<_> =
                lock(&self.used_at).extract_if(|_, at| at.elapsed() > manager.spark.history_idle).collect();
            for (name, at) in idle {
                if let Err(Error::Unanswered(_)) = manager.down(&name).await {
                    lock(&self.used_at).insert(name, at);
                }
            }
        }
    }
}

async fn start(runs: &Runs, name: &str, run: &RunStatus, installation: SparkState) -> Result<(), Error> {
    let unavailable = |error: anyhow::Error| Unanswered::Unavailable(format!("{error:#}"));
    let kept = runs.archive.events_of(run.container.as_deref().unwrap_or_default()).await.map_err(unavailable)?;
    let EventLog { name: file, content } = kept.ok_or_else(|| {
        let causes = "it ended before Spark had started, its settings put the log elsewhere, or its logs have expired";
        refused("not-found", format!("Berth has no event log of run {}: {causes}", run.name))
    })?;
    let state = SparkState {
        cluster: name.to_owned(),
        secret: Some(random::hex::<32>().map_err(unavailable)?),
        ..installation
    };
    let group = runs.manager.spark.history_server(&state, &file, content.len()).map_err(invalid)?;
    let spec = ClusterSpec { tenant: Some(run.tenant.clone()), groups: vec![group], ..ClusterSpec::default() };
    let mut spec = runs.manager.prepare(name, spec).await?;

    let mut annotations = state.to_annotations().map_err(invalid)?;
    annotations.insert(HISTORY_OF.to_owned(), application_of(&file).unwrap_or_default().to_owned());
    spec.annotations = to_properties(&annotations);
    let stored =
        tokio::task::block_in_place(|| runs.uploads.store(&content)).map_err(|error| unavailable(error.into()))?;
    let uploads = [(file.try_into().map_err(invalid)?, stored)].into();
    spec.groups[0].template.extensions.extend(Attachments { uploads, ..Attachments::default() }.into_extensions());
    runs.manager.apply_prepared(spec).await.map(drop)
}
