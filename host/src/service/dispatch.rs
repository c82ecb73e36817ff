//! Makes each call in a task of its own, and queues its answer.

use std::sync::Arc;
use std::time::Duration;

use super::Reporter;
use crate::contract::{CallError, CallResult, ErrorKind, InstanceRef, ListedContainer};
use crate::effect::{Action, Answer, Effect};
use crate::kernel::Report;
use crate::providers::Provider;
use crate::runtimes::{Runtime, log_tail};

/// The two things that effects go to.
#[derive(Clone)]
pub struct Backends {
    pub provider: Arc<dyn Provider>,
    pub runtime: Arc<dyn Runtime>,
}

impl Backends {
    pub(super) async fn dispatch(self, effect: Effect, reporter: Reporter) {
        let timeout = Duration::from_millis(effect.call.timeout);
        let result = tokio::time::timeout(timeout, self.perform(effect.action)).await.unwrap_or_else(|_| {
            Err(CallError::unknown(format!("no reply within {}", humantime::format_duration(timeout))))
        });
        reporter.send(Report::Outcome { call: effect.call.id, result }).await;
    }

    async fn perform(&self, action: Action) -> CallResult<Answer> {
        let Self { provider, runtime } = self;
        let done = |()| Answer::Done;
        match action {
            Action::Launch(request) => provider.launch(request).await.map(Answer::Launched),
            Action::AwaitInstance { id } => {
                let instance = InstanceRef { address: provider.await_instance(&id).await?, id };
                runtime.await_usable(&instance).await.map(|()| Answer::Booted(instance.address))
            }
            Action::Terminate { id } => self.terminate(&id).await.map(done),
            Action::ListInstances { owner } => provider.list_instances(&owner).await.map(Answer::Listed),
            Action::Place { instance, container } => runtime.place(&instance, *container).await.map(done),
            Action::AwaitReady { probe, .. } => runtime.await_ready(&probe).await.map(done),
            Action::Unplace { instance, container_id } => runtime.unplace(&instance, &container_id).await.map(done),
            Action::Inspect { instance, owner } => self.inspect(&instance, &owner).await.map(Answer::Inspected),
        }
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        match self.provider.terminate(id).await {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => self.runtime.instance_terminated(id).await,
        }
    }

    async fn inspect(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>> {
        let mut containers = self.runtime.list_containers(instance, owner).await?;
        // The logs go with the unplace that follows an exit, so this is the last chance to read them.
        let fetch_tails = async {
            for container in &mut containers {
                if let Some(exit) = container.exit.as_mut().filter(|exit| exit.log_tail.is_empty()) {
                    exit.log_tail = log_tail(&*self.runtime, instance, &container.id).await;
                }
            }
        };
        // Logs are a courtesy, and must not hold up the news of an exit.
        let _ = tokio::time::timeout(LOG_PATIENCE, fetch_tails).await;
        Ok(containers)
    }
}

const LOG_PATIENCE: Duration = Duration::from_secs(2);
