//! A manager that runs, with the routes that lead to it.

use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Router;
use tokio::sync::{Mutex, Notify, SetOnce};

use super::api::{self, Api};
use super::assembly::Assembly;
use super::doors::Address;
use super::startup::Running;
use super::tokens::Tokens;
use crate::config::data_dir::DataDir;
use crate::config::pools::Pool;
use crate::model::views::PoolStatus;
use crate::util::random;

pub struct Leader {
    pub api: Arc<Api>,
    running: Running,
}

impl Leader {
    pub async fn start(assembly: Assembly, token: &str, address: &Address) -> Result<Self> {
        let Assembly { settings, clock, term, facts, .. } = &assembly;
        let (provider_kind, runtime_kind) = settings.kinds();
        let describe = |pool: &Pool| PoolStatus {
            name: pool.name.clone(),
            priority: pool.priority,
            provider: pool.provider_kind().to_owned(),
            runtime: pool.runtime_kind().to_owned(),
            max_instances: pool.max_instances,
            ..PoolStatus::default()
        };
        let pools = settings.pools.iter().map(describe).collect();
        let tokens = Tokens::load(token, settings.tenants.clone(), facts)?.into();
        let (type_defaults, ui_url, clock, term) =
            (settings.type_defaults(), settings.ui_url.clone(), *clock, term.clone());
        let running = assembly.start().await?;
        running
            .manager
            .runtime
            .warnings()
            .into_iter()
            .chain(clock.warning())
            .for_each(|warning| tracing::warn!("{warning}"));
        let api = Api {
            machines: running.machines.clone(),
            config: Mutex::new(running.config.clone()),
            type_defaults,
            machine_types: running.machine_types.clone(),
            pools,
            tokens,
            tickets: Default::default(),
            ui_tickets: Default::default(),
            ui_port: address.ui_port,
            ui_url,
            scheme: address.scheme(),
            histories: running.histories.clone(),
            ledger: running.ledger.clone(),
            events: running.events.clone(),
            schedules: running.schedules.clone(),
            owner: running.config.owner.clone(),
            clock,
            term,
            provider_kind,
            runtime_kind,
            stop: Notify::new(),
            stopping: SetOnce::new(),
        };
        Ok(Self { api: api.into(), running })
    }

    /// That of the API, and that of Spark's pages.
    pub fn routers(&self) -> [Router; 2] {
        [api::router, api::pages_router].map(|router| router(self.api.clone(), self.running.runs.clone()))
    }

    pub async fn asked_to_stop(&self) -> Result<()> {
        tokio::select! {
            () = self.api.stop.notified() => Ok(()),
            () = self.running.service.crashed() => bail!("the manager has crashed; what it had acknowledged is safe, so start it again"),
        }
    }

    /// Streams end, and `last_requests` are still answered.
    pub async fn stop(self, last_requests: impl Future<Output = ()>) {
        let _ = self.api.stopping.set(());
        last_requests.await;
        if self.api.term.as_ref().is_none_or(|term| term.is_sure()) {
            self.running.ledger.close().await;
        }
        self.running.stop().await;
    }
}

pub fn stored_token(data_dir: &DataDir) -> Result<String> {
    if let Some(token) = data_dir.token() {
        return Ok(token);
    }
    let token = random::hex::<32>()?;
    data_dir.store_token(&token)?;
    Ok(token)
}
