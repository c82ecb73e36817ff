//! Containers under Docker or Podman, through the Engine API of each instance.
//!
//! The engines hold all that must last, in their containers' labels, so there is nothing to recover at a start.

mod archive;
mod causes;
mod client;
mod config;
mod containers;
mod credentials;
mod directory;
mod endpoint;
mod engine;
mod errors;
mod events;
mod exec;
mod gpus;
mod lifecycle;
mod logs;
mod mounts;
mod options;
mod pulls;
mod spec;
mod ssh;
mod stats;
mod task;
#[cfg(test)]
mod tests;
mod tls;
mod transport;
mod tunnel;
mod users;
mod volumes;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use client::Client;
pub use config::Config;
use containers::{Phase, Summary};
use credentials::Credentials;
use directory::{Directory, Site};
use endpoint::{Endpoint, EndpointTemplate};
use engine::Context;
pub use mounts::{AllowedMount, check_mounts};
use options::Options;
use ssh::Ssh;
use tls::Tls;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use transport::Auth;

use super::meter::Meter;
use super::signals;
use crate::backends::capabilities::{Capabilities, Checks, ContainerFiles, Exec, InstanceHooks, LogStream};
use crate::backends::files::{FileSearch, PlaceOptions};
use crate::backends::inbox::Reporter;
use crate::backends::logs::{LogChunk, LogStart, LogUpdate};
use crate::backends::provider::Provider;
use crate::backends::runtime::{Runtime, Usage};
use crate::model::calls::within;
use crate::model::contract::{
    Amount, CallError, CallResult, ContainerRequest, ErrorKind, InstanceRef, ListedContainer, Template,
};
use crate::model::exec::{CONTAINER_ENDED, ExecSpec, Stream};

/// After this long the manager is told why the engine is not there yet, so that it can show that, and asks again.
const BOOT_TIMEOUT: Duration = Duration::from_secs(5);
const BOOT_POLL: Duration = Duration::from_secs(1);

/// Between tries. Podman unmounts the files of a container that ends, even from under a copy.
const SEARCH_BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(3);

/// A terminated instance has usually taken its engine along.
const TERMINATED_PING_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Docker {
    context: Arc<Context>,
    directory: Directory,
    meter: Meter,
}

impl Docker {
    /// Contacts nothing. Relative paths start from `folder`.
    pub fn new(
        config: &Config,
        folder: &Path,
        data_dir: &Path,
        owner: &str,
        provider: Arc<dyn Provider>,
        reporter: Reporter,
    ) -> Result<Self> {
        let uses_tls =
            matches!(config.endpoint.as_ref().map(EndpointTemplate::example), Some(Ok(Endpoint::Tls { .. })));
        ensure!(config.tls.is_some() || !uses_tls, tls::NOT_CONFIGURED);
        ensure!(
            !config.connect_timeout.0.is_zero() && !config.pull_timeout.0.is_zero(),
            "runtime.connect_timeout and runtime.pull_timeout must be above zero"
        );
        mounts::check_list(&config.allowed_mounts).map_err(anyhow::Error::msg)?;
        let tls = config.tls.as_ref().map(|tls| Tls::load(tls, folder)).transpose()?;
        let context = Arc::new(Context {
            config: config.clone(),
            owner: owner.to_owned(),
            auth: Arc::new(Auth { ssh: Ssh::new(&config.ssh, folder, data_dir)?, tls }),
            credentials: Credentials::new(&config.registries, folder)?,
            reporter,
            locks: Default::default(),
            bookmarks: Default::default(),
            overflows: Default::default(),
            warnings: Default::default(),
            connections: Arc::new(Semaphore::new(config.keep_connected.into())),
        });
        Ok(Self { directory: Directory::new(context.clone(), provider), context, meter: Meter::default() })
    }

    fn watched_site(&self, instance: &InstanceRef) -> CallResult<Site> {
        self.directory.site(instance).inspect(|site| site.engine.watch())
    }

    async fn find(&self, instance: &InstanceRef, container_id: &str) -> CallResult<Option<(Client, Summary)>> {
        let client = self.directory.site(instance)?.engine.client.clone();
        Ok(client.find(&self.context.owner, container_id).await?.map(|container| (client, container)))
    }

    /// With the engine's id of it.
    async fn find_running(&self, instance: &InstanceRef, id: &str) -> CallResult<Option<(Client, String)>> {
        let found = self.find(instance, id).await?.filter(|(_, container)| container.phase() == Phase::Running);
        Ok(found.map(|(client, container)| (client, container.id)))
    }
}

