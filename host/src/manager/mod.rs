//! A running manager, for the HTTP API and for programs that embed Berth.

mod commands;
mod gather;
mod planning;
mod prepare;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use gather::gather;

use crate::access::{Caller, Deed};
use crate::config::{ConfigFile, ProviderConfig, machine_memory};
use crate::contract::Refusal;
use crate::engine::Trap;
use crate::jobs::JobDefaults;
use crate::kernel::{Session, Unanswered};
use crate::providers::Provider;
use crate::runtimes::Runtime;
use crate::server::{Assembly, DataDir, Running};
use crate::service::{Backends, Handle};
use crate::units::Size;
use crate::views::{Cluster, Instance};

/// Why a request has failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is at fault, and changed nothing.
    #[error("{}", .0.message)]
    Refused(Refusal),
    #[error(transparent)]
    Unanswered(#[from] Unanswered),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(crate) fn refused(code: &str, message: String) -> Error {
    Error::Refused(Refusal::new(code, message))
}

pub(crate) fn invalid(message: String) -> Error {
    refused("invalid", message)
}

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
        file.provider = Some(ProviderConfig::Embedded(Backends { provider: cloud.clone(), runtime: cloud }));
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

/// Takes requests for a running manager. A change is durable once it has returned. Cheap to clone.
#[derive(Clone)]
pub struct Manager {
    /// Whom it acts for.
    pub(crate) caller: Caller,
    pub(crate) handle: Handle,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) container_memory: Size,
    pub(crate) job_defaults: JobDefaults,
    /// Whether any instance type is not a spot one.
    pub(crate) has_steady_types: bool,
    /// Whether every container listens on this machine's loopback.
    pub(crate) is_on_loopback: bool,
}

impl Manager {
    /// One that has ended stays readable for an hour.
    pub async fn cluster(&self, name: &str) -> Result<Cluster, Error> {
        Ok(self.caller.own(name, self.handle.cluster(name).await?)?.into())
    }

    /// Answers when the cluster is in `state`, when it has failed, or at the timeout.
    pub async fn wait(&self, name: &str, state: &str, timeout: Duration) -> Result<Cluster, Error> {
        if self.caller.tenant().is_some() {
            // The time of the answer would tell about another tenant's.
            self.cluster(name).await?;
        }
        Ok(self.caller.own(name, self.handle.wait_for(name, state, timeout).await?)?.into())
    }

    /// Terminates an instance or an orphan. One that has containers is drained first, or else refused.
    pub async fn release(&self, id: &str, drain: bool) -> Result<(), Error> {
        let (deed, id) = (Deed::on_server("release", format!("released instance {id}")), id.to_owned());
        self.ending().order(deed, move |session| session.guest.release(session.now, &id, drain)).await
    }

    /// For commands that stop work or spending, which get through on a full disk.
    pub(crate) fn ending(&self) -> Self {
        Self { handle: self.handle.ending(true), ..self.clone() }
    }

    /// Runs a command, and unless it is refused, records it in the same commit.
    pub(crate) async fn order<T: Send + 'static>(
        &self,
        deed: Deed,
        command: impl Fn(&mut Session) -> Result<Result<T, Refusal>, Trap> + Send + 'static,
    ) -> Result<T, Error> {
        let caller = self.caller.clone();
        let outcome = self
            .handle
            .write(move |mut session| Ok(command(&mut session)?.inspect(|_| caller.audit(&mut session, deed.clone()))));
        Ok(outcome.await??)
    }

    /// For what is done outside the component.
    pub(crate) async fn record(&self, deed: Deed) -> Result<(), Error> {
        if self.caller.is_audited() { self.order(deed, |_| Ok(Ok(()))).await } else { Ok(()) }
    }

    /// The whole fleet.
    pub async fn instances(&self) -> Result<Vec<Instance>, Error> {
        let instances = self.handle.read(|session| session.guest.list_instances(None, u32::MAX)).await?;
        Ok(instances.map_err(Error::Refused)?.into_iter().map(Instance::from).collect())
    }
}
