//! Stands in front of any runtime. It hands a run its files, and saves what a container has written before it goes.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::evidence::{Evidence, RUN_OUTPUT_BYTES};
use super::uploads::Uploads;
use super::{FILES, Files, GROUP_PREFIX, output};
use crate::contract::{
    Amount, CallError, CallResult, CheckResult, ContainerRequest, InstanceRef, ListedContainer, Probe, property,
};
use crate::runtimes::{LogChunk, LogStart, Output, Provisions, Runtime};

pub(crate) struct Attended {
    pub runtime: Arc<dyn Runtime>,
    pub uploads: Arc<Uploads>,
    pub evidence: Arc<Evidence>,
}

/// It has only the methods that the component's calls and `Backends` use. Everybody else has the runtime itself.
#[async_trait]
impl Runtime for Attended {
    async fn place(&self, instance: &InstanceRef, mut container: ContainerRequest) -> CallResult<()> {
        let is_run = container.group.starts_with(GROUP_PREFIX);
        let mut provisions =
            Provisions { log_bytes: if is_run { RUN_OUTPUT_BYTES } else { 0 }, ..Provisions::default() };
        for option in container.options.extract_if(.., |option| is_run && option.name == FILES) {
            let files: Files = serde_json::from_str(&option.value).map_err(CallError::fatal)?;
            provisions.files.extend(files.iter().map(|(name, digest)| (name.to_string(), self.uploads.path(digest))));
        }
        for option in container.options.extract_if(.., |option| option.name == output::OPTION) {
            let mut output = serde_json::from_str(&option.value).map_err(CallError::fatal)?;
            if let (Output::InSubfolder { name, .. }, false) = (&mut output, is_run) {
                name.extend(property(&container.env, "BERTH_TASK_INDEX"));
            }
            provisions.output = Some(output);
        }
        let followed = is_run.then(|| container.id.clone());
        self.runtime.place_with(instance, container, provisions).await?;
        followed.into_iter().for_each(|id| self.evidence.follow(id));
        Ok(())
    }

    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        // First, so that its last words are saved too.
        self.runtime.halt(instance, container_id).await?;
        let saved = self.evidence.save(instance, container_id).await?;
        self.runtime.unplace(instance, container_id).await?;
        self.evidence.close(container_id, saved).await;
        Ok(())
    }

    async fn list_containers(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>> {
        self.runtime.list_containers(instance, owner).await
    }

    async fn await_ready(&self, probe: &Probe) -> CallResult<()> {
        self.runtime.await_ready(probe).await
    }

    async fn check_liveness(&self, probe: &Probe, timeout: Duration) -> CallResult<CheckResult> {
        self.runtime.check_liveness(probe, timeout).await
    }

    async fn logs(&self, instance: &InstanceRef, container_id: &str, start: LogStart) -> CallResult<LogChunk> {
        self.runtime.logs(instance, container_id, start).await
    }

    async fn signal(&self, instance: &InstanceRef, container_id: &str, signal: &str) -> CallResult<()> {
        self.runtime.signal(instance, container_id, signal).await
    }

    async fn measure(&self, instance: &InstanceRef) -> CallResult<Vec<Amount>> {
        self.runtime.measure(instance).await
    }

    async fn await_usable(&self, instance: &InstanceRef) -> CallResult<()> {
        self.runtime.await_usable(instance).await
    }

    async fn instance_terminated(&self, instance_id: &str) -> CallResult<()> {
        self.runtime.instance_terminated(instance_id).await
    }
}
