//! The trait that every provider implements.

use async_trait::async_trait;

use super::inbox::Reporter;
use crate::model::contract::{CallResult, LaunchRequest, ListedInstance};
use crate::model::effect::Booted;
use crate::model::fleet::InstanceType;

/// A source of instances.
///
/// Many calls run at once, each is safe to repeat, and any may be dropped at its timeout. The methods that are hidden
/// from the documentation are for Berth's own providers, and may change.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Answers once the cloud accepts. The same token gives the same ids; fewer ids than were asked for
    /// means that the rest were not available.
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>>;

    /// Answers with the instance's address once it can take containers.
    async fn await_instance(&self, id: &str) -> CallResult<String>;

    /// The same wait, for a provider that can also tell what the instance really has.
    #[doc(hidden)]
    async fn await_measured(&self, id: &str) -> CallResult<Booted> {
        self.await_instance(id).await.map(Booted::at)
    }

    /// Succeeds also when the instance is already gone.
    async fn terminate(&self, id: &str) -> CallResult<()>;

    /// This owner's instances, booting ones included. It may lag.
    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>>;

    /// Names the cloud, account and region, so that a fleet is never pointed at another. It must stay the same when
    /// only the provider's implementation changes. `None` if the provider cannot tell.
    async fn identity(&self) -> CallResult<Option<String>> {
        Ok(None)
    }

    /// Called once at each start. Fills in what the provider knows of each type, which may make several of one, and puts
    /// every setting that shapes a launch into `parameters`, so that it is committed with the token and a change of it
    /// shows as drift.
    #[doc(hidden)]
    async fn complete_types(&self, _types: &mut Vec<InstanceType>) -> anyhow::Result<()> {
        Ok(())
    }

    /// Called once when a manager starts, and not by commands that run without one. From then on the provider reports
    /// the instances that its cloud is about to take back.
    #[doc(hidden)]
    fn watch(&self, _reporter: Reporter) {}

    /// The last lines on the console of an instance that is slow to become usable.
    #[doc(hidden)]
    async fn console(&self, _id: &str) -> Option<String> {
        None
    }

    /// Fails if a launch of these types would be refused, as far as can be told without one. Returns warnings.
    #[doc(hidden)]
    async fn foresee(
        &self,
        _owner: &str,
        _types: &[InstanceType],
        _max_instances: Option<u32>,
    ) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Removes what `berth init` has created, and says what that was.
    #[doc(hidden)]
    async fn remove_setup(&self, _owner: &str, _give_up_at: tokio::time::Instant) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Where the instance's container engine listens, if the provider knows better than the runtime's own setting.
    #[doc(hidden)]
    fn engine_endpoint(&self, _id: &str) -> Option<String> {
        None
    }
}
