//! A pod, from its creation to its removal.
//!
//! Its Secret is created after it and deleted before it. A pod cannot start without one, so a late one starts nothing, and
//! a Secret without a pod shows that the pod has been there.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::manifest::{self, ADOPTION, CONTAINER, INSTANCE, KEEPER, MAIN, UPLOAD};
use super::namespace::{Namespace, allow, failed_to, owned_by};
use super::status;
use crate::backends::files::PlaceOptions;
use crate::backends::label;
use crate::model::contract::{CallError, CallResult, ContainerRequest, ErrorKind, Exit, ListedContainer};

/// For time limits, and for while the watch is down.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// After this long the manager is told what the pod waits for, so that it can show that, and asks again.
const PATIENCE: Duration = Duration::from_secs(30);

impl Namespace {
    pub async fn place(&self, instance: &str, request: ContainerRequest, with: PlaceOptions) -> CallResult<()> {
        let (id, began) = (request.id.clone(), Instant::now());
        let (pod, secret) = manifest::build(instance, request, &with, &self.config)?;
        self.create(&id, &pod, &secret).await?;
        let mut has_uploaded = false;
        loop {
            let refusal = |pod: &Pod| status::refusal(pod, self.config.scheduling_timeout.0);
            let awaits_files = |pod: &Pod| !has_uploaded && status::is_running(pod, UPLOAD);
            let is_due = |pod: &Pod| {
                status::has_started(pod) || refusal(pod).is_some() || awaits_files(pod) || began.elapsed() > PATIENCE
            };
            // The next listing tells of one that has gone.
            let Some(pod) = self.await_pod(&id, is_due).await? else { return Ok(()) };
            match refusal(&pod) {
                Some(error) if error.kind == ErrorKind::NoCapacity => return self.withdraw(&pod).await.and(Err(error)),
                Some(error) => return Err(error),
                None if status::has_started(&pod) => return Ok(()),
                None if awaits_files(&pod) => self.upload(&pod, &with.files).await?,
                None => return Err(CallError::unknown(format!("its pod waits for: {}", status::waiting_for(&pod)))),
            }
            has_uploaded = true;
        }
    }

    async fn create(&self, id: &str, pod: &Pod, secret: &Secret) -> CallResult<()> {
        let (handle, how) = (self.locks.handle(id), PostParams::default());
        let _permit = handle.lock().await;
        if handle.is_unplaced() {
            return Err(CallError::fatal(format!("container {id} has been unplaced")));
        }
        if self.secrets.get_metadata_opt(&pod.name_any()).await.map_err(failed_to("read the pod's Secret"))?.is_some() {
            return Ok(());
        }
        // A quota would refuse even one that is there already.
        if self.find(id).await?.is_none() {
            allow(&[409], self.pods.create(&how, pod).await).map_err(failed_to("create the pod"))?;
        }
        self.secrets.create(&how, secret).await.map(drop).map_err(failed_to("create the pod's Secret"))
    }

    /// It fails if the pod has changed since, as it may then have a node.
    async fn withdraw(&self, pod: &Pod) -> CallResult<()> {
        let unchanged = Preconditions { resource_version: pod.resource_version(), uid: pod.uid() };
        self.delete(&pod.name_any(), DeleteParams::default().preconditions(unchanged)).await
    }

    async fn delete(&self, name: &str, how: DeleteParams) -> CallResult<()> {
        let deleted = self.secrets.delete(name, &DeleteParams::default()).await;
        allow(&[404], deleted).map_err(failed_to("delete the pod's Secret"))?;
        allow(&[404], self.pods.delete(name, &how).await).map(drop).map_err(failed_to("delete the pod"))
    }

    pub async fn unplace(&self, id: &str) -> CallResult<()> {
        let handle = self.locks.handle(id);
        handle.mark_unplaced();
        let _permit = handle.lock().await;
        self.delete(&self.name_of(id), DeleteParams::default()).await?;
        if self.await_pod(id, status::is_abandoned).await?.is_some() {
            self.delete(&self.name_of(id), DeleteParams::default().grace_period(0)).await?;
        }
        Ok(())
    }

