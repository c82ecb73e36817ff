//! Containers as the pods of one Kubernetes namespace.
//!
//! An instance here is only an allowance that Berth packs containers into, and is recorded as `local` ones are.
//! Kubernetes chooses the nodes.

mod commands;
mod config;
mod files;
mod lifecycle;
mod logs;
mod manifest;
mod namespace;
mod status;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use async_trait::async_trait;
pub use config::Config;
use config::Options;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use manifest::{INSTANCE, MAIN, OWN_ADDRESS, label_value};
use namespace::{Namespace, failed_to, owned_by};
use tokio::task::JoinSet;

use crate::backends::capabilities::{Capabilities, Checks, ContainerFiles, Exec, InstanceHooks, LogStream};
use crate::backends::files::{FileSearch, PlaceOptions};
use crate::backends::inbox::Reporter;
use crate::backends::logs::{LogChunk, LogStart, LogUpdate};
use crate::backends::provider::Provider;
use crate::backends::providers::sim::{Behaviour, Cloud, Sim};
use crate::backends::runtime::{Runtime, Usage};
use crate::backends::runtimes::meter::Meter;
use crate::model::clock::Clock;
use crate::model::contract::{
    CallError, CallResult, ContainerRequest, InstanceRef, LaunchRequest, ListedContainer, ListedInstance, Template,
};
use crate::model::exec::{CONTAINER_ENDED, ExecSpec, Stream};
use crate::util::digest::Digest;

const CHANGES_KEPT: usize = 1024;

pub struct Kubernetes {
    namespace: Arc<Namespace>,
    instances: Sim,
    /// What its instances' ids begin with, so that two pools can share a namespace.
    prefix: String,
    identity: String,
    meter: Meter,
    /// It begins with the first use, and ends when this is dropped.
    watch: OnceLock<JoinSet<()>>,
}

impl Kubernetes {
    /// Contacts nothing. Relative paths start from `folder`.
    pub async fn open(
        config: &Config,
        folder: &Path,
        (pool, owner): (&str, &str),
        records: &Path,
        clock: Clock,
        reporter: Reporter,
    ) -> Result<Self> {
        let access = config.access(folder).await?;
        let name = config.namespace.clone().unwrap_or_else(|| access.default_namespace.clone());
        // By its authority where it has one, since a cluster has many addresses.
        let cluster = access.root_cert.iter().flatten().next().map(|certificate| Digest::of(certificate).to_string());
        let identity = format!(
            "kubernetes:{:.16}:{name}",
            cluster.unwrap_or_else(|| Digest::of(access.cluster_url.to_string().as_bytes()).to_string())
        );
        let client = Client::try_from(access).context("cannot use the Kubernetes configuration")?;
        let namespace = Namespace {
            config: config.clone(),
            owner: owner.to_owned(),
            pods: Api::namespaced(client.clone(), &name),
            secrets: Api::namespaced(client, &name),
            locks: Default::default(),
            reporter,
            changes: tokio::sync::broadcast::Sender::new(CHANGES_KEPT),
        };
        let prefix = format!("{pool}.pods");
        let instances = Sim::provider(records, Cloud::new(&prefix, Behaviour::default()), Some(OWN_ADDRESS), clock)?;
        Ok(Self {
            namespace: namespace.into(),
            instances,
            prefix,
            identity,
            meter: Meter::default(),
            watch: OnceLock::new(),
        })
    }

    fn watched(&self) -> &Namespace {
        self.watch.get_or_init(|| JoinSet::from_iter([self.namespace.clone().watch()]));
        &self.namespace
    }

    async fn find_running(&self, container_id: &str) -> CallResult<Option<Pod>> {
        Ok(self.namespace.find(container_id).await?.filter(|pod| status::is_running(pod, MAIN)))
    }
}

