//! Makes the calls that the component asks for. It hands a run its files, and saves what a container has written
//! before it goes.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::logs::{LogArchive, RUN_OUTPUT_BYTES};
use super::service::counters::COUNTED;
use super::uploads::Uploads;
use crate::backends::files::PlaceOptions;
use crate::backends::inbox::Reporter;
use crate::backends::pair::Backends;
use crate::engine::kernel::Report;
use crate::model::attachments::Attachments;
use crate::model::calls::within;
use crate::model::contract::{CallError, CallResult, ContainerRequest, InstanceRef, property};
use crate::model::effect::{Action, Answer, Booted, Effect};
use crate::model::names::GROUP_PREFIX;
use crate::model::output::Output;
use crate::spark::agent;
use crate::spark::class_archive::ClassArchives;

pub struct Dispatcher {
    pub backends: Backends,
    pub uploads: Arc<Uploads>,
    pub archive: Arc<LogArchive>,
    pub class_archives: ClassArchives,
    pub reporter: Reporter,
}

impl Dispatcher {
    /// Makes the call, and queues its answer.
    pub async fn dispatch(self: Arc<Self>, effect: Effect) {
        let (name, began) = (effect.action.name(), Instant::now());
        let result = within(Duration::from_millis(effect.call.timeout), self.perform(effect.action)).await;
        COUNTED.call(name, &result, began.elapsed());
        self.reporter.send(Report::Outcome { call: effect.call.id, result }).await;
    }

    /// The large futures are boxed, or every call in flight would take as much memory as they do.
    async fn perform(&self, action: Action) -> CallResult<Answer> {
        let backends @ Backends { runtime, .. } = &self.backends;
        let done = |()| Answer::Done;
        match action {
            Action::Launch(request) => backends.launch(request).await.map(Answer::Launched),
            Action::AwaitInstance { id } => backends.boot(&id).await.map(Answer::Booted),
            Action::Terminate { id } => backends.terminate(&id).await.map(done),
            Action::ListInstances { owner } => backends.list_all(&owner).await.map(Answer::Listed),
            Action::Place { instance, container } => Box::pin(self.place(&instance, *container)).await,
            Action::AwaitReady { instance, probe, .. } => runtime.await_ready(&instance, &probe).await.map(done),
            Action::CheckLiveness { instance, probe, timeout, .. } => {
                runtime.check_liveness(&instance, &probe, Duration::from_millis(timeout)).await.map(Answer::Checked)
            }
            Action::Signal { instance, container_id, signal } => {
                runtime.signal(&instance, &container_id, &signal).await.map(done)
            }
            Action::Unplace { instance, container_id } => {
                Box::pin(self.unplace(&instance, &container_id)).await.map(done)
            }
            Action::Inspect { instance, owner } => backends.inspect(&instance, &owner).await.map(Answer::Inspected),
        }
    }

    async fn place(&self, instance: &InstanceRef, mut container: ContainerRequest) -> CallResult<Answer> {
        let Attachments { secrets, uploads, mut output } =
            Attachments::take(&mut container.extensions).map_err(CallError::fatal)?;
        let is_driver = agent::deliver(&mut container.env);
        let (runtime, id) = (&self.backends.runtime, container.id.clone());
        if runtime.capabilities_at(&instance.id).checks.uses_local_programs() {
            self.class_archives.deliver(&mut container.env, is_driver);
        }
        let is_run = container.group.starts_with(GROUP_PREFIX);
        if let (Some(Output::InSubfolder { name, .. }), false) = (&mut output, is_run) {
            name.extend(property(&container.env, "BERTH_TASK_INDEX"));
        }
        let files = uploads.iter().map(|(name, digest)| (name.to_string(), self.uploads.path(digest))).collect();
        let options = PlaceOptions { files, log_bytes: if is_run { RUN_OUTPUT_BYTES } else { 0 }, output };
        runtime.place(instance, container, secrets, options).await?;
        let address = runtime.hooks(&instance.id)?.address_of(&id).await?;
        if is_run {
            self.archive.follow(id);
        }
        Ok(address.map_or(Answer::Done, |address| Answer::Booted(Booted::at(address))))
    }

    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        // First, so that its last words are saved too.
        self.backends.runtime.halt(instance, container_id).await?;
        let saved = self.archive.save(instance, container_id).await?;
        self.backends.runtime.unplace(instance, container_id).await?;
        self.archive.close(container_id, saved).await;
        Ok(())
    }
}