    /// Only one with a keeper can be stopped and still be read.
    pub async fn halt(&self, id: &str) -> CallResult<()> {
        for signal in ["TERM", "KILL"] {
            let is_haltable = |pod: &Pod| status::is_running(pod, KEEPER) && status::exit(pod).is_none();
            let Some(pod) = self.find(id).await?.filter(is_haltable) else { return Ok(()) };
            // If it fails, the pod's deletion ends it all the same.
            if self.signal(&pod, signal).await.is_ok() {
                let _ =
                    timeout(self.config.stop_grace.0, self.await_pod(id, |pod| !status::is_running(pod, MAIN))).await;
            }
        }
        Ok(())
    }

    /// `None` once it is gone.
    async fn await_pod(&self, id: &str, is_due: impl Fn(&Pod) -> bool) -> CallResult<Option<Pod>> {
        let (name, mut changes) = (self.name_of(id), self.changes.subscribe());
        loop {
            match self.find(id).await? {
                Some(pod) if !is_due(&pod) => {}
                found => return Ok(found),
            }
            let _ =
                timeout(LOOK_EVERY, async { while changes.recv().await.is_ok_and(|changed| changed != name) {} }).await;
        }
    }

    fn on_instance(&self, owner: &str, instance: &str) -> ListParams {
        ListParams::default().labels(&format!("{},{INSTANCE}={}", owned_by(owner), manifest::label_value(instance)))
    }

    pub async fn list(&self, instance: &str, owner: &str) -> CallResult<Vec<ListedContainer>> {
        let mut listed = Vec::new();
        for pod in self.pods.list(&self.on_instance(owner, instance)).await.map_err(failed_to("list pods"))? {
            let id = status::annotation(&pod, CONTAINER).to_owned();
            let extensions = label::listed(status::annotation(&pod, ADOPTION), status::address(&pod));
            // One pod that cannot be looked into says nothing of the others.
            listed.push(ListedContainer { id, exit: self.exit_of(&pod).await.unwrap_or_default(), extensions });
        }
        Ok(listed)
    }

    pub async fn clear(&self, instance: &str) -> CallResult<()> {
        let (which, how) = (self.on_instance(&self.owner, instance), DeleteParams::default());
        self.secrets.delete_collection(&how, &which).await.map_err(failed_to("delete Secrets"))?;
        self.pods.delete_collection(&how, &which).await.map(drop).map_err(failed_to("delete pods"))
    }

    async fn exit_of(&self, pod: &Pod) -> CallResult<Option<Exit>> {
        Ok(match status::exit(pod) {
            Some(exit) if exit == Exit::new(Some(0), String::new(), None) => {
                Some(Exit::new(Some(0), String::new(), self.lost_output(pod).await?))
            }
            other => other,
        })
    }

    /// Until it is dropped. It lists again when the watch has expired, and what it misses a listing finds.
    pub async fn watch(self: Arc<Self>) {
        let which = watcher::Config::default().labels(&owned_by(&self.owner));
        let mut events = std::pin::pin!(watcher::watcher(self.pods.clone(), which).default_backoff());
        let (mut reported, mut reports) = (HashSet::new(), JoinSet::new());
        while let Some(event) = events.next().await {
            while reports.try_join_next().is_some() {}
            let (pod, is_gone) = match event {
                Ok(Event::Apply(pod) | Event::InitApply(pod)) => (pod, false),
                Ok(Event::Delete(pod)) => (pod, true),
                Ok(Event::Init) => {
                    reported.clear();
                    continue;
                }
                Ok(Event::InitDone) | Err(_) => continue,
            };
            let _ = self.changes.send(pod.name_any());
            // One that was turned away has not run, and its place tells of that.
            let has_node = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
            let has_run = has_node && status::refusal(&pod, Duration::ZERO).is_none();
            let is_news = match is_gone {
                true => !reported.remove(&pod.name_any()),
                false => status::exit(&pod).is_some() && reported.insert(pod.name_any()),
            };
            if is_news && has_run {
                reports.spawn(self.clone().report(pod, is_gone));
            }
        }
    }

    async fn report(self: Arc<Self>, pod: Pod, is_gone: bool) {
        let exit = if is_gone { Ok(Some(status::last_word(&pod))) } else { self.exit_of(&pod).await };
        let Ok(Some(exit)) = exit else { return };
        let id = status::annotation(&pod, CONTAINER);
        let log_tail = self.last_lines(id).await;
        self.reporter.container_exited(id.to_owned(), Exit { log_tail, ..exit }).await;
    }
}
