//! What a runtime may do besides. It implements some of these traits, and names them in its `capabilities`.

use async_trait::async_trait;

use super::files::{FileSearch, PlaceOptions};
use super::logs::{LogChunk, LogUpdate};
use crate::model::contract::{Amount, CallResult, ContainerRequest, InstanceRef, Template};
use crate::model::exec::{ExecSpec, Stream};

pub struct Capabilities<'a> {
    pub files: Option<&'a dyn ContainerFiles>,
    pub exec: Option<&'a dyn Exec>,
    pub log_stream: Option<&'a dyn LogStream>,
    pub instances: &'a dyn InstanceHooks,
    pub checks: &'a dyn Checks,
}

impl Capabilities<'_> {
    pub const NONE: Self = Self { files: None, exec: None, log_stream: None, instances: &(), checks: &() };
}

/// Puts files into a container, and reads those that it has written.
#[async_trait]
pub trait ContainerFiles: Send + Sync {
    /// Like `place`.
    async fn place_with(
        &self,
        instance: &InstanceRef,
        container: ContainerRequest,
        with: PlaceOptions,
    ) -> CallResult<()>;

    /// Ends the container's processes as `unplace` would, but keeps its output and files.
    async fn halt(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()>;

    async fn search(&self, instance: &InstanceRef, container_id: &str, search: &mut FileSearch) -> CallResult<()>;
}

#[async_trait]
pub trait Exec: Send + Sync {
    /// Starts a further command in a running container, and returns the connection to it.
    async fn exec(&self, instance: &InstanceRef, container_id: &str, spec: &ExecSpec) -> CallResult<Box<dyn Stream>>;
}

/// For a runtime that cannot read a log from an offset cheaply.
#[async_trait]
pub trait LogStream: Send + Sync {
    /// The end of a log, in a time that does not depend on its length. `next` need not be a true offset.
    async fn log_end(&self, instance: &InstanceRef, container_id: &str, bytes: u64) -> CallResult<LogChunk>;

    /// Reads on from a bookmark that an earlier call gave, or with an empty one, from the start.
    async fn follow_log(&self, instance: &InstanceRef, container_id: &str, bookmark: &str) -> CallResult<LogUpdate>;
}

/// Takes part in the life of an instance.
#[async_trait]
pub trait InstanceHooks: Send + Sync {
    /// Called after the provider's `await_instance`. Answers once the runtime can run containers there, and has
    /// removed any that an earlier instance on the same machine left behind.
    async fn await_usable(&self, _instance: &InstanceRef) -> CallResult<()> {
        Ok(())
    }

    /// Whatever amounts a usable instance itself reports.
    async fn measure(&self, _instance: &InstanceRef) -> CallResult<Vec<Amount>> {
        Ok(Vec::new())
    }

    /// Of a container that has started, if it does not share its instance's.
    async fn address_of(&self, _container_id: &str) -> CallResult<Option<String>> {
        Ok(None)
    }

    /// One quick try at reaching the instance, which need not have been launched.
    async fn ping(&self, _instance: &InstanceRef) -> CallResult<()> {
        Ok(())
    }

    /// The instances whose containers run on this one's machine, and which `await_usable` would clear away.
    async fn occupants(&self, _instance: &InstanceRef) -> CallResult<Vec<String>> {
        Ok(Vec::new())
    }

    /// For a runtime whose containers do not end by themselves when their instance does.
    async fn instance_terminated(&self, _instance_id: &str) -> CallResult<()> {
        Ok(())
    }
}

impl InstanceHooks for () {}

/// What a runtime can tell before anything is launched.
pub trait Checks: Send + Sync {
    /// Refuses a template that could never be placed.
    fn check(&self, _template: &Template) -> Result<(), String> {
        Ok(())
    }

    /// Whether containers run this machine's programs, so that a path here means the same to them.
    fn uses_local_programs(&self) -> bool {
        false
    }

    /// Whether containers on one instance are on one machine.
    fn runs_sidecars(&self) -> bool {
        true
    }

    /// What `berth status` should point out.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Checks for () {}
