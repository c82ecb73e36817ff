//! Holds a running server to the cloud that its fleet is in.
//!
//! Credentials are read again when they expire, and the new ones may be another account's. There, every
//! instance would seem gone, and be launched again.

use std::sync::Arc;

use async_trait::async_trait;

use crate::backends::inbox::Reporter;
use crate::backends::provider::Provider;
use crate::model::contract::{CallError, CallResult, LaunchRequest, ListedInstance};
use crate::model::effect::Booted;

pub struct Pinned {
    pub provider: Arc<dyn Provider>,
    pub cloud: String,
}

impl Pinned {
    /// A refusal has no kind, so it changes nothing.
    async fn checked(&self) -> CallResult<&dyn Provider> {
        let cloud = self.provider.identity().await;
        match cloud
            .map_err(|error| CallError::unknown(format!("cannot tell which cloud this is: {}", error.message)))?
        {
            Some(other) if other != self.cloud => Err(CallError::unknown(format!(
                "the provider now reaches {other:?}, but the fleet is in {:?}; restore its credentials",
                self.cloud
            ))),
            _ => Ok(&*self.provider),
        }
    }
}

#[async_trait]
impl Provider for Pinned {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        self.checked().await?.launch(request).await
    }

    /// Not checked: the worst that can follow from it is a terminate, which is.
    async fn await_instance(&self, id: &str) -> CallResult<String> {
        self.provider.await_instance(id).await
    }

    async fn await_measured(&self, id: &str) -> CallResult<Booted> {
        self.provider.await_measured(id).await
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        self.checked().await?.terminate(id).await
    }

    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        self.checked().await?.list_instances(owner).await
    }

    async fn console(&self, id: &str) -> Option<String> {
        self.provider.console(id).await
    }

    async fn remove_setup(&self, owner: &str, give_up_at: tokio::time::Instant) -> anyhow::Result<Vec<String>> {
        self.checked().await.map_err(|error| anyhow::anyhow!(error.message))?.remove_setup(owner, give_up_at).await
    }

    fn watch(&self, reporter: Reporter) {
        self.provider.watch(reporter);
    }
}
