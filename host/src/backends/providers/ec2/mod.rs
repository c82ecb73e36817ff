//! Instances from Amazon EC2, through its Query API.

mod account;
mod batch;
mod bucket;
mod cache;
mod catalog;
mod client;
mod config;
mod console;
mod credentials;
mod describe;
mod failure;
mod identity;
mod interruptions;
mod lag;
mod launch;
mod lifecycle;
mod query;
mod run_query;
pub mod setup;
mod shape;
mod tags;
#[cfg(test)]
mod tests;
mod zones;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use cache::Cache;
use client::Client;
pub use config::Config;
use config::Defaults;
use interruptions::Queue;
use launch::Launcher;
use lifecycle::Lifecycle;
use tags::TOKEN_TAG;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::backends::inbox::Reporter;
use crate::backends::provider::Provider;
use crate::model::contract::{CallError, CallResult, ErrorKind, LaunchRequest, ListedInstance};
use crate::model::fleet::InstanceType;
use crate::util::sync::lock;

pub struct Ec2 {
    client: Arc<Client>,
    cache: Cache,
    /// Only `complete_types` reads these. A launch knows nothing but its request.
    defaults: Defaults,
    launcher: Launcher,
    lifecycle: Lifecycle,
    queue: Option<Queue>,
    consoles: console::Consoles,
    /// Ends when this is dropped.
    watcher: Mutex<JoinSet<()>>,
}

impl Ec2 {
    /// Checks the settings. It sends nothing, so it works while AWS is unreachable.
    pub async fn connect(config: &Config, folder: &Path, data_dir: &Path) -> Result<Self> {
        Self::connect_in(credentials::this_machine(), config, folder, data_dir).await
    }

    async fn connect_in(
        context: reqsign_core::Context,
        config: &Config,
        folder: &Path,
        data_dir: &Path,
    ) -> Result<Self> {
        let client = Arc::new(Client::new(context, config).await?);
        Ok(Self {
            cache: Cache::open(data_dir, client.cache_scope()),
            defaults: config.defaults(folder)?,
            launcher: Launcher::new(client.clone(), config.consistency_lag.0),
            lifecycle: Lifecycle::start(client.clone(), config.consistency_lag.0),
            queue: config.interruption_queue.as_ref().map(|url| Queue::new(client.clone(), url)).transpose()?,
            watcher: Mutex::default(),
            consoles: Default::default(),
            client,
        })
    }
}

#[async_trait]
impl Provider for Ec2 {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        self.lifecycle.add_owner(&request.owner);
        self.lifecycle.expect_new_instances();
        let launched = self.launcher.launch(request).await;
        // A slow call may have created its instances only just now.
        self.lifecycle.expect_new_instances();
        launched
    }

    async fn await_instance(&self, id: &str) -> CallResult<String> {
        let mut awaited = self.lifecycle.await_running(id).await;
        if let Err(CallError { kind: ErrorKind::NotFound, message, .. }) = &mut awaited {
            let lines = console::last_lines(&self.client, id).await;
            message.extend(lines.map(|lines| format!("; its console ends with: {lines}")));
        }
        awaited
    }

    async fn console(&self, id: &str) -> Option<String> {
        self.consoles.latest(&self.client, id).await
    }

    async fn foresee(&self, owner: &str, types: &[InstanceType], max_instances: Option<u32>) -> Result<Vec<String>> {
        account::foresee(&self.client, owner, types, max_instances).await
    }

    async fn remove_setup(&self, owner: &str, give_up_at: Instant) -> Result<Vec<String>> {
        setup::remove(&self.client, owner, give_up_at).await
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        self.lifecycle.terminate(id).await
    }

    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        self.lifecycle.add_owner(owner);
        let listed = |instance: describe::Instance| {
            let stopped = matches!(instance.state(), "stopping" | "stopped").then(|| "it has been stopped".to_owned());
            let token = instance.tag(TOKEN_TAG).unwrap_or_default().to_owned();
            match instance.has_ended().then(|| instance.fate()) {
                Some(fate) => ListedInstance::ended(instance.instance_id, token, fate),
                None => ListedInstance::new(instance.instance_id, token, stopped),
            }
        };
        Ok(describe::owned_by(&self.client, owner).await?.into_iter().map(listed).collect())
    }

    async fn identity(&self) -> CallResult<Option<String>> {
        let account = identity::account(&self.client, &self.cache).await?;
        Ok(Some(format!("aws:{account}:{}", self.client.region)))
    }

    async fn complete_types(&self, types: &mut Vec<InstanceType>) -> Result<()> {
        let mut completed = Vec::new();
        for given in types.iter() {
            let in_zones = catalog::complete(&self.client, &self.cache, &self.defaults, given).await;
            let in_zones = in_zones.with_context(|| format!("cannot use the instance type {:?}", given.name))?;
            completed.extend(in_zones.into_iter().map(|found| (given.zone.is_some(), found)));
        }
        // An entry that names its zone, say for a price, takes the place of the general one there.
        let key = |found: &InstanceType| (found.name.clone(), found.zone.clone(), found.market.clone());
        let named: BTreeSet<_> =
            completed.iter().filter(|(is_named, _)| *is_named).map(|(_, found)| key(found)).collect();
        completed.retain(|(is_named, found)| *is_named || !named.contains(&key(found)));
        *types = completed.into_iter().map(|(_, found)| found).collect();
        Ok(())
    }

    fn watch(&self, reporter: Reporter) {
        if let Some(queue) = self.queue.clone() {
            lock(&self.watcher).spawn(queue.watch(reporter));
        }
    }
}
