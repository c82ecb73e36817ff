//! Instances that exist only in a file.
//!
//! As `sim` it imitates a cloud, with its containers too. As `local` it is instant and unlimited, and only
//! keeps the records on slices of this machine, where the `process` runtime runs the containers.

pub mod behaviour;
mod cloud;
mod records;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
pub use behaviour::{Behaviour, stock_names};
pub use cloud::Cloud;
use records::Records;
pub(crate) use records::check_records;

use crate::backends::capabilities::{Capabilities, Checks, InstanceHooks};
use crate::backends::provider::Provider;
use crate::backends::runtime::Runtime;
use crate::model::clock::Clock;
use crate::model::contract::{
    CallResult, CheckResult, ContainerRequest, InstanceRef, LaunchRequest, ListedContainer, ListedInstance, Millis,
    Probe,
};
use crate::model::effect::Booted;
use crate::util::sync::lock;

pub struct Sim {
    records: Mutex<Records>,
    clock: Clock,
    /// The address of every instance. Without it, each has a made-up one of its own.
    address: Option<String>,
    /// Whether containers must be on this cloud's own instances.
    is_provider: bool,
}

impl Sim {
    /// A provider, which can also be its own runtime. Its state is kept in `file`.
    pub(crate) fn provider(file: &Path, cloud: Cloud, address: Option<&str>, clock: Clock) -> Result<Self> {
        let records = Mutex::new(Records::open(file, cloud, clock.now())?);
        Ok(Self { records, clock, address: address.map(str::to_owned), is_provider: true })
    }

    /// A provider and runtime that never keeps anyone waiting. It creates the folder of `file` if need be.
    pub fn instant(file: &Path) -> Result<Self> {
        file.parent().map(std::fs::create_dir_all).transpose()?;
        Self::provider(file, Cloud::new("sim", Behaviour::default()), None, Clock::start(0))
    }

    /// A runtime that pretends to run containers on another provider's instances.
    pub(crate) fn runtime(file: &Path, clock: Clock) -> Result<Self> {
        Ok(Self { is_provider: false, ..Self::provider(file, Cloud::default(), None, clock)? })
    }

    /// Answers only once everything that the call changed, or saw, is in the file.
    async fn call<T>(&self, call: impl FnOnce(&mut Cloud, Millis) -> CallResult<T>) -> CallResult<T> {
        let now = self.clock.now();
        let (result, due_save) = {
            let mut records = lock(&self.records);
            (call(&mut records.cloud, now), records.due_save())
        };
        if let Some(number) = due_save {
            // The calls that are ready to run get their turn first, so that one write serves them all.
            tokio::task::yield_now().await;
            lock(&self.records).save(number, now)?;
        }
        result
    }

    async fn call_on<T>(
        &self,
        instance: &InstanceRef,
        call: impl FnOnce(&mut Cloud, Millis) -> CallResult<T>,
    ) -> CallResult<T> {
        self.call(|cloud, now| {
            if self.is_provider {
                cloud.find(&instance.id)?;
            }
            call(cloud, now)
        })
        .await
    }
}

#[async_trait]
impl Provider for Sim {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        self.call(|cloud, now| cloud.launch(now, &request)).await
    }

    async fn await_instance(&self, id: &str) -> CallResult<String> {
        loop {
            let wait = self.clock.until(self.call(|cloud, _| Ok(cloud.find(id)?.ready_at)).await?);
            if wait.is_zero() {
                return Ok(self.address.clone().unwrap_or_else(|| format!("{id}.invalid")));
            }
            tokio::time::sleep(wait).await;
        }
    }

    async fn await_measured(&self, id: &str) -> CallResult<Booted> {
        let address = self.await_instance(id).await?;
        Ok(Booted { address, measured: lock(&self.records).cloud.measure(id)? })
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        self.call(|cloud, now| cloud.terminate(now, id)).await
    }

    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        self.call(|cloud, now| cloud.list_instances(now, owner)).await
    }
}

#[async_trait]
impl Runtime for Sim {
    async fn place(&self, instance: &InstanceRef, container: ContainerRequest) -> CallResult<()> {
        self.call_on(instance, |cloud, _| cloud.place(&instance.id, &container.id)).await
    }

    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        self.call_on(instance, |cloud, now| {
            cloud.unplace(now, &instance.id, container_id);
            Ok(())
        })
        .await
    }

    async fn list_containers(&self, instance: &InstanceRef, _owner: &str) -> CallResult<Vec<ListedContainer>> {
        self.call_on(instance, |cloud, _| Ok(cloud.list_containers(&instance.id))).await
    }

    /// Nothing really listens, so there is nothing to probe.
    async fn await_ready(&self, _probe: &Probe) -> CallResult<()> {
        Ok(())
    }

    /// Nothing really runs, so nothing hangs.
    async fn check_liveness(&self, _probe: &Probe, _timeout: Duration) -> CallResult<CheckResult> {
        Ok(CheckResult::Passed)
    }

    /// Nothing really runs, so nothing comes of it.
    async fn signal(&self, instance: &InstanceRef, _container_id: &str, _signal: &str) -> CallResult<()> {
        self.call_on(instance, |_, _| Ok(())).await
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { instances: self, checks: self, ..Capabilities::NONE }
    }
}

#[async_trait]
impl InstanceHooks for Sim {
    async fn instance_terminated(&self, instance_id: &str) -> CallResult<()> {
        self.call(|cloud, now| {
            for container in cloud.list_containers(instance_id) {
                cloud.unplace(now, instance_id, &container.id);
            }
            Ok(())
        })
        .await
    }
}

impl Checks for Sim {
    fn warnings(&self) -> Vec<String> {
        vec!["containers are simulated: nothing really runs".to_owned()]
    }
}
