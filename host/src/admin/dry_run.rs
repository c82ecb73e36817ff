//! Tries settings out in a folder of their own, so that a server with the same configuration is not disturbed.

use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::backends::providers::sim::behaviour::SimConfig;
use crate::config::Settings;
use crate::config::data_dir::DataDir;
use crate::config::file::{ExecConfig, ProviderConfig, RuntimeConfig};
use crate::config::pools::Pool;
use crate::engine::component::Program;
use crate::engine::kernel::Kernel;
use crate::engine::store::SqliteStore;
use crate::model::fleet::InstanceType;
use crate::model::units::STANDARD_RESOURCES;
use crate::server::https::Identity;
use crate::server::{Assembly, check_exposure};
use crate::util::{files, random};

/// Stands in for every size that only EC2 can tell.
const AMPLE: u64 = 1 << 30;

pub struct DryRun {
    /// Its owner is a new one, so the provider has nothing of it.
    pub assembly: Assembly,
    _scratch: TempDir,
}

impl DryRun {
    /// Starts the plugins, if there are any, and calls nothing.
    pub async fn open(mut settings: Settings) -> Result<Self> {
        let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
        for pool in &mut settings.pools {
            if let ProviderConfig::Static(machines) = &mut pool.provider {
                *machines = machines.as_changed_in(&DataDir(settings.data_dir.clone()).machines())?;
            }
        }
        let mut settings = settings.in_scratch_folder(scratch.path());
        settings.owner = Some(format!("berth-check-{}", random::hex::<6>()?));
        let lock = DataDir(settings.data_dir.clone()).lock()?;
        Ok(Self { assembly: Assembly::open(settings, lock).await?, _scratch: scratch })
    }

    /// Refuses all that a server's start would, as far as that takes no other program and no network.
    pub async fn offline(mut settings: Settings) -> Result<Self> {
        check_exposure(&settings)?;
        settings.tls.as_ref().map(Identity::load).transpose()?;
        settings.store.as_ref().map(|store| store.access()).transpose()?;
        for index in 0..settings.pools.len() {
            let stood_in = stand_in(&mut settings.pools[index], &mut settings.instance_types, &settings.folder);
            settings.within(&settings.pools[index].name, stood_in)?;
        }
        let dry_run = Self::open(settings).await?;
        tokio::task::block_in_place(|| dry_run.show_to_component())?;
        Ok(dry_run)
    }

    fn show_to_component(&self) -> Result<()> {
        let Assembly { settings, owner, clock, .. } = &self.assembly;
        settings.container_memory()?;
        let program = Program::load(settings.component.as_deref(), settings.limits, Some(&settings.cache_dir()))?;
        let store = Box::new(SqliteStore::reopen(&DataDir(settings.data_dir.clone()).database())?);
        Kernel::start(program, settings.for_component(owner.clone()), store, Box::new(|| 0), clock.now()).map(drop)
    }
}

/// For whatever would start a program, or ask a cloud.
fn stand_in(pool: &mut Pool, types: &mut [InstanceType], folder: &Path) -> Result<()> {
    if let ProviderConfig::Exec(plugin) = &pool.provider {
        find_plugin(plugin, folder).context("provider.command")?;
        pool.provider = ProviderConfig::Sim(SimConfig::default());
    }
    if let Some(RuntimeConfig::Exec(plugin)) = &pool.runtime {
        find_plugin(plugin, folder).context("runtime.command")?;
        pool.runtime = Some(RuntimeConfig::Sim {});
    }
    if let ProviderConfig::Ec2(ec2) = &pool.provider {
        ec2.check_types(&Vec::from_iter(types.iter().filter(|given| given.pool() == pool.name).cloned()), folder)?;
        for instance_type in types.iter_mut().filter(|given| given.pool() == pool.name) {
            for resource in STANDARD_RESOURCES {
                instance_type.resources.0.entry(resource.to_owned()).or_insert(AMPLE);
            }
        }
    }
    if matches!(pool.provider, ProviderConfig::Kubernetes(_)) {
        pool.provider = ProviderConfig::Sim(SimConfig::default());
    }
    Ok(())
}

fn find_plugin(plugin: &ExecConfig, folder: &Path) -> Result<()> {
    let program = plugin.command.first().context("it is empty")?;
    let place = if program.contains('/') { "is not an executable file" } else { "is not in PATH" };
    files::find_program(program, folder).map(drop).with_context(|| format!("{program:?} {place}"))
}
