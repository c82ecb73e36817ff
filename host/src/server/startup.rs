//! Restores a manager and starts it, with its background tasks.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::task::JoinSet;

use super::assembly::Assembly;
use super::identity::{self, Purpose};
use crate::backends::providers::machines::Machines;
use crate::config::data_dir::{DataDir, Lock};
use crate::config::{MachineTypes, Settings};
use crate::engine::component::Program;
use crate::engine::kernel::Kernel;
use crate::engine::store::shared::as_leader;
use crate::engine::store::{EventReader, SqliteStore, Store, Writes};
use crate::manager::access::Caller;
use crate::manager::dispatch::Dispatcher;
use crate::manager::logs::LogArchive;
use crate::manager::pages::Histories;
use crate::manager::runs::Runs;
use crate::manager::schedules::Schedules;
use crate::manager::service::Service;
use crate::manager::spending::Ledger;
use crate::manager::uploads::Uploads;
use crate::manager::{Manager, requests, sampler, vault, webhooks};
use crate::model::contract::Config;
use crate::spark::Platform;
use crate::spark::class_archive::ClassArchives;
use crate::util::random;

impl Assembly {
    /// Refuses a fleet that belongs to another owner, cloud or runtime. Nothing has acted on it yet.
    pub async fn restore(&mut self, config: Config, purpose: Purpose) -> Result<Kernel> {
        let mut nonce = u64::from_le_bytes(random::bytes()?);
        let next_nonce = Box::new(move || {
            nonce = nonce.wrapping_add(1);
            nonce
        });
        let mut kernel = tokio::task::block_in_place(|| {
            let path = DataDir(self.settings.data_dir.clone()).database();
            let store = Box::new(
                self.term
                    .clone()
                    .map_or_else(|| SqliteStore::reopen(&path), |term| SqliteStore::shared(&path, term))?,
            );
            let Settings { component, limits, .. } = &self.settings;
            let program = self
                .program
                .clone()
                .map_or_else(|| Program::load(component.as_deref(), *limits, Some(&self.settings.cache_dir())), Ok);
            let started =
                program.and_then(|program| Kernel::start(program, config, store, next_nonce, self.clock.now()));
            started.with_context(|| match component {
                Some(path) => format!(
                    "cannot start the manager with the component {}; if that was built from another version of \
                     Berth, rebuild it or remove component.path",
                    path.display()
                ),
                None => "cannot start the manager".to_owned(),
            })
        })?;
        identity::verify(self, &mut kernel, purpose).await?;
        self.facts.fold_log_at_close()?;
        Ok(kernel)
    }

    pub async fn start(mut self) -> Result<Running> {
        self.complete_types().await?;
        let container_memory = self.settings.container_memory()?;
        let restore = self.facts.fact(crate::config::data_dir::RESTORE)?;
        let config = Config { restore_id: restore, ..self.settings.for_component(self.owner.clone()) };
        let kernel = self.restore(config.clone(), Purpose::Serve).await?;
        if self.settings.trusts_clock {
            self.facts.commit(self.clock.now(), &Writes::default())?;
        }
        let webhooks = webhooks::load(self.settings.webhooks.clone(), &mut self.facts)?;
        let runtime = self.backends.runtime.clone();
        for (pool, provider) in &self.backends.providers.0 {
            provider.watch(self.inbox.reporter().of_pool(pool));
        }
        let files = DataDir(self.settings.data_dir.clone());
        let uploads = Arc::new(Uploads::new(files.uploads()).shared(self.term.clone()));
        let archive =
            LogArchive::new(&files, self.term.clone(), runtime.clone(), self.settings.fleet.call_timeout.0, self.clock);
        let archive = Arc::new(archive);
        let (backends, reporter) = (self.backends, self.inbox.reporter());
        let class_archives = ClassArchives::new(&self.settings.cache_dir());
        let dispatcher = Arc::new(Dispatcher {
            backends,
            uploads: uploads.clone(),
            archive: archive.clone(),
            class_archives,
            reporter,
        });
        let term = self.term.clone();
        let dispatch = move |effect| as_leader(term.clone(), dispatcher.clone().dispatch(effect));
        let service = Service::start(kernel, self.clock, dispatch, self.inbox)?;
        let spark = Platform::new(&self.settings, &config.offerings, runtime.is_local()).into();
        let (caller, job_defaults) = (Caller::sole_user(), self.settings.jobs);
        let manager = Manager {
            caller,
            handle: service.handle(),
            runtime,
            container_memory,
            job_defaults,
            spark,
            waits: Arc::default(),
        };
        let mut tasks = JoinSet::new();
        tasks.spawn(as_leader(self.term.clone(), sampler::run(manager.clone())));
        tasks.spawn(sampler::watch_usage(manager.clone()));
        tasks.spawn(vault::keep_sweeping(self.vault, service.handle()));
        tasks.spawn(archive.clone().run(service.handle()));
        let runs = Runs { manager: manager.clone(), uploads, archive, uploader: None };
        let schedules = Schedules::load(runs.clone(), self.settings.tenants.clone(), &self.facts)?;
        tasks.spawn(schedules.clone().run());
        tasks.spawn(runs.clone().keep_sweeping());
        let (events, machines) = (EventReader::new(self.facts), self.machines);
        let (histories, ledger) =
            (Arc::<Histories>::default(), Arc::new(Ledger::new(runs.clone(), events.clone(), self.clock)));
        tasks.spawn(histories.clone().stop_idle_ones(manager.clone()));
        tasks.spawn(ledger.clone().keep());
        tasks.spawn(requests::keep_sweeping(manager.clone(), events.clone()));
        for webhook in webhooks {
            tasks.spawn(as_leader(self.term.clone(), webhook.run(runs.clone(), events.clone())));
        }
        Ok(Running {
            manager,
            runs,
            schedules,
            histories,
            ledger,
            events,
            service,
            config,
            machines,
            machine_types: self.settings.machine_types().into(),
            _tasks: tasks,
            _lock: self.lock,
        })
    }
}

pub struct Running {
    pub manager: Manager,
    pub(crate) runs: Runs,
    pub(crate) schedules: Arc<Schedules>,
    pub(crate) histories: Arc<Histories>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) events: EventReader,
    pub service: Service,
    /// What the component was started with.
    pub config: Config,
    pub machines: Option<Arc<Machines>>,
    pub(crate) machine_types: Arc<MachineTypes>,
    /// Background tasks, which end when this is dropped.
    _tasks: JoinSet<()>,
    _lock: Lock,
}

impl Running {
    pub async fn stop(self) {
        // The kernel's connection closes first, so that the reader's, as the last, folds the log into the database.
        self.service.stop().await;
    }
}
