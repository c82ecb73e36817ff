//! Where instances come from.

pub mod exec;
pub mod sim;

use async_trait::async_trait;

use crate::contract::{CallResult, LaunchRequest, ListedInstance};

/// A source of instances.
///
/// Many calls run at once, each is safe to repeat, and any may be dropped at its timeout.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Answers once the cloud accepts. The same token gives the same ids; fewer ids than were asked for
    /// means that the rest were not available.
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>>;

    /// Answers with the instance's address once it can take containers.
    async fn await_instance(&self, id: &str) -> CallResult<String>;

    /// Succeeds also when the instance is already gone.
    async fn terminate(&self, id: &str) -> CallResult<()>;

    /// This owner's instances, booting ones included. It may lag.
    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>>;
}