#[async_trait]
impl Runtime for Docker {
    async fn place(&self, instance: &InstanceRef, container: ContainerRequest) -> CallResult<()> {
        self.place_with(instance, container, PlaceOptions::default()).await
    }

    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        self.directory.site(instance)?.unplace(container_id).await
    }

    async fn list_containers(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>> {
        self.watched_site(instance)?.list(owner).await
    }

    async fn logs(&self, instance: &InstanceRef, container_id: &str, start: LogStart) -> CallResult<LogChunk> {
        match self.find(instance, container_id).await? {
            Some((client, container)) => self.context.bookmarks.read(&client, &container.id, start).await,
            None => Ok(logs::nothing(start)),
        }
    }

    async fn signal(&self, instance: &InstanceRef, container_id: &str, signal: &str) -> CallResult<()> {
        signals::by_name(signal)?;
        match self.find_running(instance, container_id).await? {
            Some((client, engine_id)) => client.kill(&engine_id, signal).await,
            None => Ok(()),
        }
    }

    fn can_report_usage(&self) -> bool {
        true
    }

    async fn usage(&self, instance: &InstanceRef, container_id: &str) -> CallResult<Usage> {
        match self.find_running(instance, container_id).await? {
            Some((client, engine_id)) => self.meter.usage(container_id, || client.reading(&engine_id)).await,
            None => Err(CallError::unknown(format!("container {container_id} is not running"))),
        }
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { files: Some(self), exec: Some(self), log_stream: Some(self), instances: self, checks: self }
    }
}

#[async_trait]
impl ContainerFiles for Docker {
    async fn place_with(
        &self,
        instance: &InstanceRef,
        container: ContainerRequest,
        with: PlaceOptions,
    ) -> CallResult<()> {
        self.watched_site(instance)?.place(container, with).await
    }

    async fn halt(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        match self.find_running(instance, container_id).await? {
            Some((client, engine_id)) => client.stop(&engine_id, self.context.config.stop_seconds()).await,
            None => Ok(()),
        }
    }

    async fn search(&self, instance: &InstanceRef, container_id: &str, search: &mut FileSearch) -> CallResult<()> {
        let mut pauses = SEARCH_BACKOFF.build();
        loop {
            let Some((client, container)) = self.find(instance, container_id).await? else { return Ok(()) };
            let outcome = client.search(&container.id, search).await;
            // If so, even a well-formed archive may lack files.
            let has_just_ended =
                container.phase() == Phase::Running && self.find_running(instance, container_id).await?.is_none();
            match pauses.next() {
                Some(pause) if outcome.is_err() || has_just_ended => tokio::time::sleep(pause).await,
                _ => return outcome,
            }
        }
    }
}

#[async_trait]
impl Exec for Docker {
    async fn exec(&self, instance: &InstanceRef, container_id: &str, spec: &ExecSpec) -> CallResult<Box<dyn Stream>> {
        match self.find_running(instance, container_id).await? {
            Some((client, engine_id)) => exec::start(client, engine_id, spec).await,
            None => Err(CallError::unknown(CONTAINER_ENDED)),
        }
    }
}

#[async_trait]
impl LogStream for Docker {
    async fn log_end(&self, instance: &InstanceRef, container_id: &str, bytes: u64) -> CallResult<LogChunk> {
        match self.find(instance, container_id).await? {
            Some((client, container)) => logs::end(&client, &container.id, bytes).await,
            None => Ok(LogChunk::default()),
        }
    }

    async fn follow_log(&self, instance: &InstanceRef, container_id: &str, bookmark: &str) -> CallResult<LogUpdate> {
        match self.find(instance, container_id).await? {
            Some((client, container)) => logs::follow(&client, &container.id, bookmark).await,
            None => Ok(LogUpdate::default()),
        }
    }
}

#[async_trait]
impl InstanceHooks for Docker {
    async fn await_usable(&self, instance: &InstanceRef) -> CallResult<()> {
        let site = self.directory.site(instance)?;
        let began = Instant::now();
        while let Err(error) = site.engine.client.ping().await {
            if error.kind == ErrorKind::Fatal || began.elapsed() >= BOOT_TIMEOUT {
                return Err(error);
            }
            tokio::time::sleep(BOOT_POLL).await;
        }
        site.engine.watch();
        if site.has_own_engine() { site.clear(|other| other != instance.id).await } else { Ok(()) }
    }

    async fn measure(&self, instance: &InstanceRef) -> CallResult<Vec<Amount>> {
        self.directory.site(instance)?.engine.client.machine_size().await
    }

    async fn ping(&self, instance: &InstanceRef) -> CallResult<()> {
        self.directory.site(instance)?.engine.client.ping().await.map(drop)
    }

    async fn occupants(&self, instance: &InstanceRef) -> CallResult<Vec<String>> {
        let site = self.directory.site(instance)?;
        if site.has_own_engine() { site.occupants().await } else { Ok(Vec::new()) }
    }

    async fn instance_terminated(&self, instance_id: &str) -> CallResult<()> {
        if let Some(site) = self.directory.close(instance_id)
            && within(TERMINATED_PING_TIMEOUT, site.engine.client.ping()).await.is_ok()
        {
            site.clear(|other| other == instance_id).await?;
        }
        self.directory.forget(instance_id);
        Ok(())
    }
}

impl Checks for Docker {
    fn check(&self, template: &Template) -> Result<(), String> {
        let options = Options::parse(&template.options, &template.resources, &self.context.config)?;
        let Some(scratch) = &template.scratch else { return Ok(()) };
        let path = scratch.path.as_deref().unwrap_or(super::scratch::DEFAULT_PATH);
        mounts::free_target(path, &options.mounts).map(drop).map_err(|cause| format!("scratch.path: {cause}"))
    }

    fn warnings(&self) -> Vec<String> {
        crate::util::sync::lock(&self.context.warnings)
            .iter()
            .map(|warning| format!("a container engine warns: {warning}"))
            .collect()
    }
}
