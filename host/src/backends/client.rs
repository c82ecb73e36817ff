//! The rest of the host reaches a runtime only through this. It finds the pool's, makes up for the capabilities that it lacks,
//! hands a container its secrets, and hides them in all that comes back.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use super::capabilities::{Capabilities, InstanceHooks};
use super::files::{FileSearch, Part, PlaceOptions};
use super::logs::{LogChunk, LogStart, LogUpdate};
use super::runtime::{Runtime, Usage};
use super::vault::Vault;
use crate::model::contract::{
    CallError, CallResult, CheckResult, ContainerRequest, InstanceRef, ListedContainer, Probe, Property,
};
use crate::model::exec::{ExecSpec, Stream};
use crate::model::mask::Mask;
use crate::model::pools::ByPool;

/// Cheap to clone.
#[derive(Clone)]
pub struct RuntimeClient {
    runtimes: Arc<ByPool<Arc<dyn Runtime>>>,
    vault: Arc<Vault>,
    /// Variables that are hidden even when they are given as plain ones.
    always_secret: &'static [&'static str],
}

impl RuntimeClient {
    pub fn new(runtimes: ByPool<Arc<dyn Runtime>>, vault: Arc<Vault>, always_secret: &'static [&'static str]) -> Self {
        Self { runtimes: runtimes.into(), vault, always_secret }
    }

    /// With the instance as that runtime knows it.
    fn route(&self, instance: &InstanceRef) -> CallResult<(&dyn Runtime, InstanceRef)> {
        let (runtime, id) = self.runtimes.route(&instance.id)?;
        Ok((&**runtime, InstanceRef { id: id.to_owned(), address: instance.address.clone() }))
    }

    pub fn pools(&self) -> impl Iterator<Item = (&str, Capabilities<'_>)> {
        self.runtimes.0.iter().map(|(pool, runtime)| (pool.as_str(), runtime.capabilities()))
    }

    pub fn capabilities_at(&self, instance_id: &str) -> Capabilities<'_> {
        self.runtimes.route(instance_id).map_or(Capabilities::NONE, |(runtime, _)| runtime.capabilities())
    }

    /// They take the provider's own ids.
    pub fn hooks(&self, instance_id: &str) -> CallResult<&dyn InstanceHooks> {
        Ok(self.runtimes.route(instance_id)?.0.capabilities().instances)
    }

    /// Whether the preferred pool runs this machine's programs. Spark and a run's folder are then this machine's.
    pub fn is_local(&self) -> bool {
        self.pools().next().is_some_and(|(_, own)| own.checks.uses_local_programs())
    }

    /// Among `allowed`, or among all.
    pub fn has_local_pool(&self, allowed: Option<&[String]>) -> bool {
        let is_allowed = |pool: &str| allowed.is_none_or(|names| names.iter().any(|name| name == pool));
        self.pools().any(|(pool, own)| is_allowed(pool) && own.checks.uses_local_programs())
    }

    /// Whether any pool delivers files, sees to those that a container writes, and can halt one.
    pub fn takes_files(&self) -> bool {
        self.pools().any(|(_, own)| own.files.is_some())
    }

    pub fn can_report_usage(&self) -> bool {
        self.runtimes.values().any(|runtime| runtime.can_report_usage())
    }

    pub fn warnings(&self) -> Vec<String> {
        let of = |(pool, own): (&str, Capabilities)| {
            own.checks.warnings().iter().map(|warning| self.runtimes.about(pool) + warning).collect::<Vec<_>>()
        };
        self.pools().flat_map(of).collect()
    }

    /// The pools that `check` refuses. It fails if that is all of them.
    pub fn unfit_pools(&self, check: impl Fn(&Capabilities) -> Result<(), String>) -> Result<Vec<String>, String> {
        let (pools, causes): (Vec<_>, Vec<_>) = (self.pools())
            .filter_map(|(pool, own)| Some((pool.to_owned(), self.runtimes.about(pool) + &check(&own).err()?)))
            .unzip();
        if pools.len() < self.runtimes.0.len() { Ok(pools) } else { Err(causes.join("; ")) }
    }

    /// A secret wins over a plain variable of its name.
    pub async fn place(
        &self,
        instance: &InstanceRef,
        mut container: ContainerRequest,
        secrets: Vec<Property>,
        with: PlaceOptions,
    ) -> CallResult<()> {
        let (runtime, own) = self.route(instance)?;
        let well_known = container.env.iter().filter(|variable| self.always_secret.contains(&&*variable.name));
        let mask = Mask::new(secrets.iter().chain(well_known).map(|variable| variable.value.as_str()));
        if !mask.is_empty() {
            let (vault, id, kept) = (self.vault.clone(), container.id.clone(), mask.clone());
            let stored =
                tokio::task::spawn_blocking(move || vault.keep(&id, kept)).await.map_err(CallError::unknown)?;
            stored.map_err(|error| CallError::unknown(format!("cannot store the container's secrets: {error:#}")))?;
        }
        container.env.retain(|plain| secrets.iter().all(|secret| secret.name != plain.name));
        container.env.extend(secrets);

        let placed = match runtime.capabilities().files {
            Some(files) => files.place_with(&own, container, with).await,
            None if with.files.is_empty() => runtime.place(&own, container).await,
            None => Err(CallError::fatal("this runtime cannot put files into a container")),
        };
        placed.map_err(|error| in_error(&mask, error))
    }

    /// Does nothing unless the runtime takes files.
    pub async fn halt(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        let (runtime, own) = self.route(instance)?;
        let Some(files) = runtime.capabilities().files else { return Ok(()) };
        files.halt(&own, container_id).await
    }

    pub async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        let (runtime, own) = self.route(instance)?;
        runtime.unplace(&own, container_id).await
    }

    pub async fn list_containers(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>> {
        let (runtime, own) = self.route(instance)?;
        let mut containers = runtime.list_containers(&own, owner).await?;
        for container in &mut containers {
            if let Some(exit) = &mut container.exit {
                exit.log_tail = self.vault.mask(&container.id).hide(take(&mut exit.log_tail));
            }
        }
        Ok(containers)
    }

    pub async fn await_ready(&self, instance: &InstanceRef, probe: &Probe) -> CallResult<()> {
        self.route(instance)?.0.await_ready(probe).await
    }

    pub async fn check_liveness(
        &self,
        instance: &InstanceRef,
        probe: &Probe,
        timeout: Duration,
    ) -> CallResult<CheckResult> {
        self.route(instance)?.0.check_liveness(probe, timeout).await
    }

    pub async fn signal(&self, instance: &InstanceRef, container_id: &str, signal: &str) -> CallResult<()> {
        let (runtime, own) = self.route(instance)?;
        runtime.signal(&own, container_id, signal).await
    }

    pub async fn usage(&self, instance: &InstanceRef, container_id: &str) -> CallResult<Usage> {
        let (runtime, own) = self.route(instance)?;
        if !runtime.can_report_usage() {
            return Err(CallError::fatal("this runtime does not measure what containers use"));
        }
        runtime.usage(&own, container_id).await
    }

    pub async fn logs(&self, instance: &InstanceRef, container_id: &str, start: LogStart) -> CallResult<LogChunk> {
        let (runtime, own) = self.route(instance)?;
        let mask = self.vault.mask(container_id);
        Ok(in_chunk(&mask, runtime.logs(&own, container_id, start).await?))
    }

    pub async fn log_end(&self, instance: &InstanceRef, container_id: &str, bytes: u64) -> CallResult<LogChunk> {
        let (runtime, own) = self.route(instance)?;
        let Some(stream) = runtime.capabilities().log_stream else {
            return self.logs(instance, container_id, LogStart::TailBytes(bytes)).await;
        };
        let mask = self.vault.mask(container_id);
        Ok(in_chunk(&mask, stream.log_end(&own, container_id, bytes).await?))
    }

    pub async fn follow_log(
        &self,
        instance: &InstanceRef,
        container_id: &str,
        bookmark: &str,
    ) -> CallResult<LogUpdate> {
        let (runtime, own) = self.route(instance)?;
        let mask = self.vault.mask(container_id);
        let update = match runtime.capabilities().log_stream {
            Some(stream) => stream.follow_log(&own, container_id, bookmark).await?,
            None => self.follow_by_offset(instance, container_id, bookmark.parse().unwrap_or(0)).await?,
        };
        Ok(LogUpdate { text: mask.hide(update.text), ..update })
    }

    async fn follow_by_offset(&self, instance: &InstanceRef, container_id: &str, offset: u64) -> CallResult<LogUpdate> {
        let (runtime, own) = self.route(instance)?;
        let LogChunk { text, next } = runtime.logs(&own, container_id, LogStart::Offset(offset)).await?;
        // A plugin that ignores the offset would otherwise be read for ever.
        let text = if next > offset { text } else { String::new() };
        Ok(LogUpdate { follows_gap: next.saturating_sub(offset) > text.len() as u64, text, bookmark: next.to_string() })
    }

    /// Finds nothing unless the runtime takes files.
    pub async fn search(&self, instance: &InstanceRef, container_id: &str, search: &mut FileSearch) -> CallResult<()> {
        let (runtime, own) = self.route(instance)?;
        let Some(files) = runtime.capabilities().files else { return Ok(()) };
        let search = MaskedOnDrop(search, self.vault.mask(container_id));
        files.search(&own, container_id, search.0).await
    }

    /// Its output is not masked: it may be any bytes, and whoever chooses the command can read the secrets anyway.
    pub async fn exec(
        &self,
        instance: &InstanceRef,
        container_id: &str,
        spec: &ExecSpec,
    ) -> CallResult<Box<dyn Stream>> {
        let (runtime, own) = self.route(instance)?;
        let Some(exec) = runtime.capabilities().exec else {
            return Err(CallError::fatal("this runtime cannot run a command in a container"));
        };
        let mask = self.vault.mask(container_id);
        exec.exec(&own, container_id, spec).await.map_err(|error| in_error(&mask, error))
    }
}

/// An engine may quote what it was sent.
fn in_error(mask: &Mask, error: CallError) -> CallError {
    CallError { message: mask.hide(error.message), ..error }
}

fn in_chunk(mask: &Mask, chunk: LogChunk) -> LogChunk {
    LogChunk { text: mask.hide(chunk.text), ..chunk }
}

/// What a search has found is used even if it is dropped half-way.
struct MaskedOnDrop<'a>(&'a mut FileSearch, Arc<Mask>);

impl Drop for MaskedOnDrop<'_> {
    fn drop(&mut self) {
        for file in self.0.found.iter_mut().filter(|_| matches!(self.0.part, Part::Tail(_))) {
            file.content = self.1.hide(String::from_utf8_lossy(&file.content).into_owned()).into_bytes();
        }
    }
}
