//! What every runtime does.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::capabilities::Capabilities;
use super::logs::{LogChunk, LogStart};
use super::probe;
use crate::model::contract::{
    CallError, CallResult, CheckResult, ContainerRequest, InstanceRef, ListedContainer, Probe,
};

/// Runs containers.
///
/// Many calls run at once, each is safe to repeat, and any may be dropped at its timeout. A runtime must have `place`,
/// `unplace` and `list_containers`.
#[async_trait]
pub trait Runtime: Send + Sync {
    /// Answers once the container has started.
    async fn place(&self, instance: &InstanceRef, container: ContainerRequest) -> CallResult<()>;

    /// Answers once the container is gone, also when it never existed. No `place` of that id, in flight or
    /// later, may start anything.
    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()>;

    /// This owner's containers on the instance, exited ones included. It must not lag.
    async fn list_containers(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>>;

    /// Answers once the probe passes. By default it is tried over the network, from the server.
    async fn await_ready(&self, probe: &Probe) -> CallResult<()> {
        probe::await_passing(probe).await
    }

    /// Tries the probe once, in the same way. An error means that it could not be tried.
    async fn check_liveness(&self, probe: &Probe, timeout: Duration) -> CallResult<CheckResult> {
        probe::check(probe, timeout).await
    }

    /// A piece of the container's output, without waiting for more.
    async fn logs(&self, _instance: &InstanceRef, _container_id: &str, _start: LogStart) -> CallResult<LogChunk> {
        Err(CallError::fatal("this runtime keeps no logs"))
    }

    /// Sends a signal, named without `SIG`, to the container's main process. Succeeds also when that has ended.
    async fn signal(&self, _instance: &InstanceRef, _container_id: &str, _signal: &str) -> CallResult<()> {
        Err(CallError::fatal("this runtime cannot send signals"))
    }

    /// Whether `usage` is worth asking for. Without it, no unused capacity is lent and no memory pressure is noticed.
    fn can_report_usage(&self) -> bool {
        false
    }

    /// Looks once.
    async fn usage(&self, _instance: &InstanceRef, _container_id: &str) -> CallResult<Usage> {
        Err(CallError::fatal("this runtime does not measure what containers use"))
    }

    /// For Berth's own runtimes. It may change.
    #[doc(hidden)]
    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities::NONE
    }
}

/// What a running container uses at present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// In thousandths of a core, over the last few seconds.
    pub cpus: u64,
    /// In MiB.
    pub memory: u64,
}
