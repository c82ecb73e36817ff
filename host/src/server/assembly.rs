//! Puts a manager together from its settings and its data directory.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tokio::task::JoinSet;

use super::backends;
use super::data_dir::{DataDir, Lock};
use super::identity::{self, Purpose};
use crate::access::Caller;
use crate::config::Settings;
use crate::contract::Config;
use crate::engine::Program;
use crate::kernel::Kernel;
use crate::manager::Manager;
use crate::providers::machines::Machines;
use crate::runs::evidence::Evidence;
use crate::runs::uploads::Uploads;
use crate::runs::{Attended, Runs};
use crate::secrets::{Discreet, Vault};
use crate::service::{Backends, Clock, Inbox, Service};
use crate::store::{Damaged, EventReader, SqliteStore, Store, Writes};
use crate::{backup, random, sampler};

/// Everything but the manager itself.
pub struct Assembly {
    pub settings: Settings,
    pub owner: String,
    pub clock: Clock,
    pub backends: Backends,
    /// The provider again, if it is `static`.
    pub machines: Option<Arc<Machines>>,
    /// The host's own connection to the database.
    pub facts: SqliteStore,
    vault: Arc<Vault>,
    inbox: Inbox,
    lock: Lock,
}

pub struct Running {
    pub manager: Manager,
    pub(crate) runs: Runs,
    pub(crate) events: EventReader,
    pub service: Service,
    /// What the component was started with.
    pub config: Config,
    pub machines: Option<Arc<Machines>>,
    /// Background tasks, which end when this is dropped.
    _chores: JoinSet<()>,
    _lock: Lock,
}

impl Assembly {
    pub async fn open(mut settings: Settings, lock: Lock) -> Result<Self> {
        let facts = SqliteStore::open(&DataDir(settings.data_dir.clone()).database()).map_err(with_remedy)?;
        let clock = if settings.trusts_clock { Clock::start } else { Clock::start_warily }(facts.last_commit()?);
        let owner = match settings.owner.clone().or(facts.fact(identity::OWNER)?) {
            Some(owner) => owner,
            None => format!("berth-{}", random::hex::<6>()?),
        };
        let vault = Arc::new(Vault::open(DataDir(settings.data_dir.clone()).secrets())?);
        let inbox = Inbox::new(vault.clone());
        let (mut backends, machines) = backends::build(&settings, &owner, clock, &inbox.reporter()).await?;
        backends.runtime = Arc::new(Discreet { runtime: backends.runtime, vault: vault.clone() });
        if let Some(machines) = &machines {
            settings.instance_types = machines.instance_types();
            if facts.fact(backup::RESTORE)?.is_some() {
                machines.doubt_inventory();
            }
        }
        Ok(Self { settings, owner, clock, backends, machines, facts, vault, inbox, lock })
    }

    /// Once, before anything is launched.
    pub async fn complete_types(&mut self) -> Result<()> {
        self.backends.provider.complete_types(&mut self.settings.instance_types).await
    }

    /// Refuses a fleet that belongs to another owner, cloud or runtime. Nothing has acted on it yet.
    pub async fn restore(&mut self, config: Config, purpose: Purpose) -> Result<Kernel> {
        let mut nonce = u64::from_le_bytes(random::bytes()?);
        let next_nonce = Box::new(move || {
            nonce = nonce.wrapping_add(1);
            nonce
        });
        let mut kernel = tokio::task::block_in_place(|| {
            let store = Box::new(SqliteStore::reopen(&DataDir(self.settings.data_dir.clone()).database())?);
            let Settings { component, limits, cache_dir, .. } = &self.settings;
            let program = Program::load(component.as_deref(), *limits, Some(cache_dir))?;
            Kernel::start(program, config, store, next_nonce, self.clock.now()).context("cannot start the manager")
        })?;
        identity::verify(self, &mut kernel, purpose).await?;
        self.facts.fold_log_at_close()?;
        Ok(kernel)
    }

    pub async fn start(mut self) -> Result<Running> {
        self.complete_types().await?;
        let container_memory = self.settings.container_memory()?;
        let restore = self.facts.fact(backup::RESTORE)?;
        let config = Config { restore_id: restore, ..self.settings.for_component(self.owner.clone()) };
        let kernel = self.restore(config.clone(), Purpose::Serve).await?;
        if self.settings.trusts_clock {
            self.facts.commit(self.clock.now(), &Writes::default())?;
        }
        let runtime = self.backends.runtime.clone();
        self.backends.provider.watch(self.inbox.reporter());
        let files = DataDir(self.settings.data_dir.clone());
        let uploads = Arc::new(Uploads::new(files.uploads()));
        let evidence = Evidence::new(&files, runtime.clone(), self.settings.fleet.call_timeout.0, self.clock);
        let evidence = Arc::new(evidence);
        self.backends.runtime =
            Arc::new(Attended { runtime: runtime.clone(), uploads: uploads.clone(), evidence: evidence.clone() });

        let service = Service::start(kernel, self.clock, self.backends, self.inbox)?;
        let has_steady_types = has_steady_types(config.offerings.iter().map(|offering| offering.market.as_deref()));
        let is_on_loopback = self.settings.provider.is_on_loopback();
        let manager = Manager {
            caller: Caller::sole_user(),
            handle: service.handle(),
            runtime,
            container_memory,
            job_defaults: self.settings.jobs,
            has_steady_types,
            is_on_loopback,
        };
        let mut chores = JoinSet::new();
        chores.spawn(sampler::run(manager.clone()));
        chores.spawn(sampler::watch_usage(manager.clone()));
        chores.spawn(self.vault.keep_sweeping(service.handle()));
        chores.spawn(evidence.clone().tend(service.handle()));
        let runs = Runs { manager: manager.clone(), uploads, evidence };
        chores.spawn(runs.clone().keep_sweeping());
        let (events, machines) = (EventReader::new(self.facts), self.machines);
        Ok(Running { manager, runs, events, service, config, machines, _chores: chores, _lock: self.lock })
    }
}

/// Given each type's market. It holds with no types too: those that come later are `static` machines, which are never
/// spot, and an answer that differed at the next start would change every Spark cluster's request.
fn has_steady_types<'a>(mut markets: impl ExactSizeIterator<Item = Option<&'a str>>) -> bool {
    markets.len() == 0 || markets.any(|market| market != Some("spot"))
}

fn with_remedy(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Damaged>() {
        return anyhow!("{error:#}. Nothing was changed, and containers run on. `berth restore` brings back a backup");
    }
    error
}

impl Running {
    pub async fn stop(self) {
        // The kernel's connection closes first, so that the reader's, as the last, folds the log into the database.
        self.service.stop().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fleet_of_spot_types_alone_lacks_steady_ones() {
        assert!(has_steady_types([].into_iter()));
        assert!(has_steady_types([Some("spot"), None].into_iter()));
        assert!(!has_steady_types([Some("spot")].into_iter()));
    }

    #[test]
    fn a_restore_is_advised_only_for_damage() {
        let folder = tempfile::tempdir().unwrap();
        let advises_restore = |name: &str| {
            let error = SqliteStore::open(&folder.path().join(name)).err().unwrap();
            format!("{:#}", with_remedy(error)).contains("`berth restore`")
        };
        std::fs::write(folder.path().join("garbled.db"), [7; 8192]).unwrap();
        assert!(advises_restore("garbled.db"));
        assert!(!advises_restore("missing/berth.db"));
    }
}