#[async_trait]
impl Provider for Kubernetes {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        self.instances.launch(request).await
    }

    async fn await_instance(&self, id: &str) -> CallResult<String> {
        self.instances.await_instance(id).await
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        self.instances.terminate(id).await
    }

    /// Also those that only pods remember. So it fails while Kubernetes does.
    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        let mut listed = self.instances.list_instances(owner).await?;
        let known = listed.iter().map(|instance| format!(",{INSTANCE}!={}", label_value(&instance.id)));
        let which = ListParams::default().labels(&(owned_by(owner) + &String::from_iter(known)));
        let others = self.namespace.pods.list_metadata(&which).await.map_err(failed_to("list pods"))?;
        let ids: BTreeSet<_> = others.iter().filter_map(|pod| pod.annotations().get(INSTANCE)).collect();
        let own = ids.into_iter().filter(|id| id.starts_with(&self.prefix));
        listed.extend(own.map(|id| ListedInstance::new(id.clone(), String::new(), None)));
        Ok(listed)
    }

    async fn identity(&self) -> CallResult<Option<String>> {
        Ok(Some(self.identity.clone()))
    }
}

#[async_trait]
impl Runtime for Kubernetes {
    async fn place(&self, instance: &InstanceRef, container: ContainerRequest) -> CallResult<()> {
        self.place_with(instance, container, PlaceOptions::default()).await
    }

    async fn unplace(&self, _instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        self.watched().unplace(container_id).await
    }

    async fn list_containers(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>> {
        self.watched().list(&instance.id, owner).await
    }

    async fn logs(&self, _instance: &InstanceRef, container_id: &str, start: LogStart) -> CallResult<LogChunk> {
        self.namespace.read_log(container_id, start, None).await
    }

    async fn signal(&self, _instance: &InstanceRef, container_id: &str, signal: &str) -> CallResult<()> {
        let Some(pod) = self.find_running(container_id).await? else { return Ok(()) };
        self.namespace.signal(&pod, signal).await
    }

    fn can_report_usage(&self) -> bool {
        true
    }

    async fn usage(&self, _instance: &InstanceRef, container_id: &str) -> CallResult<Usage> {
        let pod = self.find_running(container_id).await?.ok_or_else(|| CallError::unknown(CONTAINER_ENDED))?;
        self.meter.usage(container_id, || self.namespace.reading(&pod)).await
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { files: Some(self), exec: Some(self), log_stream: Some(self), instances: self, checks: self }
    }
}

#[async_trait]
impl ContainerFiles for Kubernetes {
    async fn place_with(
        &self,
        instance: &InstanceRef,
        container: ContainerRequest,
        with: PlaceOptions,
    ) -> CallResult<()> {
        self.watched().place(&instance.id, container, with).await
    }

    async fn halt(&self, _instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        self.watched().halt(container_id).await
    }

    async fn search(&self, _instance: &InstanceRef, container_id: &str, search: &mut FileSearch) -> CallResult<()> {
        let Some(pod) = self.namespace.find(container_id).await? else { return Ok(()) };
        self.namespace.search(&pod, search).await
    }
}

#[async_trait]
impl Exec for Kubernetes {
    async fn exec(&self, _instance: &InstanceRef, container_id: &str, spec: &ExecSpec) -> CallResult<Box<dyn Stream>> {
        let pod = self.find_running(container_id).await?.ok_or_else(|| CallError::unknown(CONTAINER_ENDED))?;
        self.namespace.clone().exec(pod, spec).await
    }
}

#[async_trait]
impl LogStream for Kubernetes {
    async fn log_end(&self, _instance: &InstanceRef, container_id: &str, bytes: u64) -> CallResult<LogChunk> {
        self.namespace.log_end(container_id, bytes).await
    }

    async fn follow_log(&self, _instance: &InstanceRef, container_id: &str, bookmark: &str) -> CallResult<LogUpdate> {
        self.namespace.follow_log(container_id, bookmark).await
    }
}

#[async_trait]
impl InstanceHooks for Kubernetes {
    async fn address_of(&self, container_id: &str) -> CallResult<Option<String>> {
        Ok(self.namespace.find(container_id).await?.as_ref().and_then(status::address).cloned())
    }

    async fn instance_terminated(&self, instance_id: &str) -> CallResult<()> {
        self.namespace.clear(instance_id).await
    }
}

impl Checks for Kubernetes {
    fn check(&self, template: &Template) -> Result<(), String> {
        Options::parse(&template.options, &self.namespace.config).map(drop)
    }

    fn runs_sidecars(&self) -> bool {
        false
    }
}
