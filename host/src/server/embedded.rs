//! Berth within another program.

use std::path::Path;
use std::sync::Arc;

use super::assembly::Assembly;
use super::startup::Running;
use crate::backends::pair::Implementations;
use crate::backends::provider::Provider;
use crate::backends::runtime::Runtime;
use crate::config::data_dir::DataDir;
use crate::config::file::{ConfigFile, ProviderConfig};
use crate::config::machine_memory;
use crate::manager::Manager;
use crate::model::units::Size;

/// Berth within another program. Dropping it stops the manager, and leaves instances and containers running.
pub struct Berth(Running);

impl Berth {
    /// Starts a manager, or restores the one in `data_dir`. `cloud` supplies the instances and runs the containers.
    /// Must be called within a multi-threaded Tokio runtime.
    pub async fn start(
        data_dir: impl AsRef<Path>,
        cloud: Arc<impl Provider + Runtime + 'static>,
        instance_memory: Size,
        container_memory: Size,
    ) -> anyhow::Result<Self> {
        let mut file = ConfigFile { data_dir: Some(data_dir.as_ref().to_owned()), ..ConfigFile::default() };
        file.container.memory = Some(container_memory);
        file.set_instance_memory(instance_memory)?;
        Self::assemble(file, cloud).await
    }

    /// The same, given the text of a configuration file, with settings such as `data_dir` and `fleet.max_instances`.
    /// `cloud` takes the place of its provider and runtime.
    pub async fn start_with(config: &str, cloud: Arc<impl Provider + Runtime + 'static>) -> anyhow::Result<Self> {
        let file = ConfigFile::parse(config)?;
        let names_its_own = file.provider.is_some() || file.runtime.is_some();
        anyhow::ensure!(!names_its_own, "leave out [provider] and [runtime], since the given cloud serves as both");
        Self::assemble(file, cloud).await
    }

    async fn assemble(mut file: ConfigFile, cloud: Arc<impl Provider + Runtime + 'static>) -> anyhow::Result<Self> {
        file.provider = Some(ProviderConfig::Embedded(Implementations { provider: cloud.clone(), runtime: cloud }));
        let settings = file.resolve(machine_memory())?;
        let lock = DataDir(settings.data_dir.clone()).lock()?;
        Ok(Self(Assembly::open(settings, lock).await?.start().await?))
    }

    /// Returns once the data directory is free for another manager.
    pub async fn stop(self) {
        self.0.stop().await;
    }
}

impl std::ops::Deref for Berth {
    type Target = Manager;

    fn deref(&self) -> &Manager {
        &self.0.manager
    }
}
